import { describe, expect, it } from '@jest/globals';
import type { Instance, InstanceFilter } from '../../lib/index.js';
import { untilState } from '../faults/scene.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { scriptedGrpc } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';

const ip = '127.0.0.1';
const NO_POLLS = { servicePollMs: 3_600_000 };
const portsOf = (instances: readonly Instance[]) => instances.map(({ port }) => port);

describe.each(TRANSPORTS)('a lookup over %s', (transport) => {
  async function connect() {
    const nacos = await startNacos();
    const options = { serverAddr: nacos.serverAddr, transport, intervals: NO_POLLS, cacheDir: false as const };
    return { nacos, options, ...(await startApp(options)) };
  }

  it('is answered from memory, until it has gone unused for a polling period', async () => {
    const { naming, parts, transport: wire } = await connect();
    await naming.registerInstance('stock', { ip, port: 1, metadata: { version: 'v2' } });
    const first = await naming.getAllInstances('stock');
    await parts.directory.resync();
    const requests = collect(wire.requests$);
    expect(await naming.getAllInstances('stock')).toBe(first);
    expect(await naming.selectInstances('stock', { metadata: { version: 'v2' } })).toEqual(first);
    expect(await naming.selectOneHealthyInstance('stock')).toBe(first[0]);
    expect(requests.values).toEqual([]);
    await parts.directory.resync();
    expect(parts.directory.subscriptions.ids.size).toBe(1);
    await parts.directory.resync();
    expect(parts.directory.subscriptions.ids.size).toBe(0);
  });

  it('selects anew for each filter, and after each change', async () => {
    const { naming } = await connect();
    const select = async (options = {}) => portsOf(await naming.selectInstances('stock', options));
    await naming.registerInstances('stock', [
      { ip, port: 1, metadata: { v: '1' } },
      { ip, port: 2 },
    ]);
    const filter = { metadata: { v: '1' as string | undefined } };
    expect([await select(), await select({ healthy: false }), await select(filter)]).toEqual([[1, 2], [], [1]]);
    filter.metadata.v = undefined;
    expect(await select(filter)).toEqual([2]);
    await naming.registerInstance('stock', { ip, port: 2, weight: 0 });
    expect([await select(), await select(filter)]).toEqual([[1], []]);
    expect(Object.isFrozen(await naming.selectInstances('stock'))).toBe(true);
  });

  it('with subscribe: false asks the server, whether the service is followed or not', async () => {
    const { naming, options, parts, transport: wire } = await connect();
    const other = (await startApp(options)).naming;
    expect(await naming.getAllInstances('stock', { subscribe: false })).toEqual([]);
    expect(parts.directory.subscriptions.ids.size).toBe(0);
    await naming.getAllInstances('stock');
    await other.registerInstance('stock', { ip, port: 1 });
    const requests = collect(wire.requests$);
    expect(portsOf(await naming.getAllInstances('stock', { subscribe: false }))).toEqual([1]);
    expect(requests.values).toHaveLength(1);
    expect(portsOf(await naming.getAllInstances('stock'))).toEqual([1]);
  });

  it.each([true, false])("shows each of the app's confirmed writes, with ephemeral: %s", async (ephemeral) => {
    const { naming } = await connect();
    const listed = async () => (await naming.getAllInstances('stock')).map(({ port, weight }) => [port, weight]);
    expect(await listed()).toEqual([]);
    await naming.registerInstance('stock', { ip, port: 1, ephemeral });
    expect(await listed()).toEqual([[1, 1]]);
    await naming.registerInstance('stock', { ip, port: 1, ephemeral, weight: 5 });
    expect(await listed()).toEqual([[1, 5]]);
    await naming.registerInstance('stock', { ip, port: 1, ephemeral, enabled: false });
    expect(await listed()).toEqual([]);
    await Promise.all([
      naming.deregisterInstance('stock', { ip, port: 1 }),
      naming.registerInstance('stock', { ip, port: 1, ephemeral, weight: 2 }),
    ]);
    expect(await listed()).toEqual([[1, 2]]);
    await naming.deregisterInstance('stock', { ip, port: 1 });
    expect(await listed()).toEqual([]);
  });

  it('goes on from memory in an outage, and shows no write that is only pending', async () => {
    const proxy = await FaultProxy.start(await startNacos());
    const intervals = { servicePollMs: 50 };
    const started = await startApp({ serverAddr: proxy.serverAddr, transport, intervals, requestTimeoutMs: 1000 });
    const { naming } = started;
    await naming.registerInstance('stock', { ip, port: 1 });
    await naming.getAllInstances('stock');
    await proxy.refuse();
    await untilState(started, 'disconnected');
    expect(await naming.registerInstance('stock', { ip, port: 2 })).toBe('pending');
    for (const subscribe of [true, false]) {
      expect(await naming.getServiceInfo('stock', { subscribe })).toMatchObject({
        stale: true,
        instances: [{ port: 1 }],
      });
    }
  });
});

