import { createApp, library } from '../clients/nacos-nest.mjs';

export { usage } from '../support/usage.mjs';

const appliedAt = new Map();

/** With `service`, the app also has a registered instance. */
export async function start(dataId, acknowledge, service) {
  const app = await createApp([dataId], [], { acknowledge });
  const config = app.get(library.ConfigManager);
  config.changes$.subscribe(() => appliedAt.set(config.getNumber('edit'), process.hrtime.bigint()));
  if (service) await app.get(library.NamingService).registerInstance(service, { ip: '127.0.0.1', port: 1 });
}

export const findAppliedAt = (edit) => appliedAt.get(edit);
