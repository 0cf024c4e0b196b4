// Runs a unit test under hooks that see every socket, timer and file operation of the process.
import 'reflect-metadata';
import { Test } from '@nestjs/testing';
import { createHook } from 'node:async_hooks';
import { Session } from 'node:inspector';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ConfigManager, NacosModule, NamingService } from '../../lib/index.js';

const scripts: string[] = [];
const session = new Session();
session.connect();
session.on('Debugger.scriptParsed', ({ params }) => scripts.push(params.url));
session.post('Debugger.enable');
session.disconnect();
if (!scripts.some((url) => url.endsWith('/lib/nest/nacos.module.js'))) throw new Error('The scripts were not listed.');
const loadedByMain = scripts.filter((url) =>
  /\/lib\/(cli|testing|embedded)\/|\/(commander|@opentelemetry)\//.test(url),
);

const { NacosTestingModule } = await import('../../tools/testing/index.js');
const opened = new Set<string>();
const timers = new Set<number>();
const hook = createHook({
  init(id, type) {
    if (type === 'Timeout') timers.add(id);
    if (/TCP|UDP|PIPE|TLS|HTTP|GETADDR|QUERY|FS|FILE|STAT/.test(type)) opened.add(type);
  },
  destroy: (id) => timers.delete(id),
});
const builder = () =>
  Test.createTestingModule({ imports: [NacosModule.forRoot({ appName: 'orders', naming: { register: true } })] });

async function unitTest() {
  const app = await NacosTestingModule.override(builder(), {
    config: { n: 1 },
    services: { stock: ['a:7001'] },
  }).compile();
  await app.init();
  const [config, naming, nacos] = [app.get(ConfigManager), app.get(NamingService), NacosTestingModule.fakeOf(app)];
  const seen = [config.get('n')];
  await nacos.setConfig({ n: 2 });
  seen.push(config.get('n'), (await naming.selectOneHealthyInstance('stock')).port);
  await nacos.setInstances('stock', ['a:7002']);
  seen.push((await naming.selectOneHealthyInstance('stock')).port);
  await nextTurn();
  const result = { seen, timers: timers.size };
  await app.close();
  return result;
}

// The first run loads code, which reads files.
await unitTest();
hook.enable();
const result = { loadedByMain, ...(await unitTest()), opened: [...opened] };

const real = await Test.createTestingModule({ imports: [NacosModule.forRoot()] }).compile();
await real.init();
real.get(ConfigManager).watchConfig('rules').subscribe();
await nextTurn();
const noticesRealModule = timers.size > 0 && opened.size > 0;
await real.close();
console.log(JSON.stringify({ ...result, noticesRealModule }));
