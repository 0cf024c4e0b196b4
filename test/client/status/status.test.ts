import { describe, expect, jest, test } from '@jest/globals';
import { Controller, Get } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { Test } from '@nestjs/testing';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ConfigManager, NacosHealthIndicator, NacosModule, NacosStatus, NamingService } from '../../../lib/index.js';
import { SWITCH_FILE } from '../../../lib/discovery/failover/failover-files.js';
import { md5Of } from '../../../lib/transport/protocol/document.js';
import { NacosTestingModule } from '../../../tools/testing/index.js';
import { partsOf, closeAfterTest, moduleOf, QUICK, startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { tempDir } from '../../support/cleanup.js';
import { FaultProxy } from '../../support/fault-proxy.js';
import { scriptedHttp } from '../../support/scripted-nacos.js';
import { collect, eventually } from '../../support/wait.js';

const STOCK = { ip: '127.0.0.1', port: 7001, metadata: { zone: 'east' } };
const imports = ['orders.yaml'];

async function startWatched(...args: Parameters<typeof startApp>) {
  const started = await startApp(...args);
  const status = started.app.get(NacosStatus);
  const seen = collect(status.status$);
  const kinds = () => seen.values.at(-1)!.problems.map(({ kind }) => kind);
  return {
    ...started,
    status,
    seen,
    kinds,
    until: (...wanted: string[]) => eventually(() => expect(kinds()).toEqual(wanted)),
  };
}

function isDeeplyFrozen(value: unknown): boolean {
  if (typeof value !== 'object' || value === null || value instanceof Date) return true;
  return Object.isFrozen(value) && Object.values(value).every(isDeeplyFrozen);
}

function write(path: string, text: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

@Controller()
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly nacos: NacosHealthIndicator,
  ) {}

  @Get('live')
  @HealthCheck()
  live() {
    return this.health.check([() => this.nacos.isHealthy()]);
  }

  @Get('strict')
  @HealthCheck()
  strict() {
    return this.health.check([() => this.nacos.isHealthy('registry', { failOn: ['connection'] })]);
  }
}

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('the report has every document, edit, instance and subscription', async () => {
    const nacos = await startNacos();
    await nacos.publish('orders.yaml', 'limit: 1');
    const { serverAddr } = nacos;
    const { config, naming, status, until } = await startWatched({ serverAddr, transport, config: { imports } });
    await naming.registerInstance('stock', STOCK);
    const [rules, stock] = [collect(config.watchConfig('rules')), collect(naming.watch('stock'))];
    await nacos.publish('orders.yaml', 'limit: 2');
    await eventually(() => config.get('limit') === 2 && rules.values.length + stock.values.length === 2);
    await nacos.publish('orders.yaml', 'limit: [');
    await until('rejected-edit');

    const report = status.report();
    const connection = { state: 'connected', server: serverAddr, since: expect.any(Date) };
    const rejection = { md5: md5Of('limit: ['), reason: expect.stringContaining('does not parse at line') };
    expect(report).toMatchObject({
      state: 'degraded',
      since: report.problems[0]!.since,
      transport,
      connections: { config: connection, naming: connection },
      servers: [{ address: serverAddr, healthy: true }],
      documents: [
        { dataId: 'orders.yaml', source: 'server', md5: md5Of('limit: 2'), ageMs: expect.any(Number), rejection },
        { dataId: 'rules', role: 'raw', md5: '' },
      ],
      refreshes: [{ outcome: 'applied' }, { outcome: 'rejected' }],
      instances: [{ service: 'DEFAULT_GROUP@@stock', port: 7001, state: 'confirmed' }],
      subscriptions: [{ service: 'DEFAULT_GROUP@@stock', instances: 1, usable: 1, stale: false }],
      watchedDocuments: 2,
      subscribedServices: 1,
      rejectedEdits: 1,
    });
    expect(isDeeplyFrozen(report)).toBe(true);
    expect(JSON.stringify(report)).not.toMatch(/east|limit/);
    await nacos.publish('orders.yaml', 'limit: 3');
    await until();
  });

  test('in an outage, liveness stays up, the app keeps serving, and the status says since when and why', async () => {
    const nacos = await startNacos();
    await nacos.publish('orders.yaml', 'limit: 1');
    const proxy = await FaultProxy.start(nacos);
    const intervals = { ...QUICK, healthCheckMs: 40 };
    const nacosModule = NacosModule.forRoot({
      serverAddr: proxy.serverAddr,
      transport,
      intervals,
      config: { imports },
    });
    const root = moduleOf({ imports: [nacosModule, TerminusModule], controllers: [HealthController] });
    const app = closeAfterTest(await NestFactory.create(root, { logger: false }));
    await app.listen(0, '127.0.0.1');
    const url = await app.getUrl();
    const ask = (path: string) =>
      fetch(`${url}/${path}`).then(async (reply) => [reply.status, await reply.json()] as any);
    const naming = app.get(NamingService);
    await naming.registerInstance('stock', STOCK);
    await naming.selectOneHealthyInstance('stock');
    expect(await ask('live')).toMatchObject([200, { info: { nacos: { status: 'up', state: 'up', problems: [] } } }]);

    const stoppedAt = Date.now();
    await proxy.refuse();
    await eventually(() => app.get(NacosStatus).summary().connections.naming.state === 'disconnected');
    const [code, { status, info }] = await ask('live');
    expect([code, status, info.nacos.status, info.nacos.state]).toEqual([200, 'ok', 'up', 'degraded']);
    expect(Date.parse(info.nacos.since)).toBeGreaterThanOrEqual(stoppedAt);
    expect(JSON.stringify(info.nacos.problems)).toMatch(
      /"connection".*ECONNREFUSED.*"stale-instances".*"registration"/,
    );
    expect(app.get(ConfigManager).get('limit')).toBe(1);
    expect((await naming.selectOneHealthyInstance('stock')).port).toBe(7001);
    expect(await ask('strict')).toMatchObject([503, { error: { registry: { status: 'down' } } }]);

    await proxy.restore();
    await eventually(() => app.get(NacosStatus).summary().state === 'up');
    expect((await ask('strict'))[0]).toBe(200);
  });

  test('the stream gives the present, then only changes, and ends with the app; idling logs nothing', async () => {
    const nacos = await startNacos();
    await nacos.publish('orders.yaml', 'limit: 1');
    const intervals = { refreshMs: 10, reportMs: 10, pollMs: 10, healthCheckMs: 10, loginMs: 10, failoverMs: 10 };
    const started = await startWatched({ serverAddr: nacos.serverAddr, transport, intervals, config: { imports } });
    const { app, log, naming, status, seen } = started;
    expect(seen.values).toMatchObject([{ state: 'up', connections: { config: { state: 'connected' } } }]);
    const stock = collect(naming.watch('stock'));
    await eventually(() => stock.values.length === 1 && seen.values.at(-1)!.subscribedServices === 1);

    const before = [seen.values.length, log.lines().length];
    const requests = collect(started.transport.requests$);
    await eventually(() => requests.values.length >= 20);
    expect([seen.values.length, log.lines().length]).toEqual(before);

    stock.stop();
    await eventually(() => seen.values.at(-1)!.subscribedServices === 0);
    await app.close();
    expect(seen.values.map(({ state }) => state).join()).toMatch(/^(up,)+closed$/);
    expect([seen.completed, seen.values.every(isDeeplyFrozen)]).toEqual([true, true]);
    expect(collect(status.status$)).toMatchObject({ values: [{ state: 'closed' }], completed: true });
    expect(app.get(NacosHealthIndicator).isHealthy().nacos.status).toBe('down');
  });

  test('a password that stops working is a problem, though the connection stays', async () => {
    const auth = { username: 'nacos', password: 'right' };
    const nacos = await startNacos({ auth });
    let { password } = auth;
    const credentials = () => ({ username: 'nacos', password });
    const { config, status, until, kinds } = await startWatched({
      serverAddr: nacos.serverAddr,
      transport,
      credentials,
    });
    await config.getConfig('any');

    password = 'wrong';
    nacos.revokeTokens();
    await eventually(() =>
      config.getConfig('any').then(
        () => false,
        () => kinds().includes('login'),
      ),
    );
    expect(status.summary()).toMatchObject({ state: 'degraded', connections: { config: { state: 'connected' } } });
    password = 'right';
    await eventually(() => config.getConfig('any'));
    await until();
  });
});

