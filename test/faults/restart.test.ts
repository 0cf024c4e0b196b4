import { describe, expect, test } from '@jest/globals';
import { TRANSPORTS } from '../support/app.js';
import { collect, eventually } from '../support/wait.js';
import { ACCOUNT, afterRequests, at, portsOf, startScene, untilState, watchPorts } from './scene.js';

const REGISTRATION = /InstanceRequest|POST \/nacos\/v1\/ns\/instance\?/;

describe.each(TRANSPORTS)('a restart of Nacos, over %s', (transport) => {
  test('restores the instance and both watches, though the first new registration times out', async () => {
    const scene = await startScene(transport, { auth: ACCOUNT });
    await scene.nacos.publish('orders.yaml', 'limit: 1');
    const app = await scene.app({ appName: 'orders' });
    const { config, naming } = app;
    await eventually(async () => (await naming.registerInstance('orders', at(7001))) === 'confirmed');
    const limits = collect(config.watch('limit'));
    const stock = watchPorts(naming.watch('stock'));
    await stock.reaches([]);

    await scene.restart({ 'orders.yaml': 'limit: 2' });
    // Over HTTP a quick restart goes unnoticed, and then a heartbeat brings the instance back with no registration.
    await untilState(app, 'disconnected');
    scene.proxy.stallAt(REGISTRATION);
    await scene.proxy.restore();

    await eventually(() => scene.proxy.hasStalled);
    await eventually(() => expect(portsOf(scene.nacos.instances('orders'))).toEqual([7001]));
    await eventually(() => config.get('limit') === 2);
    await (await scene.directApp()).naming.registerInstance('stock', at(8001));
    await stock.reaches([8001]);
    await scene.nacos.publish('orders.yaml', 'limit: 3');
    await eventually(() => expect(limits.values).toEqual([1, 2, 3]));
  });

  test('keeps two instances of one service', async () => {
    const scene = await startScene(transport);
    const app = await scene.app();
    const { naming } = app;
    await naming.registerInstance('orders', at(7001));
    await naming.registerInstance('orders', at(7002));
    await eventually(() => expect(portsOf(scene.nacos.instances('orders'))).toEqual([7001, 7002]));

    await scene.restart();
    await untilState(app, 'disconnected');
    await scene.proxy.restore();
    await eventually(() => expect(portsOf(scene.nacos.instances('orders'))).toEqual([7001, 7002]));
    await naming.deregisterInstance('orders', at(7001));
    await eventually(() => expect(portsOf(scene.nacos.instances('orders'))).toEqual([7002]));
  });

  test('brings back the latest state, and not what was deregistered meanwhile', async () => {
    const { nacos, proxy, ...scene } = await startScene(transport);
    const app = await scene.app();
    await app.naming.registerInstance('orders', at(7001, { metadata: { rev: 1 } }));
    await app.naming.registerInstance('orders', at(7001, { metadata: { rev: 2 } }));
    await app.naming.registerInstance('billing', at(7002));

    await proxy.refuse();
    await untilState(app, 'disconnected');
    expect(await app.naming.deregisterInstance('billing', at(7002))).toBe('pending');
    await proxy.restore();

    await eventually(() => expect(app.status.report().instances.map(({ state }) => state)).toEqual(['confirmed']));
    await eventually(() => expect(nacos.instances('billing')).toEqual([]));
    await afterRequests(app);
    expect(nacos.instances('orders').map(({ metadata }) => metadata)).toEqual([{ rev: '2' }]);
    expect(nacos.instances('billing')).toEqual([]);
  });

  test('completes registrations that were made while it was down', async () => {
    const { nacos, proxy, ...scene } = await startScene(transport);
    await proxy.refuse();
    const { naming } = await scene.app();
    const results = await Promise.all([
      naming.registerInstance('orders', at(7001)),
      naming.registerInstance('legacy', at(7002, { ephemeral: false })),
    ]);
    expect(results).toEqual(['pending', 'pending']);

    await proxy.restore();
    await eventually(() =>
      expect(portsOf([...nacos.instances('orders'), ...nacos.instances('legacy')])).toEqual([7001, 7002]),
    );
  });

  test('applies a deregistration and a later registration in the order of the calls', async () => {
    const { nacos, ...scene } = await startScene(transport);
    const { naming } = await scene.app();
    await Promise.all([naming.deregisterInstance('orders', at(7001)), naming.registerInstance('orders', at(7001))]);
    await eventually(() => expect(portsOf(nacos.instances('orders'))).toEqual([7001]));
  });

  test('serves config and instances while it is down, marked stale, and says since when and why', async () => {
    const { nacos, proxy, ...scene } = await startScene(transport);
    await nacos.publish('orders.yaml', 'limit: 1');
    await (await scene.directApp()).naming.registerInstance('stock', at(8001));
    const app = await scene.app({ appName: 'orders' });
    const { config, naming } = app;
    await eventually(() => naming.selectOneHealthyInstance('stock'));
    await eventually(async () => expect(await naming.getServiceInfo('stock')).toMatchObject({ stale: false }));

    const downAt = Date.now();
    await proxy.refuse();
    await untilState(app, 'disconnected');
    const { since, reason } = app.transport.naming.connection.state;
    expect(since.getTime()).toBeGreaterThanOrEqual(downAt);
    expect(reason).toContain('ECONNREFUSED');
    expect(config.get('limit')).toBe(1);
    expect(await naming.selectOneHealthyInstance('stock')).toMatchObject({ port: 8001 });
    expect(await naming.getServiceInfo('stock')).toMatchObject({ source: 'server', stale: true });
    await expect(naming.getAllInstances('never-seen')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(app.transport.naming.connection.state.since).toEqual(since);

    await proxy.restore();
    await eventually(async () => expect(await naming.getServiceInfo('stock')).toMatchObject({ stale: false }));
  });

  test('without its documents keeps the last good values, and tells a raw watcher', async () => {
    const scene = await startScene(transport);
    await scene.nacos.publish('orders.yaml', 'limit: 1');
    const { config, log } = await scene.app({ appName: 'orders' });
    const texts = collect(config.watchConfig('orders.yaml'));
    await eventually(() => texts.values.length === 1);

    await scene.restart();
    await scene.proxy.restore();
    await eventually(() => expect(texts.values).toEqual(['limit: 1', undefined]));
    await eventually(() => expect(log.text).toContain('Rejected the deletion of orders.yaml'));
    expect(config.get('limit')).toBe(1);
  });
});

describe('over http', () => {
  test('an instance beats again when it is registered again after a failed deregistration', async () => {
    const { nacos, proxy, ...scene } = await startScene('http');
    const app = await scene.app();
    const metadata = { 'preserved.heart.beat.interval': 50 };
    const register = (port: number) => app.naming.registerInstance('orders', at(port, { metadata }));
    await Promise.all([7001, 7002].map(register));
    await eventually(() => nacos.instances('orders').length === 2);

    proxy.stallAt(/DELETE /);
    const leaving = Promise.all([7001, 7002].map((port) => app.naming.deregisterInstance('orders', at(port))));
    await eventually(() => proxy.hasStalled);
    await Promise.all([leaving, register(7002)]);
    await eventually(() => expect(portsOf(nacos.instances('orders'))).toEqual([7002]));

    const requests = collect(app.transport.requests$);
    await eventually(() => expect(requests.values.map(({ operation }) => operation)).toContain('naming.beat'));
  });

  test('an instance that registers just after a reconnection is seen before the next poll', async () => {
    const scene = await startScene('http');
    const app = await scene.app({ intervals: { servicePollMs: 600_000, healthCheckMs: 50 } });
    const stock = watchPorts(app.naming.watch('stock'));
    await stock.reaches([]);
    await scene.restart();
    const provider = await scene.directApp();
    await afterRequests(provider, 1);
    await untilState(app, 'disconnected');

    await scene.proxy.restore();
    await eventually(async () => !(await app.naming.getServiceInfo('stock')).stale);
    await provider.naming.registerInstance('stock', at(8001));
    await eventually(() => expect(stock.lists()).toEqual([[], [8001]]));
  });
});
