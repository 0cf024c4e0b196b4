import { describe, expect, it } from '@jest/globals';
import { NacosStatus } from '../../lib/index.js';
import { at, untilState } from '../faults/scene.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { scriptedGrpc } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';

const NEVER_MS = 3_600_000;
const namesOf = (count: number) => Array.from({ length: count }, (_, index) => `service-${index}`);

describe.each(TRANSPORTS)('over %s', (transport) => {
  it('a thousand watches at once all load on one connection, and again after its loss, behind the registration', async () => {
    const nacos = await startNacos();
    const proxy = await FaultProxy.start(nacos);
    const options = {
      transport,
      cacheDir: false as const,
      requestTimeoutMs: 30_000,
      intervals: { servicePollMs: NEVER_MS, healthCheckMs: 500 },
    };
    const started = await startApp({ serverAddr: proxy.serverAddr, ...options });
    const { naming, transport: wire } = started;
    await naming.registerInstance('own', at(1));
    let loaded = 0;
    for (const name of namesOf(1000)) naming.watch(name).subscribe(() => loaded++);
    await eventually(() => loaded === 1000, 50_000);
    expect(wire.naming.connection.sessionCount).toBe(1);

    await proxy.refuse();
    await untilState(started, 'disconnected');
    const requests = collect(wire.requests$);
    await proxy.restore();
    const status = started.app.get(NacosStatus);
    await eventually(() => status.summary().state === 'up', 50_000);
    const succeeded = requests.values.filter(({ outcome }) => outcome === 'ok').map(({ operation }) => operation);
    expect(succeeded.indexOf('naming.register')).toBeLessThan(200);
    expect(succeeded).toContain('naming.register');
    expect(status.report().subscriptions.filter(({ stale }) => stale)).toEqual([]);
    expect(wire.naming.connection.sessionCount).toBe(2);
  }, 120_000);

  it('lookups of unknown names leave nothing behind once they have gone unused', async () => {
    const nacos = await startNacos();
    const intervals = { servicePollMs: NEVER_MS };
    const { naming, parts } = await startApp({
      serverAddr: nacos.serverAddr,
      transport,
      intervals,
      requestTimeoutMs: 30_000,
    });
    const codes = await Promise.all(
      namesOf(100).map((name) => naming.selectOneHealthyInstance(name).catch((e) => e.code)),
    );
    expect(new Set(codes)).toEqual(new Set(['NO_INSTANCE']));
    await parts.directory.resync();
    await parts.directory.resync();
    expect(parts.directory.subscribed()).toEqual([]);
    expect(parts.directory['holder'].ids()).toEqual([]);
    expect(nacos.subscriberCount('service-0')).toBe(0);
  });
});

it('no more than 32 subscriptions wait for the server at once', async () => {
  const waiting = { now: 0, most: 0 };
  const server = await scriptedGrpc({
    SubscribeServiceRequest: async ({ serviceName }) => {
      waiting.most = Math.max(waiting.most, ++waiting.now);
      await eventually(() => waiting.most >= 32);
      waiting.now--;
      return { serviceInfo: { name: serviceName, hosts: [] } };
    },
  });
  const { naming } = await startApp({ ...server.options, cacheDir: false, requestTimeoutMs: 30_000 });
  const watches = namesOf(100).map((name) => collect(naming.watch(name)));
  await eventually(() => watches.every(({ values }) => values.length === 1));
  expect(waiting.most).toBe(32);
});

it('in an outage, waiting lookups fail together and not one timeout after another', async () => {
  const proxy = await FaultProxy.start(await startNacos());
  await proxy.refuse();
  const { naming, parts, transport } = await startApp({
    serverAddr: proxy.serverAddr,
    requestTimeoutMs: 100,
    cacheDir: false,
  });
  const requests = collect(transport.requests$);
  const codes = await Promise.all(
    namesOf(500).map((name) => naming.selectOneHealthyInstance(name).catch((e) => e.code)),
  );
  expect(new Set(codes)).toEqual(new Set(['UNAVAILABLE']));
  expect(requests.values.length).toBeLessThanOrEqual(32);
  expect(parts.directory.subscriptions.ids.size).toBe(100);
});