test('a service that the account may not read is a problem for as long as it is watched', async () => {
  const user = { username: 'app', password: 'pw' };
  const nacos = await startNacos({
    auth: { username: 'nacos', password: 'pw', users: [{ ...user, permissions: [] }] },
  });
  const { naming, status, until } = await startWatched({ serverAddr: nacos.serverAddr, ...user });
  const stock = collect(naming.watch('stock'));
  await until('stale-instances');
  expect(status.report().subscriptions).toMatchObject([{ stale: true, failure: expect.stringContaining('403') }]);
  stock.stop();
  await until();
});

test("operators' files, a saved copy and a failing address server show as problems", async () => {
  const nacos = await startNacos();
  await nacos.publish('orders.yaml', 'limit: 1');
  const proxy = await FaultProxy.start(nacos);
  const lists = await scriptedHttp({ '/serverlist': () => proxy.serverAddr });
  const cache = { cacheDir: tempDir(), cacheName: 'c' };
  const intervals = { refreshMs: 20, failoverMs: 20 };
  const options = { endpoint: lists.serverAddr, ...cache, intervals, config: { imports } };
  const { app, until, status } = await startWatched(options);

  const root = join(cache.cacheDir, 'c');
  write(join(root, 'data/config-data/DEFAULT_GROUP/orders.yaml'), 'limit: 2');
  write(
    join(root, 'naming/public/failover/DEFAULT_GROUP%40%40stock'),
    JSON.stringify({ name: 'stock', hosts: [STOCK] }),
  );
  write(join(root, 'naming/public/failover', SWITCH_FILE), '1');
  await until('override', 'failover');
  expect(status.report().failover).toBe(true);
  for (const folder of ['data', 'naming']) rmSync(join(root, folder), { recursive: true });
  await until();
  delete lists.routes['/serverlist'];
  await until('server-list');

  await app.close();
  await proxy.refuse();
  const stale = await startWatched({ ...options, requestTimeoutMs: 100 });
  await stale.until('connection', 'server-list', 'stale-config');
});

