import { describe, expect, test } from '@jest/globals';
import { NacosStatus } from '../../lib/index.js';
import { TRANSPORTS } from '../support/app.js';
import { eventually } from '../support/wait.js';
import { at, startScene, untilState, watchPorts } from './scene.js';

const PORTS = [8001, 8002, 8003, 8004];
const versioned = (port: number, more = {}) => at(port, { metadata: { version: `v${port}` }, ...more });

/** Nacos has restarted, and only the first of four providers is back. */
async function afterRestart(transport: 'grpc' | 'http', reconnectGraceMs = 600_000) {
  const scene = await startScene(transport);
  const before = await scene.directApp();
  for (const port of PORTS) await before.naming.registerInstance('stock', versioned(port));
  const app = await scene.app({ naming: { reconnectGraceMs }, requestTimeoutMs: 10_000 });
  const stock = watchPorts(app.naming.watch('stock'));
  await stock.reaches(PORTS);
  await scene.restart();
  await untilState(app, 'disconnected');
  const { naming: provider } = await scene.directApp();
  await provider.registerInstance('stock', versioned(8001));
  await scene.proxy.restore();
  await eventually(() => app.log.text.includes('Nacos lacks 3 of the instances'));
  return { app, stock, provider, status: app.app.get(NacosStatus) };
}

describe.each(TRANSPORTS)('a partial list after a restart, over %s', (transport) => {
  test('fails no pick by version, and changes no list, while the providers return', async () => {
    const { app, stock, provider, status } = await afterRestart(transport);
    expect(status.summary().problems).toMatchObject([{ kind: 'stale-instances' }]);
    for (const returning of PORTS.slice(1)) {
      for (const port of PORTS) {
        const balancer = await app.naming.balancer('stock', { metadata: { version: `v${port}` } });
        expect(balancer.pick().port).toBe(port);
      }
      await provider.registerInstance('stock', versioned(returning));
    }
    await eventually(() => expect(status.summary().state).toBe('up'));
    expect(stock.lists()).toEqual([PORTS]);
  });

  test('loses at once an instance that this connection saw leave, and shows new and changed ones', async () => {
    const { app, stock, provider } = await afterRestart(transport);
    await provider.registerInstance('stock', versioned(8005));
    await provider.registerInstance('stock', versioned(8002, { weight: 5 }));
    await provider.deregisterInstance('stock', at(8001));
    await stock.reaches([8002, 8003, 8004, 8005]);
    expect((await app.naming.getAllInstances('stock')).map(({ weight }) => weight)).toEqual([5, 1, 1, 1]);
  });

  test('loses a kept instance that fails a call, but no instance that Nacos lists', async () => {
    const { app, stock } = await afterRestart(transport);
    const [listed, kept] = await app.naming.getAllInstances('stock');
    const balancer = await app.naming.balancer('stock');
    for (const instance of [listed, kept]) balancer.track(instance)('failed');
    expect(stock.lists()).toEqual([PORTS, [8001, 8003, 8004]]);
  });

  test('is believed when the grace ends', async () => {
    const { stock, status } = await afterRestart(transport, 1500);
    await stock.reaches([8001]);
    expect(status.summary().state).toBe('up');
  });
});
