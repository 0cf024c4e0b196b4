import { describe, expect, test } from '@jest/globals';
import { NestFactory } from '@nestjs/core';
import { readdirSync } from 'node:fs';
import { resolveSettings } from '../../lib/client/options/settings.js';
import {
  NacosClient,
  NacosHttpService,
  NacosModule,
  NacosRegistration,
  NacosStatus,
  ReplicaManager,
} from '../../lib/index.js';
import { closeAfterTest, moduleOf, startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { tempDir } from '../support/cleanup.js';
import { deadAddress, FaultProxy } from '../support/fault-proxy.js';
import { RecordingLog } from '../support/recording-log.js';
import { scriptedHttp } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';

describe('with enabled: false', () => {
  test('an app starts with no socket and no saved file, does not register, and is up', async () => {
    const proxy = await FaultProxy.start(await startNacos());
    const cacheDir = tempDir();
    const nacos = NacosModule.forRoot({
      enabled: false,
      endpoint: proxy.serverAddr,
      username: 'half-set',
      cacheDir,
      appName: 'orders',
      config: { imports: ['db.yaml'], defaults: { a: 1 } },
      naming: { register: true },
      replicas: { members: { service: 'orders' }, secret: 'a-secret-that-is-long-enough' },
    });
    const log = new RecordingLog();
    const app = closeAfterTest(await NestFactory.create(moduleOf({ imports: [nacos] }), { logger: log }));
    await app.listen(0, '127.0.0.1');
    const [status, replicaManager] = [app.get(NacosStatus), app.get(ReplicaManager)];
    for (const job of Object.values(app.get(NacosClient).jobs)) for (const task of job.tasks) await task.tick();

    expect(await app.get(NacosRegistration).register()).toBe('off');
    expect(status.summary()).toMatchObject({ state: 'up', servers: [], connections: { config: { state: 'idle' } } });
    expect(replicaManager.snapshot().standalone).toBe(true);
    await app.close();
    expect([proxy.accepted, readdirSync(cacheDir), log.lines('warn')]).toEqual([{ http: 0, grpc: 0 }, [], []]);
  });

  test('reads find nothing, and writes fail', async () => {
    const { config, naming, status, log } = await startApp({ enabled: false });
    const [document, instances] = [collect(config.watchConfig('a')), collect(naming.watch('stock'))];
    const instance = { ip: '127.0.0.1', port: 7001 };
    const writes = await Promise.allSettled([
      config.publishConfig('a', 'x'),
      config.publishConfig('a', 'x', { casMd5: 'f'.repeat(32) }),
      config.removeConfig('a'),
      naming.registerInstance('stock', instance),
      naming.registerInstance('other', { ...instance, ephemeral: false }),
    ]);

    expect(writes).toMatchObject(writes.map(() => ({ reason: { code: 'NOT_SUPPORTED' } })));
    expect([await config.getConfig('a'), await naming.getAllInstances('stock')]).toEqual([undefined, []]);
    await eventually(() => expect([document.values, instances.values]).toEqual([[undefined], [[]]]));
    await expect(naming.selectOneHealthyInstance('stock')).rejects.toMatchObject({ code: 'NO_INSTANCE' });
    expect(log.lines('warn')).toEqual([expect.stringMatching(/stock has no instances.*naming\.services/)]);
    await eventually(() => expect(status.summary().problems).toEqual([]));
  });
});

test.each([
  [undefined, undefined, true],
  [undefined, '', true],
  [undefined, ' False\r', false],
  [true, 'false', false],
  [true, '0', false],
  [false, 'true', false],
])('with the option enabled %j and NACOS_ENABLED %j, it is %j, in every module', (enabled, NACOS_ENABLED, expected) => {
  for (const name of [undefined, 'blue']) {
    expect(resolveSettings({ enabled, serverAddr: '127.0.0.1:1' }, { NACOS_ENABLED }, name).enabled).toBe(expected);
  }
});

test('a misspelt NACOS_ENABLED is an error', () => {
  expect(() => resolveSettings({ enabled: true }, { NACOS_ENABLED: 'flase' })).toThrow(/variable NACOS_ENABLED/);
});

describe('naming.services', () => {
  test.each([false, true])('serves lookups, watches and calls, with enabled: %j', async (enabled) => {
    const stock = await scriptedHttp({ '/items': () => 'local' });
    const options = { enabled, serverAddr: await deadAddress(), naming: { services: { stock: [stock.serverAddr] } } };
    const { app, naming, status, transport } = await startApp(options);
    const watcher = collect(naming.watch('stock'));

    expect(await naming.getServiceInfo('DEFAULT_GROUP@@stock')).toMatchObject({ source: 'fixed', stale: false });
    expect(await (await app.get(NacosHttpService).fetch('http://stock/items')).text()).toBe('local');
    expect(status.report()).toMatchObject({ state: 'up', subscriptions: [{ source: 'fixed', usable: 1 }] });
    expect(transport.naming.connection.state.state).toBe('idle');
    await app.close();
    expect(watcher).toMatchObject({ values: [[{ ip: '127.0.0.1' }]], completed: true });
  });

  test.each(TRANSPORTS)('over %s, wins over Nacos, and leaves other services to it', async (transport) => {
    const { serverAddr } = await startNacos();
    const services = { stock: '127.0.0.1:7001', billing: undefined, mine: [] };
    const { naming } = await startApp({ serverAddr, transport, naming: { services } });
    for (const service of ['stock', 'billing']) await naming.registerInstance(service, { ip: '127.0.0.1', port: 9000 });

    expect((await naming.selectOneHealthyInstance('billing')).port).toBe(9000);
    expect(await naming.getAllInstances('stock')).toMatchObject([{ port: 7001 }]);
    expect(await naming.getServices()).toEqual(['billing', 'mine', 'stock']);
  });

  test('takes addresses as people write them, and instances with metadata', async () => {
    const services = {
      'SHOP@@stock': ['http://localhost:7001/, [::1]:7002', 'https://localhost:7003'],
      billing: { ip: '127.0.0.1', port: 7004, weight: 2, metadata: { version: 2 } },
    };
    const { naming } = await startApp({ enabled: false, naming: { services, cluster: 'east' } });
    const stock = await naming.getAllInstances('stock', { group: 'SHOP', clusters: ['east'] });

    expect(stock.map(({ ip, port, metadata }) => `${port} ${ip} ${metadata.secure}`).sort()).toEqual([
      '7001 localhost undefined',
      '7002 ::1 undefined',
      '7003 localhost true',
    ]);
    expect(await naming.getAllInstances('billing', { metadata: { version: '2' } })).toMatchObject([{ weight: 2 }]);
  });

  test.each(['localhost', '7001', '', 'localhost:7001/api', 7001, { ip: 'a' }])('refuses %j by name', (stock) => {
    expect(() => resolveSettings({ naming: { services: { stock } } }, {})).toThrow(
      /option naming\.services\.stock is wrong/,
    );
  });
});

describe('a start with no server', () => {
  const ADVICE = /NACOS_ENABLED=false.*config\.files/;

  test('says how to work without one, and goes on waiting for a server that comes late', async () => {
    const nacos = await startNacos();
    await nacos.publish('orders.yaml', 'a: 1');
    const proxy = await FaultProxy.start(nacos);
    await proxy.refuse();
    const log = new RecordingLog();
    const starting = startApp({ serverAddr: proxy.serverAddr, appName: 'orders', startupTimeoutMs: 60_000 }, { log });
    await eventually(() => expect(log.lines('error')).toEqual([expect.stringMatching(ADVICE)]));
    await proxy.restore();

    expect((await starting).config.get('a')).toBe(1);
  });

  test('says it in the error too', async () => {
    await expect(
      startApp({ serverAddr: await deadAddress(), appName: 'orders', startupTimeoutMs: 100 }),
    ).rejects.toThrow(ADVICE);
  });

  test('gives up early only in a test that names no server', () => {
    const timeoutOf = (options: object, NODE_ENV?: string) => resolveSettings(options, { NODE_ENV }).startupTimeoutMs;

    expect(timeoutOf({}, 'test')).toBeLessThan(4000);
    expect([timeoutOf({}), timeoutOf({}, 'production'), timeoutOf({ serverAddr: '127.0.0.1:1' }, 'test')]).toEqual([
      10_000, 10_000, 10_000,
    ]);
    expect(timeoutOf({ startupTimeoutMs: 8000 }, 'test')).toBe(8000);
  });
});
