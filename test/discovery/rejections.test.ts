import { describe, expect, it } from '@jest/globals';
import { NacosHealthIndicator, NacosStatus, NamingService } from '../../lib/index.js';
import { afterRequests, at, portsOf, watchPorts } from '../faults/scene.js';
import { createStock } from '../registration/helpers.js';
import { RESTRICTED, setAccess, startRestricted } from '../support/access.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { collect, eventually } from '../support/wait.js';

const PATIENT = { ...RESTRICTED, requestTimeoutMs: 30_000 };
const QUICK_BEATS = { 'preserved.heart.beat.interval': '40' };

describe.each(TRANSPORTS)('over %s', (transport) => {
  it('each service that the account may not read costs one request and one error, and leaves nothing behind', async () => {
    const nacos = await startRestricted('w');
    const { app, naming, parts } = await startApp({ serverAddr: nacos.serverAddr, transport, ...PATIENT });
    const requests = collect(parts.transport.requests$);
    const names = Array.from({ length: 100 }, (_, index) => `secret-${index}`);
    const ask = (name: string, index: number) =>
      index % 2 === 0 ? naming.balancer(name) : naming.selectOneHealthyInstance(name);
    const codes = await Promise.all(names.map((name, index) => ask(name, index).catch((error) => error.code)));
    expect(new Set(codes)).toEqual(new Set(['FORBIDDEN']));

    await parts.directory.resync();
    await eventually(() => expect(parts.directory['subscriptions']['reconciler']['tasks'].size).toBe(0));
    expect(requests.values).toHaveLength(100);
    expect(app.get(NacosStatus).summary()).toMatchObject({ state: 'up', subscribedServices: 0 });
  });

  it("the app's deregistration can be repeated after it was rejected", async () => {
    const nacos = await startRestricted('rw');
    const stock = await createStock({
      serverAddr: nacos.serverAddr,
      transport,
      ...PATIENT,
      naming: { register: { auto: false }, drainMs: 0 },
    });
    await stock.listen();
    await stock.registration.register();
    setAccess(nacos, 'r');
    await expect(stock.registration.deregister()).rejects.toMatchObject({ code: 'FORBIDDEN' });
    setAccess(nacos, 'rw');
    expect(await stock.registration.deregister()).toBe('confirmed');
    expect(nacos.instances('stock')).toEqual([]);
  });

  it('a watch that is rejected shows in the status, and starts when the permission comes', async () => {
    const nacos = await startRestricted('w');
    const { app, naming, log } = await startApp({ serverAddr: nacos.serverAddr, transport, ...PATIENT });
    await naming.registerInstance('stock', at(8001));
    const stock = watchPorts(naming.watch('stock'));
    const status = app.get(NacosStatus);
    await eventually(() => expect(log.lines('warn')).toEqual([expect.stringContaining('Cannot follow')]));
    expect(status.summary().problems).toMatchObject([{ kind: 'stale-instances' }]);
    setAccess(nacos, 'rw');
    await stock.reaches([8001]);
    await eventually(() => expect(status.summary().state).toBe('up'));
  });

  it('a rejected registration leaves nothing to retry', async () => {
    const nacos = await startRestricted('r');
    const { app, naming, parts } = await startApp({ serverAddr: nacos.serverAddr, transport, ...PATIENT });
    const requests = collect(parts.transport.requests$);
    for (const ephemeral of [true, false]) {
      await expect(naming.registerInstance('stock', at(1, { ephemeral }))).rejects.toMatchObject({ code: 'FORBIDDEN' });
    }
    expect(app.get(NacosStatus).report()).toMatchObject({ state: 'up', instances: [] });
    expect(requests.values.map(({ operation }) => operation)).toEqual(['naming.register', 'naming.register']);
  });

  it('every view shows a registration and a list that Nacos rejects later, until it takes them again', async () => {
    const nacos = await startRestricted('rw');
    const proxy = await FaultProxy.start(nacos);
    const naming = { register: { metadata: QUICK_BEATS } };
    const stock = await createStock({ serverAddr: proxy.serverAddr, transport, ...PATIENT, naming });
    await stock.listen();
    await stock.reaches('registered');
    const lookups = stock.app.get(NamingService);
    await watchPorts(lookups.watch('billing')).reaches([]);

    setAccess(nacos, '');
    if (transport === 'grpc') proxy.cut('grpc');
    await stock.reaches('failed');
    const status = stock.app.get(NacosStatus);
    await eventually(() =>
      expect(status.report()).toMatchObject({
        state: 'degraded',
        registration: 'failed',
        instances: [{ state: 'pending', failure: expect.stringContaining('permission') }],
        subscriptions: [{ stale: true, failure: expect.stringContaining('permission') }],
      }),
    );
    expect(await lookups.getServiceInfo('billing')).toMatchObject({ stale: true });
    for (const kind of ['registration', 'stale-instances'] as const) {
      expect(stock.app.get(NacosHealthIndicator).isHealthy('nacos', { failOn: [kind] }).nacos.status).toBe('down');
    }
    expect(stock.log.lines('error')).toEqual([expect.stringContaining('NOT registered')]);

    setAccess(nacos, 'rw');
    await stock.reaches('registered');
    await eventually(() =>
      expect(status.report()).toMatchObject({
        state: 'up',
        instances: [{ state: 'confirmed' }],
        subscriptions: [{ stale: false }],
      }),
    );
    expect(nacos.instances('stock')).toHaveLength(1);
  });

  it('one instance that the server rejects holds up no other of its service', async () => {
    const nacos = await startNacos();
    const { naming } = await startApp({ serverAddr: nacos.serverAddr, transport });
    const tooLong = { metadata: { note: 'x'.repeat(2000) } };
    await naming.registerInstance('stock', at(1));
    await naming.registerInstance('stock', at(9));
    const results = await Promise.all(
      [
        naming.registerInstance('stock', at(1, tooLong)),
        ...[2, 3, 4, 5].map((port) => naming.registerInstance('stock', at(port, port === 4 ? tooLong : {}))),
        naming.deregisterInstance('stock', at(9)),
      ].map((write) => write.catch((error) => error.code)),
    );
    expect(results).toEqual([
      'INVALID_ARGUMENT',
      'confirmed',
      'confirmed',
      'INVALID_ARGUMENT',
      'confirmed',
      'confirmed',
    ]);
    expect(portsOf(nacos.instances('stock'))).toEqual([1, 2, 3, 5]);
  });

  it('nor does one that was accepted as pending during an outage', async () => {
    const nacos = await startNacos();
    const proxy = await FaultProxy.start(nacos);
    await proxy.refuse();
    const started = await startApp({ serverAddr: proxy.serverAddr, transport, requestTimeoutMs: 1000 });
    const instances = [at(1, { metadata: { note: 'x'.repeat(2000) } }), at(2)];
    const results = await Promise.all(instances.map((each) => started.naming.registerInstance('stock', each)));
    expect(results).toEqual(['pending', 'pending']);
    await proxy.restore();
    await afterRequests(started);
    await eventually(() =>
      expect(started.app.get(NacosStatus).report()).toMatchObject({
        state: 'degraded',
        instances: [{ state: 'pending', failure: expect.stringContaining('400') }, { state: 'confirmed' }],
      }),
    );
    expect(portsOf(nacos.instances('stock'))).toEqual([2]);
  });
});