it("believes the server's list when that goes on differing from the app's write", async () => {
  const hosts = [{ ip, port: 1, weight: 9 }];
  const server = await scriptedGrpc({ SubscribeServiceRequest: () => ({ serviceInfo: { name: 'stock', hosts } }) });
  const { naming } = await startApp(server.options);
  await naming.registerInstance('stock', { ip, port: 1 });
  const balancer = await naming.balancer('stock');
  expect(await naming.getAllInstances('stock')).toMatchObject([{ weight: 1 }]);
  expect(balancer.pick().weight).toBe(1);
  await eventually(async () => expect(await naming.getAllInstances('stock')).toMatchObject([{ weight: 9 }]));
  expect(balancer.pick().weight).toBe(9);
});

it('lookups of unknown names neither pile up nor end the subscription of a real service', async () => {
  const nacos = await startNacos();
  const { naming, parts } = await startApp({ serverAddr: nacos.serverAddr, cacheDir: false });
  await naming.registerInstance('stock', { ip, port: 1 });
  await naming.getAllInstances('stock');
  await Promise.all(Array.from({ length: 150 }, (_, index) => naming.getAllInstances(`unknown-${index}`)));
  expect(parts.directory.subscriptions.ids.size).toBe(101);
  await eventually(() => nacos.subscriberCount('unknown-0') === 0);
  expect(nacos.subscriberCount('stock')).toBe(1);
});

it('over HTTP, lookups poll at most 300 services, and ask for the others', async () => {
  const { serverAddr } = await startNacos();
  const options = { serverAddr, cacheDir: false as const, requestTimeoutMs: 30_000 };
  const names = Array.from({ length: 310 }, (_, index) => `service-${index}`);
  const provider = (await startApp(options)).naming;
  await Promise.all(names.map((name) => provider.registerInstance(name, { ip, port: 1 })));
  const { naming, parts } = await startApp({ ...options, transport: 'http', intervals: NO_POLLS });
  const lists = await Promise.all(names.map((name) => naming.getAllInstances(name)));
  expect(lists.flat()).toHaveLength(310);
  expect(parts.directory.subscriptions.ids.size).toBe(300);
});

it('keeps apart filters and groups that look alike', async () => {
  const stock = [{ a: 'b' }, { a: 'null' }, { a: '1' }, { ab: '' }, { a: 'b', c: 'd' }, { a: 'b1:c1:d' }].map(
    (metadata, index) => ({ ip, port: 1 + index, metadata: metadata as Record<string, string>, clusterName: 'a' }),
  );
  const services = { stock, 'SHOP@@stock': ['127.0.0.1:99'] };
  const { naming } = await startApp({ enabled: false, naming: { services } });
  const pick = (filter: object) =>
    naming.selectOneHealthyInstance('stock', filter as InstanceFilter).then(
      ({ port }) => port,
      ({ code }) => code,
    );
  for (const [filter, ports] of [
    [{ metadata: { a: 'b' } }, [1, 5]],
    [{ metadata: { a: 'null' } }, [2]],
    [{ metadata: { a: undefined } }, [4]],
    [{ metadata: { a: '1' } }, [3]],
    [{ metadata: { a: 1 } }, ['NO_INSTANCE']],
    [{ metadata: { ab: '' } }, [4]],
    [{ metadata: { a: 'b', c: 'd' } }, [5]],
    [{ metadata: { a: 'b1:c1:d' } }, [6]],
    [{ clusters: ['a', 'b'] }, [1, 2, 3, 4, 5, 6]],
    [{ clusters: ['ab'] }, ['NO_INSTANCE']],
  ] as const) {
    expect(ports).toContain(await pick(filter));
  }
  expect(portsOf(await naming.getAllInstances('stock', { group: 'SHOP' }))).toEqual([99]);
  expect(await naming.getAllInstances('stock')).toHaveLength(6);
});

it('an instance keeps a metadata key named __proto__', async () => {
  const stock = [{ ip, port: 1, metadata: JSON.parse('{"__proto__":"x"}') }];
  const { naming } = await startApp({ enabled: false, naming: { services: { stock } } });
  const [{ metadata }] = await naming.getAllInstances('stock');
  expect(Object.entries(metadata)).toEqual([['__proto__', 'x']]);
});
