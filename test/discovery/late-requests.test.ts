import { expect, it } from '@jest/globals';
import { at } from '../faults/scene.js';
import { startApp, startNacos } from '../support/app.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';

it('over HTTP, a registration that timed out and arrives late undoes no later change for long', async () => {
  const nacos = await startNacos();
  const proxy = await FaultProxy.start(nacos);
  const { naming } = await startApp({ serverAddr: proxy.serverAddr, transport: 'http', requestTimeoutMs: 1000 });
  const weightsOf = (service: string) => nacos.instances(service).map(({ weight }) => weight);
  for (const service of ['removed', 'changed']) {
    // By name, or a retry for the other service could be stalled instead.
    proxy.stallAt(new RegExp(`POST /nacos/v1/ns/instance\\?\\S*${service}`));
    expect(await naming.registerInstance(service, at(8001))).toBe('pending');
  }
  await eventually(async () => (await naming.deregisterInstance('removed', at(8001))) === 'confirmed');
  await eventually(async () => (await naming.registerInstance('changed', { ...at(8001), weight: 5 })) === 'confirmed');

  for (const serviceName of ['removed', 'changed']) {
    const body = new URLSearchParams({ serviceName, ip: at(8001).ip, port: '8001', weight: '1' });
    const lateArrival = await fetch(`http://${nacos.serverAddr}/nacos/v1/ns/instance`, { method: 'POST', body });
    expect(await lateArrival.text()).toBe('ok');
  }
  await eventually(() => expect([weightsOf('removed'), weightsOf('changed')]).toEqual([[], [5]]), 10_000);
});