test('replicas are reported', async () => {
  const replicas = { members: ['127.0.0.1'], secret: 'a-secret-that-is-long-enough' };
  const root = moduleOf({ imports: [NacosModule.forRoot({ serverAddr: (await startNacos()).serverAddr, replicas })] });
  const app = closeAfterTest(await NestFactory.create(root, { logger: false }));
  await app.listen(0, '127.0.0.1');
  const self = `127.0.0.1:${app.getHttpServer().address().port}`;
  await eventually(() =>
    expect(app.get(NacosStatus).report().replicas).toMatchObject({ self, members: [{ address: self, healthy: true }] }),
  );
});

test('with many documents, the status does no work unasked, lists none of them, and stays small', async () => {
  const app = closeAfterTest(await Test.createTestingModule({ imports: [NacosTestingModule.forRoot()] }).compile());
  const [status, store, config] = [app.get(NacosStatus), partsOf(app).documents, app.get(ConfigManager)];
  const [summary, report] = [jest.spyOn(status, 'summary'), jest.spyOn(store, 'statuses')];
  let loaded = 0;
  const watch = (from: number) => {
    for (let n = from; n < from + 2500; n++) config.watchConfig(`doc-${n}`).subscribe(() => loaded++);
    return eventually(() => loaded === from + 2500);
  };
  collect(status.status$).stop();
  summary.mockClear();
  await watch(0);
  expect(summary).not.toHaveBeenCalled();

  const [seen] = [collect(status.status$), collect(status.status$)];
  await watch(2500);
  await eventually(() => seen!.values.at(-1)!.watchedDocuments === 5001);
  expect(summary.mock.calls.length).toBeLessThan(10);
  expect(report).not.toHaveBeenCalled();
});

test('many problems of a kind are counted, and an unknown kind is refused', async () => {
  const names = [1, 2, 3, 4, 5, 6, 7].map((n) => `${n}.yaml`);
  const testing = NacosTestingModule.forRoot({ options: { config: { imports: names } } });
  const builder = Test.createTestingModule({ imports: [testing] }).setLogger({ log() {}, warn() {}, error() {} });
  const app = closeAfterTest(await builder.compile());
  await Promise.allSettled(names.map((name) => NacosTestingModule.fakeOf(app).setDocument(name, 'a: [')));

  const health = app.get(NacosHealthIndicator);
  expect(health.isHealthy().nacos.problems.slice(5)).toEqual([
    { kind: 'rejected-edit', reason: 'And 2 more of this kind.' },
  ]);
  expect(() => health.isHealthy('nacos', { failOn: ['outage' as never] })).toThrow(/"outage". It takes connection/);
});
