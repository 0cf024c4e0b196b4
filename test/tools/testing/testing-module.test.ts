import { describe, expect, jest, test } from '@jest/globals';
import { Injectable, type ModuleMetadata } from '@nestjs/common';
import { Test, type TestingModuleBuilder } from '@nestjs/testing';
import { readdirSync } from 'node:fs';
import { z } from 'zod';
import {
  ConfigManager,
  getNacosToken,
  McpRegistry,
  NacosHealthIndicator,
  NacosModule,
  NacosRegistration,
  NacosValue,
  NamingService,
  OnConfigChange,
  ReplicaManager,
} from '../../../lib/index.js';
import { NacosTestingModule } from '../../../tools/testing/index.js';
import { closeAfterTest, moduleOf } from '../../support/app.js';
import { startChild } from '../../support/child.js';
import { cleanup, setEnv } from '../../support/cleanup.js';
import { RecordingLog } from '../../support/recording-log.js';
import { scriptedHttp } from '../../support/scripted-nacos.js';
import { collect, eventually } from '../../support/wait.js';

@Injectable()
class Orders {
  @NacosValue('orders.max-items', { default: 20 }) readonly maxItems!: number;
  readonly heard: unknown[] = [];

  @OnConfigChange('orders')
  onChange(changes: { newValue: unknown }[]) {
    this.heard.push(...changes.map(({ newValue }) => newValue));
  }
}

async function start(builder: TestingModuleBuilder) {
  const log = new RecordingLog();
  const app = closeAfterTest(await builder.setLogger(log).compile());
  await app.init();
  return {
    app,
    log,
    config: app.get(ConfigManager),
    naming: app.get(NamingService),
    nacos: NacosTestingModule.fakeOf(app),
  };
}

const withRoot = (options?: Parameters<typeof NacosTestingModule.forRoot>[0]) =>
  start(Test.createTestingModule({ imports: [NacosTestingModule.forRoot(options)], providers: [Orders] }));

const overriding = (metadata: ModuleMetadata, options?: Parameters<typeof NacosTestingModule.override>[1]) =>
  NacosTestingModule.override(Test.createTestingModule({ imports: [moduleOf(metadata)] }), options);

describe('values', () => {
  test('reach bound properties and handlers, at the start and midway', async () => {
    const { app, nacos, log } = await withRoot({
      config: { orders: { maxItems: '5' } },
      options: { appName: 'orders' },
    });
    const orders = app.get(Orders);
    expect(orders.maxItems).toBe(5);

    await nacos.setConfig({ 'orders.max-items': 6 });
    expect([orders.maxItems, orders.heard]).toEqual([6, [6]]);
    await nacos.setConfig({ orders: undefined });
    expect(orders.maxItems).toBe(20);
    expect(log.lines('warn')).toEqual([]);
  });

  test('merge as layers do', async () => {
    const { config, nacos } = await withRoot({
      config: { db: { host: 'a', url: 'pg://${db.host}', hosts: ['x', 'y', 'z'], id: 2n ** 64n }, pinned: 1 },
      documents: { 'orders.yaml': 'db: { host: file, port: 5432, pin: 012345 }' },
      options: { appName: 'orders', config: { defaults: { db: { pool: 3 } }, overrides: { pinned: 2 } } },
    });
    const kept = { port: 5432, pin: '012345', pool: 3, id: '18446744073709551616' };
    expect(config.get('')).toEqual({ pinned: 2, db: { ...kept, host: 'a', url: 'pg://a', hosts: ['x', 'y', 'z'] } });

    await nacos.setConfig({ db: { host: undefined, hosts: ['p', 'q'] }, 'db.hosts[1]': 'r' });
    expect(config.get('db')).toEqual({ ...kept, host: 'file', url: 'pg://file', hosts: ['p', 'r'] });
  });

  test('that the app would refuse are refused, with the reason', async () => {
    const schema = z.object({ pool: z.number().max(10) });
    const { app, config, nacos } = await withRoot({ config: { pool: 1 }, options: { config: { schema } } });

    await expect(nacos.setConfig({ pool: 11 })).rejects.toMatchObject({
      code: 'VALUE_INVALID',
      message: expect.stringContaining('pool'),
    });
    await expect(nacos.setConfig({ pool: 2, 'orders.max-items': 'many' })).rejects.toThrow(/orders.max-items/);
    expect(config.get('pool')).toBe(1);
    await nacos.setConfig({ pool: 1, orders: undefined });
    expect(app.get(NacosHealthIndicator).isHealthy().nacos.state).toBe('up');
    await expect(withRoot({ options: { config: { schema } } })).rejects.toThrow(/pool/);
  });

  test('change under fake timers, and several at once', async () => {
    jest.useFakeTimers();
    cleanup(() => jest.useRealTimers());
    const { config, nacos } = await withRoot({ config: { n: 0 } });

    await Promise.all([1, 2, 0, 3].map((n) => nacos.setConfig({ n })));
    expect(config.get('n')).toBe(3);
    expect(jest.getTimerCount()).toBe(0);
  });
});

