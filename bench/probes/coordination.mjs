import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { filter, firstValueFrom } from 'rxjs';
import { library } from '../clients/nacos-nest.mjs';
import { setup } from '../support/setup.mjs';
import { repeatFor } from '../support/usage.mjs';

const SAMPLE_MS = 200;

class AppModule {}
const { serverAddr, username, password, namespace } = setup;
const options = {
  serverAddr,
  username,
  password,
  namespace,
  appName: 'tools',
  naming: { register: { ip: '127.0.0.1' } },
};
Module({ imports: [library.NacosModule.forRoot(options)] })(AppModule);
const app = await NestFactory.create(AppModule, { logger: ['error'], abortOnError: false });
await app.listen(0, '127.0.0.1');
const { config, elections, mcp, naming, admin } = app.get(library.NacosClient);

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

function locks(count) {
  async function writeTwice(dataId) {
    for (const text of ['held', 'free'])
      await config.publishConfig(dataId, text, { type: 'text', description: 'A lock' });
  }
  return {
    ours: () => Promise.all(times(count, (n) => elections.withLock(`lock-${count}-${n}`, () => n))),
    floor: () => Promise.all(times(count, (n) => writeTwice(`floor-${count}-${n}`))),
  };
}

async function pattern(count) {
  for (let n = 0; n < count; n++) await config.publishConfig(`of-${count}-${n}`, 'text');
  const dataId = `of-${count}-*`;
  return {
    ours: () => firstValueFrom(config.watchDataIds(dataId).pipe(filter((names) => names.length === count))),
    async floor() {
      if ((await admin.listDocuments({ dataId })).length !== count) throw new Error('The listing is wrong.');
    },
  };
}

async function lookup(count) {
  const name = `tools-${count}`;
  const inputSchema = { type: 'object', properties: { sku: { type: 'string' } } };
  const tools = times(count, (n) => ({ name: `tool${n}`, description: `Tool number ${n}`, inputSchema }));
  await mcp.register({ name, version: '1.0.0', path: '/mcp', tools });
  await firstValueFrom(mcp.watch(name).pipe(filter((server) => server?.urls.length > 0)));
  return { ours: () => mcp.resolve(name), floor: () => naming.selectOneHealthyInstance('tools') };
}

const FEATURES = {
  locks: () => ({ 'withLock, one lock': locks(1), 'withLock, 50 locks at once': locks(50) }),
  patterns: async () => ({
    'watchDataIds, the first list of 10': await pattern(10),
    'watchDataIds, the first list of 400': await pattern(400),
  }),
  mcp: async () => ({
    'McpRegistry.resolve, 1 tool': await lookup(1),
    'McpRegistry.resolve, 200 tools': await lookup(200),
  }),
};
let cases;

/** Gives the names of the feature's cases. */
export async function prepare(feature) {
  cases = await FEATURES[feature]();
  return Object.keys(cases);
}

export const sample = (name, side) => repeatFor(SAMPLE_MS, cases[name][side]);
