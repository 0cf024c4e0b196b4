import { describe, expect, jest, test } from '@jest/globals';
import { TRANSPORTS } from '../support/app.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { collect, eventually } from '../support/wait.js';
import { ACCOUNT, at, portsOf, startScene, watchPorts } from './scene.js';

const CAUGHT_UP = [2, [8001], [7001], 'connected'];

/** An app that registers, subscribes and watches. */
async function busyApp(transport: 'grpc' | 'http', options = {}) {
  const scene = await startScene(transport, { auth: ACCOUNT });
  const { nacos } = scene;
  await nacos.publish('orders.yaml', 'limit: 1');
  const app = await scene.app({ appName: 'orders', ...options });
  const other = await scene.directApp();
  await app.naming.registerInstance('orders', at(7001));
  const stock = watchPorts(app.naming.watch('stock'));
  await stock.reaches([]);
  await eventually(() => nacos.listenerCount('orders.yaml') > 0 && nacos.instances('orders').length > 0);
  const states = (['config', 'naming'] as const).map((side) => collect(app.transport[side].connection.state$));

  return {
    ...scene,
    app,
    noticed: () => eventually(() => states.every(({ values }) => values.some(({ state }) => state !== 'connected'))),
    change: async () => {
      await nacos.publish('orders.yaml', 'limit: 2');
      await other.naming.registerInstance('stock', at(8001));
    },
    /** The limit, the watched ports, the registered ports and the state, as the app and the server now have them. */
    view: () => [
      app.config.get('limit'),
      stock.lists().at(-1),
      portsOf(nacos.instances('orders')),
      app.transport.naming.connection.state.state,
    ],
  };
}

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('a link that drops all bytes is noticed, and a new one restores everything', async () => {
    const { proxy, noticed, change, view } = await busyApp(transport);
    proxy.silence();
    await change();
    await noticed();
    await proxy.restore();
    await eventually(() => expect(view()).toEqual(CAUGHT_UP));
  });

  test('connections that a firewall has forgotten are replaced', async () => {
    const { proxy, change, view } = await busyApp(transport);
    await eventually(() => proxy.openConnections(transport) > 1);
    proxy.silence();
    await proxy.restore();
    await change();
    await eventually(() => expect(view()).toEqual(CAUGHT_UP));
  });

  test('half-closed connections are replaced', async () => {
    const { proxy, change, view } = await busyApp(transport);
    proxy.halfClose();
    await change();
    await eventually(() => expect(view()).toEqual(CAUGHT_UP));
  });

  test('tokens that are voided early cost one login, however many reads are in flight', async () => {
    let logins = 0;
    const credentials = () => (logins++, ACCOUNT);
    const options = { username: undefined, password: undefined, credentials, requestTimeoutMs: 10_000 };
    const { nacos, app, change, view } = await busyApp(transport, options);
    logins = 0;
    nacos.revokeTokens();
    const texts = await Promise.all(Array.from({ length: 50 }, () => app.config.getConfig('orders.yaml')));
    expect(new Set(texts)).toEqual(new Set(['limit: 1']));
    await change();
    await eventually(() => expect(view()).toEqual(CAUGHT_UP));
    expect(logins).toBe(1);
  });

  test('a registration that the server fails is repeated on the same connection', async () => {
    const { nacos, app } = await busyApp(transport, { requestTimeoutMs: 10_000 });
    const sessions = collect(app.transport.naming.connection.opened$);
    const fill = jest.spyOn(nacos['state'].registry, 'fill').mockImplementation(() => {
      throw new Error('out of order');
    });
    expect(await app.naming.registerInstance('billing', at(7002))).toBe('pending');
    await eventually(() => fill.mock.calls.length >= 3);
    fill.mockRestore();
    await eventually(() => expect(portsOf(nacos.instances('billing'))).toEqual([7002]));
    expect(sessions.values).toEqual([]);
    expect(app.log.lines('warn')).toEqual([expect.stringContaining('Nacos has not confirmed this app')]);
  });

  test('a slow server within the timeout costs no connection', async () => {
    const { proxy, app, change, view } = await busyApp(transport, { requestTimeoutMs: 10_000 });
    proxy.delayMs = 80;
    await change();
    await eventually(() => expect(view()).toEqual(CAUGHT_UP));
    expect(app.log.lines('warn')).toEqual([]);
  });

  test('a server slower than the timeout fails reads that have no copy, and heals', async () => {
    const { proxy, app, noticed, change, view } = await busyApp(transport);
    // Far slower, since a timeout does not count the time in which our own event loop is blocked.
    proxy.delayMs = 3000;
    await change();
    await expect(app.config.getConfig('never-read.yaml')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await noticed();
    await proxy.restore();
    await eventually(() => expect(view()).toEqual(CAUGHT_UP));
  });

  test('a server that freezes gives a read the saved copy, or else an error', async () => {
    const { nacos, proxy, app } = await busyApp(transport);
    await nacos.publish('notes.txt', 'kept');
    await eventually(() => app.config.getConfig('notes.txt'));
    proxy.silence();
    await Promise.all([
      expect(app.config.getDocument('notes.txt')).resolves.toMatchObject({ content: 'kept', source: 'snapshot' }),
      expect(app.config.getConfig('never-read.txt')).rejects.toMatchObject({ code: 'UNAVAILABLE' }),
      expect(app.config.publishConfig('notes.txt', 'new')).rejects.toMatchObject({ code: 'UNAVAILABLE' }),
    ]);
  });

  test('when the connected node goes silent, everything moves to another', async () => {
    const { nacos, proxy, ...scene } = await startScene(transport, { auth: ACCOUNT });
    const second = await FaultProxy.start(nacos);
    await second.refuse();
    await nacos.publish('orders.yaml', 'limit: 1');
    const { config, naming } = await scene.app({
      appName: 'orders',
      serverAddr: [proxy.serverAddr, second.serverAddr],
    });
    await naming.registerInstance('orders', at(7001));

    await second.restore();
    proxy.silence();
    nacos.revokeTokens();
    await nacos.publish('orders.yaml', 'limit: 2');
    await naming.registerInstance('orders', at(7002));
    await eventually(() => config.get('limit') === 2);
    await eventually(() => expect(portsOf(nacos.instances('orders'))).toEqual([7001, 7002]));
  });
});

describe('over grpc', () => {
  test('a reset of the push stream alone is noticed', async () => {
    const { proxy, noticed, change, view } = await busyApp('grpc', { intervals: { healthCheckMs: 600_000 } });
    proxy.resetPushStreams();
    await noticed();
    await change();
    await eventually(() => expect(view()).toEqual(CAUGHT_UP));
  });

  test('a server that no longer knows the connection gets a new one', async () => {
    const { nacos, noticed, change, view } = await busyApp('grpc');
    for (const client of nacos['grpc']['clients']) client['stream'] = undefined;
    await noticed();
    await change();
    await eventually(() => expect(view()).toEqual(CAUGHT_UP));
  });

  test('a request to reconnect never takes the instance off the list', async () => {
    const { nacos, proxy, app, directApp, change, view } = await busyApp('grpc', { requestTimeoutMs: 10_000 });
    const orders = watchPorts((await directApp()).naming.watch('orders'));
    await orders.reaches([7001]);
    nacos.resetConnections();
    await eventually(() => app.log.lines().some((line) => line.startsWith('Moving naming')));
    await change();
    await eventually(() => proxy.accepted.grpc === 4 && proxy.openConnections('grpc') === 2);
    await eventually(() => expect(view()).toEqual(CAUGHT_UP));
    expect(orders.lists()).toEqual([[7001]]);
  });
});
