import { describe, expect, test } from '@jest/globals';
import { startNacos, TRANSPORTS } from '../support/app.js';
import { collect, eventually } from '../support/wait.js';
import { afterRequests, at, startScene, untilState, watchPorts } from './scene.js';

async function followStock(transport: 'grpc' | 'http', naming = {}) {
  const scene = await startScene(transport);
  const provider = await scene.directApp();
  for (const port of [8001, 8002]) await provider.naming.registerInstance('stock', at(port));
  const app = await scene.app({ naming, requestTimeoutMs: 10_000 });
  const stock = watchPorts(app.naming.watch('stock'));
  await stock.reaches([8001, 8002]);
  return {
    scene,
    provider,
    app,
    stock,
    doubted: () => eventually(() => app.log.text.includes('Keeping the previous ones')),
    restart: async () => {
      await scene.restart();
      await untilState(app, 'disconnected');
      await scene.proxy.restore();
    },
  };
}

describe.each(TRANSPORTS)('an empty list, over %s', (transport) => {
  test('is delivered at once on a settled connection', async () => {
    const { provider, app, stock } = await followStock(transport, { reconnectGraceMs: 600_000 });
    await provider.app.close();
    await stock.reaches([]);
    await expect(app.naming.selectOneHealthyInstance('stock')).rejects.toMatchObject({ code: 'NO_INSTANCE' });
  });

  test('after a restart is not believed while the instances register again', async () => {
    const { scene, app, stock, restart, doubted } = await followStock(transport, { reconnectGraceMs: 600_000 });
    await restart();
    await doubted();
    expect(await app.naming.getServiceInfo('stock')).toMatchObject({ stale: true, instances: { length: 2 } });
    expect([8001, 8002]).toContain((await app.naming.selectOneHealthyInstance('stock')).port);

    const provider = await scene.directApp();
    await Promise.all([8001, 8002].map((port) => provider.naming.registerInstance('stock', at(port))));
    await eventually(async () => !(await app.naming.getServiceInfo('stock')).stale);
    expect(stock.lists()).toEqual([[8001, 8002]]);

    // This session has now shown the instances, so their going is true.
    await provider.app.close();
    await stock.reaches([]);
  });

  test('after a restart is believed when the grace ends', async () => {
    const { app, stock, restart } = await followStock(transport, { reconnectGraceMs: 300 });
    await restart();
    await stock.reaches([]);
    expect(await app.naming.getServiceInfo('stock')).toMatchObject({ stale: false, instances: [] });
  });

  test('never replaces usable instances with pushEmptyProtection', async () => {
    const { scene, provider, app, stock, doubted } = await followStock(transport, { pushEmptyProtection: true });
    await provider.app.close();
    await doubted();
    const next = await scene.directApp();
    await next.naming.registerInstance('stock', at(8003, { weight: 0 }));
    await afterRequests(app);
    expect(stock.lists()).toEqual([[8001, 8002]]);
    expect(await app.naming.getServiceInfo('stock')).toMatchObject({ stale: true });

    await next.naming.registerInstance('stock', at(8003));
    await stock.reaches([8003]);
    expect(app.log.lines('warn')).toHaveLength(1);
  });
});

test('over HTTP, a server that lost its memory between two polls counts as restarted', async () => {
  const { scene, app, stock, doubted } = await followStock('http', { reconnectGraceMs: 600_000 });
  await app.naming.registerInstance('orders', at(9001));
  const fresh = await startNacos();
  scene.proxy.targetPort = fresh.port;
  scene.proxy.cut();
  await doubted();
  expect(stock.lists()).toEqual([[8001, 8002]]);
  expect([8001, 8002]).toContain((await app.naming.selectOneHealthyInstance('stock')).port);
  await eventually(() => expect(fresh.instances('orders')).toMatchObject([at(9001)]));
});

describe.each(TRANSPORTS)('watchers of one service, over %s', (transport) => {
  test('stop singly, end the traffic with the last, and start again from the current list', async () => {
    const { scene, provider, app, stock: first } = await followStock(transport);
    const others = [watchPorts(app.naming.watch('stock')), watchPorts(app.naming.watch('stock'))];
    first.stop();
    await provider.naming.deregisterInstance('stock', at(8002));
    for (const watcher of others) await watcher.reaches([8001]);
    expect(first.lists()).toEqual([[8001, 8002]]);

    for (const watcher of others) watcher.stop();
    await eventually(() => scene.nacos.subscriberCount('stock') === 0);
    await afterRequests(app);
    const requests = collect(app.transport.requests$);
    await provider.naming.registerInstance('stock', at(8003));
    await afterRequests(app);
    expect(new Set(requests.values.map(({ operation }) => operation))).toEqual(new Set(['naming.list']));

    const again = watchPorts(app.naming.watch('stock'));
    await again.reaches([8001, 8003]);
    expect(again.lists()).toHaveLength(1);
  });
});
