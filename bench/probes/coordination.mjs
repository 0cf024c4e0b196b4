import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { filter, firstValueFrom } from 'rxjs';
import { library } from '../clients/nacos-nest.mjs';
import { setup } from '../support/setup.mjs';
import { repeatFor } from '../support/usage.mjs';

const SAMPLE_MS = 100;

class AppModule {}
const options = { serverAddr: setup.serverAddr, appName: 'tools', naming: { register: { ip: '127.0.0.1' } } };
Module({ imports: [library.NacosModule.forRoot(options)] })(AppModule);
const app = await NestFactory.create(AppModule, { logger: ['error'], abortOnError: false });
await app.listen(0, '127.0.0.1');
const { config, elections, mcp, naming, admin } = app.get(library.NacosClient);

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

function locks(count) {
  async function readAndWriteTwice(dataId) {
    await config.getConfig(dataId);
    await config.publishConfig(dataId, 'held');
    await config.publishConfig(dataId, 'free');
  }
  return {
    ours: () => Promise.all(times(count, (n) => elections.withLock(`lock-${count}-${n}`, () => n))),
    floor: () => Promise.all(times(count, (n) => readAndWriteTwice(`floor-${count}-${n}`))),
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

const CASES = {
  'withLock, one lock': locks(1),
  'withLock, 50 locks at once': locks(50),
  'watchDataIds, the first list of 10': await pattern(10),
  'watchDataIds, the first list of 400': await pattern(400),
  'McpRegistry.resolve, 1 tool': await lookup(1),
  'McpRegistry.resolve, 200 tools': await lookup(200),
};

export const names = () => Object.keys(CASES);
export const sample = (name, side) => repeatFor(SAMPLE_MS, CASES[name][side]);
