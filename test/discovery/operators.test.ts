import { describe, expect, it } from '@jest/globals';
import { NacosStatus } from '../../lib/index.js';
import { at } from '../faults/scene.js';
import { createStock } from '../registration/helpers.js';
import { registerAt } from '../registration/mcp/helpers.js';
import { RESTRICTED, startRestricted } from '../support/access.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { scriptedHttp } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';

describe.each(TRANSPORTS)('over %s', (transport) => {
  async function withOfflineInstance() {
    const nacos = await startNacos();
    const owner = await startApp({ serverAddr: nacos.serverAddr, transport });
    await owner.naming.registerInstance('db', at(5432, { ephemeral: false, clusterName: 'east' }));
    await owner.app.close();
    await nacos.updateInstance('db', at(5432, { enabled: false }));
    const proxy = await FaultProxy.start(nacos);
    return { nacos, proxy, ...(await startApp({ serverAddr: proxy.serverAddr, transport, requestTimeoutMs: 1000 })) };
  }

  it.each([{}, { ephemeral: false }])('another app removes a persistent instance that is offline: %j', async (more) => {
    const { nacos, naming } = await withOfflineInstance();
    await eventually(() => naming.getServices());
    expect(await naming.deregisterInstance('db', at(5432, more))).toBe('confirmed');
    expect(nacos.instances('db')).toEqual([]);
  });

  it('such a removal that is asked for in an outage is made afterwards', async () => {
    const { nacos, proxy, naming } = await withOfflineInstance();
    await proxy.refuse();
    expect(await naming.deregisterInstance('db', at(5432))).toBe('pending');
    await proxy.restore();
    await eventually(() => expect(nacos.instances('db')).toEqual([]));
  });

  it('a removal from a service that does not exist sends no write, which would create the service', async () => {
    const nacos = await startNacos();
    const { naming, transport: wire } = await startApp({ serverAddr: nacos.serverAddr, transport });
    const requests = collect(wire.requests$);
    expect(await naming.deregisterInstance('nothing', at(1))).toBe('confirmed');
    expect(requests.values.map(({ operation }) => operation)).toEqual(['naming.query', 'naming.list']);
  });

  it("the app's state and status show what an operator has made of its instance", async () => {
    const nacos = await startNacos();
    const stock = await createStock({ serverAddr: nacos.serverAddr, transport, naming: { register: true } });
    const own = at(await stock.listen());
    await stock.reaches('registered');
    const status = stock.app.get(NacosStatus);

    await nacos.updateInstance('stock', { ...own, weight: 7 });
    expect(await stock.registration.update({ weight: 3 })).toBe('confirmed');
    await eventually(() =>
      expect(stock.registration.state).toMatchObject({
        phase: 'registered',
        instance: { weight: 7 },
        reason: expect.stringMatching(/weight 7, not 3.*operator/),
      }),
    );
    expect(status.report()).toMatchObject({ state: 'degraded', instances: [{ weight: 7 }], subscribedServices: 0 });

    await nacos.updateInstance('stock', { ...own, enabled: false });
    await eventually(() => expect(stock.registration.state.instance).toMatchObject({ enabled: false }));
    expect(status.summary().problems).toMatchObject([
      { kind: 'registration', reason: expect.stringMatching(/offline/) },
    ]);

    await nacos.updateInstance('stock', { ...own, enabled: true, weight: 3 });
    await eventually(() => expect(status.summary().state).toBe('up'));
    expect(stock.registration.state.reason).toBeUndefined();
  });

  it('an account that may write and not read registers with no problem', async () => {
    const nacos = await startRestricted('w');
    const stock = await createStock({
      serverAddr: nacos.serverAddr,
      transport,
      ...RESTRICTED,
      appName: undefined,
      naming: { register: { serviceName: 'stock' } },
    });
    stock.app.enableShutdownHooks();
    const requests = collect(stock.parts.transport.requests$);
    await stock.listen();
    await eventually(() => requests.values.some(({ outcome }) => outcome === 'FORBIDDEN'));
    expect(stock.app.get(NacosStatus).summary()).toMatchObject({ state: 'up', registration: 'registered' });
    expect(stock.log.lines('warn')).toEqual([]);
  });
});

describe('a list that lacks the app’s own instance', () => {
  async function startWith(replies: ('lacks it' | 'has it' | 'fails')[], servicePollMs: number) {
    const server = await scriptedHttp({
      '/instance/list': ({ response }) => {
        const reply = replies.shift();
        return reply === 'fails' ? response.writeHead(400).end() : { hosts: reply === 'has it' ? [at(7001)] : [] };
      },
      '/instance/beat': () => ({ code: 10200 }),
      '/instance': () => 'ok',
    });
    const options = { ...server.options, ...registerAt('stock', 7001), intervals: { servicePollMs } };
    const { registration } = (await startApp(options)).parts;
    await registration.register();
    return registration;
  }

  it('blames no operator while the second look fails', async () => {
    const replies: Parameters<typeof startWith>[0] = ['lacks it', 'fails', 'has it'];
    const states = collect((await startWith(replies, 3_600_000)).state$);
    await eventually(() => replies.length === 0 || states.values.length > 1);
    expect(states.values.map(({ reason }) => reason)).toEqual([undefined]);
  });

  it('counts again after a second look that found the instance', async () => {
    const registration = await startWith(['lacks it', 'has it'], 3000);
    await eventually(() => expect(registration.state.reason).toContain('offline'));
  });
});

it('a persistent instance that is offline is removed from each cluster on Nacos 1.x, which keeps them apart', async () => {
  const server = await scriptedHttp({
    '/instance/list': () => ({ hosts: [] }),
    '/service/list': () => ({ count: 1, doms: ['db'] }),
    '/ns/service': () => ({ clusters: [{ name: 'east' }, { name: 'west' }] }),
    '/instance': () => 'ok',
  });
  await (await startApp(server.options)).naming.deregisterInstance('db', at(5432));
  expect(server.received('/instance').map(({ params }) => params.get('clusterName'))).toEqual(['east', 'west']);
});

it('an unhealthy instance stays so over gRPC, and is refused over HTTP, where a heartbeat would heal it', async () => {
  const nacos = await startNacos();
  const [grpc, http] = [
    await startApp({ serverAddr: nacos.serverAddr }),
    await startApp({ serverAddr: nacos.serverAddr, transport: 'http' }),
  ];
  await grpc.naming.registerInstance('stock', at(1, { healthy: false }));
  const refused = http.naming.registerInstance('stock', at(2, { healthy: false }));
  await expect(refused).rejects.toMatchObject({ code: 'NOT_SUPPORTED' });
  expect(nacos.instances('stock')).toMatchObject([{ port: 1, healthy: false }]);
});
