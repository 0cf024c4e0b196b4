import { describe, expect, it } from '@jest/globals';
import { reservePort } from '../support/ports.js';
import { startBackend, startCaller } from './helpers.js';

// Recorded from Spring Cloud Alibaba 2023.0.3.2 and Dubbo 3.3.6.
const SPRING = { 'preserved.register.source': 'SPRING_CLOUD' };

const describeApplication = (...endpoints: [port: number, protocol: string][]) => ({
  'dubbo.endpoints': JSON.stringify(endpoints.map(([port, protocol]) => ({ port, protocol }))),
  'dubbo.metadata.revision': 'ce3dbb4d6c0c9c5be46b8d3df8733132',
  'dubbo.metadata.storage-type': 'local',
  'meta-v': '2.0.0',
  timestamp: '1798885362990',
});

const describeInterface = (protocol: string) => ({
  application: 'billing',
  category: 'providers',
  dubbo: '2.0.2',
  interface: 'interop.StatusService',
  methods: 'ping',
  protocol,
  release: '3.3.6',
  side: 'provider',
});

describe('HTTP calls beside Dubbo', () => {
  async function start() {
    const caller = await startCaller({ naming: { balancing: { strategy: 'round-robin' } } });
    const [wanted, other] = [await startBackend(), await startBackend()];
    const call = async () => ((await (await caller.http.fetch('http://stock/')).json()) as { port: number }).port;
    const portsCalled = async () => [...new Set([await call(), await call(), await call(), await call()])];
    return { ...caller, wanted, other, call, portsCalled };
  }

  it.each(['tri', 'dubbo'])("go to Spring's port, where the same name has one for %s", async (protocol) => {
    const { list, naming, wanted, other, portsCalled } = await start();
    await list(wanted.port, { metadata: SPRING });
    await list(other.port, { metadata: describeApplication([other.port, protocol]) });
    const balancer = await naming.balancer('stock');
    expect(await portsCalled()).toEqual([wanted.port]);
    expect(new Set([balancer.pick().port, balancer.pick().port])).toEqual(new Set([wanted.port, other.port]));
  });

  it.each([1, 0])("fail when Spring's port is dead, and has the weight %d", async (weight) => {
    const { list, other, call } = await start();
    await list(await reservePort(), { metadata: SPRING, weight });
    await list(other.port, { metadata: describeApplication([other.port, 'tri']) });
    await expect(call()).rejects.toBeDefined();
    expect(other.seen.requests).toBe(0);
  });

  it('go to Triple, where an interface has both protocols', async () => {
    const { list, wanted, other, portsCalled } = await start();
    await list(wanted.port, { metadata: describeInterface('tri') });
    await list(other.port, { metadata: describeInterface('dubbo') });
    expect(await portsCalled()).toEqual([wanted.port]);
  });

  it("go to an application's port that has both protocols, if there is no other", async () => {
    const { list, wanted, portsCalled } = await start();
    await list(wanted.port, { metadata: describeApplication([wanted.port, 'dubbo'], [wanted.port, 'tri']) });
    expect(await portsCalled()).toEqual([wanted.port]);
  });

  it.each([
    ['an interface', () => describeInterface('dubbo')],
    ['an application', (port: number) => describeApplication([port, 'dubbo'], [port + 1, 'tri'])],
  ])('name the classic protocol, where the port of %s has no other', async (_, describePort) => {
    const { list, other, call } = await start();
    await list(other.port, { metadata: describePort(other.port) });
    await expect(call()).rejects.toMatchObject({
      code: 'NO_INSTANCE',
      message: expect.stringMatching(/classic protocol/),
    });
    expect(other.seen.connections).toBe(0);
  });
});