test('documents can be set, watched, published and removed', async () => {
  const imports = [
    { dataId: 'common.yaml', group: 'SHARED' },
    { dataId: 'once.yaml', refresh: false },
  ];
  const documents = { 'common.yaml': 'a: 1', 'once.yaml': 'b: 1' };
  const { config, nacos } = await withRoot({ documents, options: { config: { imports } } });
  const rules = collect(config.watchConfig('rules'));
  await eventually(() => rules.values.length === 1);

  await nacos.setDocument('rules', 'one');
  await nacos.removeDocument('rules');
  expect(rules.values).toEqual([undefined, 'one', undefined]);

  await nacos.setDocument('common.yaml', 'a: 2');
  await nacos.setDocument('once.yaml', 'b: 2');
  expect(config.get('')).toEqual({ a: 2, b: 1 });
  await expect(nacos.setDocument('common.yaml', 'a: [')).rejects.toMatchObject({ code: 'DOCUMENT_INVALID' });
  await expect(nacos.removeDocument('common.yaml')).rejects.toMatchObject({ code: 'DOCUMENT_NOT_FOUND' });

  await config.publishConfig('out.txt', 'made');
  await expect(config.publishConfig('out.txt', 'x', { casMd5: '0' })).rejects.toMatchObject({ code: 'CAS_CONFLICT' });
  expect(nacos.getDocument('out.txt')).toBe('made');
});

test('instances reach lookups, watches and balancers, at the start and midway', async () => {
  const services = { stock: ['127.0.0.1:7001', { ip: '127.0.0.1', port: 7002, healthy: false }], 'G@@pay': ['pay:1'] };
  const { naming, nacos } = await withRoot({ services });
  const ports = collect(naming.watch('stock'));
  const balancer = await naming.balancer('stock');
  expect(balancer.pick()?.port).toBe(7001);
  expect(await naming.getServices({ group: 'G' })).toEqual(['pay']);

  await nacos.setInstances('stock', ['127.0.0.1:7003']);
  expect(balancer.pick()?.port).toBe(7003);
  await nacos.setInstances('stock', []);
  expect(ports.values.map((list) => list.map(({ port }) => port))).toEqual([[7001, 7002], [7003], []]);

  await naming.registerInstance('stock', { ip: '127.0.0.1', port: 7004 });
  await nacos.setInstances('stock', ['127.0.0.1:7005']);
  expect(nacos.getInstances('stock').map(({ port }) => port)).toEqual([7005, 7004]);
});

describe('what a server refuses', () => {
  const refused = { code: 'INVALID_ARGUMENT' };
  const at = { ip: '127.0.0.1', port: 7001 };

  test('cannot be set by the test either, and leaves what was there', async () => {
    const { nacos } = await withRoot({ services: { stock: [at] } });
    for (const fields of [{ clusterName: 'cn_east' }, { metadata: { k: 'x'.repeat(1024) } }]) {
      await expect(nacos.setInstances('stock', [{ ...at, ...fields }])).rejects.toMatchObject(refused);
      await expect(withRoot({ services: { stock: [{ ...at, ...fields }] } })).rejects.toMatchObject(refused);
    }
    expect(nacos.getInstances('stock')).toMatchObject([{ ...at, clusterName: 'DEFAULT', metadata: {} }]);

    await expect(nacos.setDocument('d'.repeat(257), 'a')).rejects.toMatchObject(refused);
    await expect(withRoot({ documents: { ['d'.repeat(257)]: 'a' } })).rejects.toThrow(/should not exceed 256/);
    for (let index = 0; index < 10; index++) await nacos.setDocument('rules', 'a', { tag: `t${index}` });
    await expect(nacos.setDocument('rules', 'a', { tag: 't10' })).rejects.toThrow(/over max count/);
  });

  test('depends on the transport, since only gRPC has a batch', async () => {
    const both = [7001, 7002].map((port) => ({ ...at, port, clusterName: 'cn_east' }));
    expect(await (await withRoot({})).naming.registerInstances('stock', both)).toBe('confirmed');
    const { naming } = await withRoot({ options: { transport: 'http' } });
    await expect(naming.registerInstances('stock', both)).rejects.toMatchObject(refused);
    await expect(naming.registerInstance('db', { ...both[0], ephemeral: false })).rejects.toMatchObject(refused);
  });

  test('is taken with paramCheck: false, as on such a server', async () => {
    const { config, naming } = await withRoot({ paramCheck: false, documents: { 报表: 'a' } });
    expect(await config.getConfig('报表')).toBe('a');
    expect(await naming.registerInstance('订单', { ...at, metadata: { k: 'x'.repeat(2000) } })).toBe('confirmed');
  });
});

test('persistent instances that the test has set can be replaced, and deregistered by the app', async () => {
  const persistent = (port: number) => ({ ip: '127.0.0.1', port, ephemeral: false });
  const { naming, nacos } = await withRoot({ services: { db: [persistent(7001), persistent(7002)] } });
  await nacos.setInstances('db', [persistent(7002), persistent(7003)]);
  await naming.deregisterInstance('db', persistent(7002));
  expect(nacos.getInstances('db')).toMatchObject([persistent(7003)]);
});

