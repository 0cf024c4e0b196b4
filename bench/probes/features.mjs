import { createDecipheriv } from 'node:crypto';
import { readFileSync, watch } from 'node:fs';
import { ConfigModule, registerAs } from '@nestjs/config';
import { plainToInstance, Type } from 'class-transformer';
import { IsBoolean, IsNumber, IsString, ValidateNested, validateSync } from 'class-validator';
import { load } from 'js-yaml';
import { z } from 'zod';
import { library } from '../clients/nacos-nest.mjs';
import { createContext } from '../support/nest.mjs';
import { keyOf, PASSWORD } from '../support/secrets.mjs';
import { setup } from '../support/setup.mjs';
import { cpuMs } from '../support/usage.mjs';

const { serverAddr, username, password, feature, sources } = setup;
const connection = { serverAddr, username, password };
const tell = (limit) => process.send({ limit });

const item = z.object({ sku: z.string(), price: z.number(), stock: z.number(), listed: z.boolean(), code: z.string() });
const schema = z.object({ shop: z.object({ limit: z.number(), items: z.array(item) }) });

/** As TypeScript compiles a class whose fields have these types and decorators. */
function classOf(fields) {
  class Settings {}
  for (const [name, [type, ...decorators]] of Object.entries(fields)) {
    Reflect.defineMetadata('design:type', type, Settings.prototype, name);
    for (const decorate of decorators) decorate(Settings.prototype, name);
  }
  return Settings;
}
const [text, number] = [
  [String, IsString()],
  [Number, IsNumber()],
];
const Item = classOf({ sku: text, price: number, stock: number, listed: [Boolean, IsBoolean()], code: text });
const Shop = classOf({ limit: number, items: [Array, ValidateNested({ each: true }), Type(() => Item)] });
const Root = classOf({ shop: [Shop, ValidateNested(), Type(() => Shop)] });

class Handler {
  onLimit([{ newValue }]) {
    tell(newValue);
  }
}
library.OnConfigChange('shop.limit')(Handler.prototype, 'onLimit');

const namespace = registerAs('shop', () => ({ limit: 0, items: [] }));
const configModule = () => ConfigModule.forRoot({ ignoreEnvFile: true, load: [namespace] });

/** Reads what jasypt-spring-boot 3 writes: a salt, an IV and the ciphertext. */
function decrypt(code) {
  const bytes = Buffer.from(code.slice('ENC('.length, -1), 'base64');
  const decipher = createDecipheriv('aes-256-cbc', keyOf(bytes.subarray(0, 16)), bytes.subarray(16, 32));
  return decipher.update(bytes.subarray(32), undefined, 'utf8') + decipher.final('utf8');
}

function decryptLayer({ shop }) {
  for (const each of shop.items ?? []) if (each.code.startsWith('ENC(')) each.code = decrypt(each.code);
}

const create = (settings) => (tell(settings.limit), { settings });
const resource = {};

/**
 * What each feature adds to the module's options and to the app. `byHand` does the same job: `prepare` gets each
 * document that has changed, and `use` the merged values. By default it tells of the new limit, as the handler does.
 */
const FEATURES = {
  '@OnConfigChange': {},
  "The same with transport: 'http'": { transport: 'http' },
  'NacosClient, with no Nest': { hasNoNest: true },
  'config.files': { config: { imports: [], files: sources } },
  'ENC values': { config: { decrypt: library.jasypt({ password: PASSWORD }) }, byHand: { prepare: decryptLayer } },
  'A Zod schema': { config: { schema }, byHand: { use: (values) => tell(schema.parse(values).shop.limit) } },
  'A class': {
    config: { schema: Root },
    byHand: {
      use(values) {
        const root = plainToInstance(Root, values);
        if (validateSync(root).length === 0) tell(root.shop.limit);
      },
    },
  },
  registerAs: {
    imports: () => [library.withNacosConfig(configModule())],
    byHand: {
      imports: () => [configModule()],
      use: ({ shop }, app) => tell(Object.assign(app.get(namespace.KEY), shop).limit),
    },
  },
  refreshable: {
    providers: [library.refreshable({ provide: 'shop', prefix: 'shop', create })],
    byHand: { use: ({ shop }) => (resource.current = create(shop)) },
  },
};
const { transport, hasNoNest, config, imports, providers = [Handler], byHand = {} } = FEATURES[feature];
const { prepare, use = ({ shop }) => tell(shop.limit) } = byHand;

async function open(options, metadata) {
  if (hasNoNest) return { client: await library.NacosClient.start(options) };
  const app = await createContext({
    ...metadata,
    imports: [library.NacosModule.forRoot(options), ...metadata.imports],
  });
  return { app, client: app.get(library.NacosClient) };
}

const SIDES = {
  async ours() {
    const options = { ...connection, transport, config: { imports: sources, ...config } };
    const { client } = await open(options, { imports: imports?.() ?? [], providers });
    if (hasNoNest) client.config.watch('shop.limit').subscribe(tell);
    return client;
  },

  async byHand() {
    const { app, client } = await open({ ...connection, transport }, { imports: byHand.imports?.() ?? [] });
    const layers = new Map();
    function take(source, content) {
      layers.set(source, load(content) ?? {});
      prepare?.(layers.get(source));
      if (layers.size < sources.length) return;
      use({ shop: Object.assign({}, ...[...layers.values()].map((layer) => layer.shop)) }, app);
    }
    function follow(source, onText) {
      if (!config?.files) return client.config.watchConfig(source).subscribe(onText);
      const read = () => onText(readFileSync(source, 'utf8'));
      watch(source, read);
      return read();
    }
    const firstText = (source) => new Promise((resolve) => follow(source, (content) => resolve(take(source, content))));
    await Promise.all(sources.map(firstText));
    return client;
  },
};

let running;

/** Closes the last client, and gives the CPU time that a new app takes to start. */
export async function restart(side) {
  await running?.close();
  const before = cpuMs();
  running = await SIDES[side]();
  return cpuMs() - before;
}

export { cpuMs as usedMs } from '../support/usage.mjs';
