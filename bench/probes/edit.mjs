import { z } from 'zod';
import { createApp, library } from '../clients/nacos-nest.mjs';
import { setup } from '../support/setup.mjs';

const names = Array.from({ length: 50 }, (_, n) => `limit${n}`);
const schema = z.object({ shop: z.object(Object.fromEntries(names.map((name) => [name, z.number()]))) });

class Handlers {}
for (const name of names) {
  Handlers.prototype[name] = ([{ newValue }]) => process.send({ value: newValue });
  library.OnConfigChange(`shop.${name}`)(Handlers.prototype, name);
}

const app = await createApp(setup.dataIds, [Handlers], { schema });
app.get(library.ConfigManager).changes$.subscribe();

export { cpuMs as usedMs } from '../support/usage.mjs';