test('an MCP version that is set again is replaced, and the latest stays the latest', async () => {
  const server = (version: string, path = '/mcp') => ({ name: 'stock', version, path, tools: [], service: 'stock' });
  const { app, nacos } = await withRoot({
    services: { stock: ['127.0.0.1:7001'] },
    mcpServers: [server('1'), server('2')],
  });
  await nacos.setMcpServer(server('1', '/new'));
  const mcp = app.get(McpRegistry);
  expect(await mcp.resolve('stock', { version: '1' })).toMatchObject({ url: 'http://127.0.0.1:7001/new' });
  expect(await mcp.resolve('stock')).toMatchObject({ version: '2' });
});

describe('override', () => {
  test("runs an app that needs an address server, a login, imports, a cipher and replicas, whatever the developer's variables", async () => {
    const real = await scriptedHttp({ '': () => 'reached' });
    setEnv({
      NACOS_SERVER_ADDR: real.serverAddr,
      NACOS_TRANSPORT: 'http',
      NACOS_APP_NAME: 'other',
      NACOS_PROFILES: 'x',
    });
    const refuse = () => Promise.reject(new Error('the key service was called'));
    const options = {
      endpoint: real.serverAddr,
      username: 'app',
      password: undefined,
      config: {
        imports: ['common.yaml', 'cipher-db.yaml'],
        cipher: { encrypt: refuse, decrypt: refuse },
        filters: [{ afterRead: refuse }],
      },
      naming: { register: { subnet: '192.0.2.0/24' } },
      replicas: { members: { confFile: 'no-such.conf' }, secret: 'a-secret-that-is-long-enough' },
    };
    const builder = overriding(
      { imports: [NacosModule.forRootAsync({ useFactory: async () => options })], providers: [Orders] },
      {
        appName: 'orders',
        profiles: ['dev'],
        config: { 'orders.max-items': 3 },
        documents: { 'cipher-db.yaml': 'db.name: ${spring.application.name}', 'orders-dev.yaml': 'dev: true' },
      },
    );
    const app = closeAfterTest((await builder.compile()).createNestApplication());
    await app.listen(0, '127.0.0.1');
    const nacos = NacosTestingModule.fakeOf(app);

    expect(app.get(Orders).maxItems).toBe(3);
    expect(app.get(ConfigManager).get('')).toMatchObject({ db: { name: 'orders' }, dev: true });
    expect(app.get(ReplicaManager).isResponsible('any')).toBe(true);
    await eventually(() => app.get(NacosRegistration).state.phase === 'registered');
    expect(nacos.getInstances('orders')).toMatchObject([{ ip: '127.0.0.1', port: app.getHttpServer().address().port }]);
    await app.close();
    expect(nacos.getInstances('orders')).toEqual([]);
    expect(real.received('')).toEqual([]);
    expect(readdirSync(process.env.JM_SNAPSHOT_PATH!)).toEqual([]);
  });

  test('fakes every named module, each with its own state', async () => {
    const real = await scriptedHttp({ '': () => 'reached' });
    const imports = [undefined, 'blue', 'green'].map((name) =>
      NacosModule.forRoot({ ...real.options, name, config: { imports: ['common.yaml'] } }),
    );
    const { app } = await start(overriding({ imports }, { config: { n: 1 }, modules: { blue: { config: { n: 2 } } } }));
    const values = () =>
      [undefined, 'blue', 'green'].map((name) => app.get(getNacosToken(ConfigManager, name)).get('n'));
    expect(values()).toEqual([1, 2, undefined]);

    await NacosTestingModule.fakeOf(app, 'green').setConfig({ n: 3 });
    expect(values()).toEqual([1, 2, 3]);
    expect(real.received('')).toEqual([]);
  });
});

test('mistakes are named', async () => {
  const imports = [NacosModule.forRoot()];
  expect(() => NacosTestingModule.forRoot({ values: {} } as never)).toThrow(/option values is unknown/);
  await expect(overriding({ imports }, { modules: { blu: {} } }).compile()).rejects.toThrow(
    /"blu", but no NacosModule/,
  );
  await expect(withRoot({ services: { stock: ['127.0.0.1'] } })).rejects.toThrow(/must be host:port/);
  await expect(withRoot({ options: { confg: {} } as never })).rejects.toThrow(/confg is unknown/);
  await expect(start(Test.createTestingModule({ imports }))).rejects.toThrow(/has a real NacosModule/);
});

test('a unit test opens no socket, holds no timer and touches no file, and the main entry loads no other', async () => {
  const child = startChild('test/apps/ops-unit-test.ts', { env: { NACOS_SERVER_ADDR: '127.0.0.1:1' } });
  expect([(await child.exited).code, child.output]).toEqual([0, child.stdout]);
  expect(JSON.parse(child.stdout)).toEqual({
    loadedByMain: [],
    seen: [1, 2, 7001, 7002],
    opened: [],
    timers: 0,
    noticesRealModule: true,
  });
});
