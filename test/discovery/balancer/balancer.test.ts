import { describe, expect, it } from '@jest/globals';
import { firstValueFrom, filter } from 'rxjs';
import { type Balancer, type CustomStrategy, NacosStatus } from '../../../lib/index.js';
import { partsOf, startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { deadAddress } from '../../support/fault-proxy.js';
import { eventually } from '../../support/wait.js';
import { startCaller } from '../../calls/helpers.js';
import { tally } from './tally.js';

const MAX_IDLE_SELECTIONS = 500;
const portsOf = (balancer: Balancer) => [...tally(300, () => balancer.pick().port).keys()].sort((a, b) => a - b);

function fail(balancer: Balancer, port: number, times = 3) {
  for (let count = 0; count < times; count++) balancer.track({ ip: '127.0.0.1', port } as never)('failed');
}

describe('a balancer', () => {
  it.each(TRANSPORTS)('splits by weight, and obeys a push with its next pick (%s)', async (transport) => {
    const { naming, nacos, list } = await startCaller({ transport });
    await list(1, { weight: 1 });
    await list(2, { weight: 3 });
    await list(3, { weight: 0 });
    await list(4, { enabled: false });
    const balancer = await naming.balancer('stock');
    const counts = tally(40_000, () => balancer.pick().port);
    expect(counts.size).toBe(2);
    expect(counts.get(2)! / 40_000).toBeCloseTo(0.75, 1);

    const pickedOnPush: number[][] = [];
    naming.watch('stock').subscribe(() => pickedOnPush.push(portsOf(balancer)));
    await nacos.updateInstance('stock', { ip: '127.0.0.1', port: 2, enabled: false });
    await eventually(() => expect(pickedOnPush).toEqual([[1, 2], [1]]));
  });

  it('keeps to its labels, prefers its own cluster, and never falls back to another version', async () => {
    const { naming, list, unlist } = await startCaller({ naming: { cluster: 'east' } });
    await list(1, { clusterName: 'east', metadata: { version: 'v1' } });
    await list(2, { clusterName: 'east', metadata: { version: 'v2' } });
    await list(3, { clusterName: 'west', metadata: { version: 'v2' } });
    const v2 = await naming.balancer('stock', { metadata: { version: 'v2' } });
    expect(portsOf(v2)).toEqual([2]);
    expect(portsOf(await naming.balancer('stock', { clusters: ['west'] }))).toEqual([3]);
    await unlist(2);
    await eventually(() => expect(portsOf(v2)).toEqual([3]));

    const v3 = await naming.balancer('stock', { metadata: { version: 'v3' } });
    const message = 'none of its 2 healthy instances has the metadata "version=v3"';
    expect(() => v3.pick()).toThrow(message);
    await expect(naming.selectOneHealthyInstance('stock', { metadata: { version: 'v3' } })).rejects.toThrow(message);
    expect((await naming.selectOneHealthyInstance('stock')).port).toBe(1);
    await expect(naming.balancer('stock', { cluster: 'west' } as never)).rejects.toThrow('cluster is unknown');
  });

  it('can be made before the service exists', async () => {
    const { naming, list } = await startCaller();
    const balancer = await naming.balancer('stock');
    expect(() => balancer.pick()).toThrow(expect.objectContaining({ code: 'NO_INSTANCE' }));
    await list(1);
    await eventually(() => expect(portsOf(balancer)).toEqual([1]));
  });

  it('is refused when Nacos is down and nothing is saved', async () => {
    const { naming, app } = await startApp({ serverAddr: await deadAddress(), requestTimeoutMs: 200 });
    await expect(naming.balancer('stock')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(partsOf(app).directory.subscribed()).toEqual([]);
  });

  it("builds a user's strategy once for each list, and hands it the key", async () => {
    const built: number[] = [];
    const strategy: CustomStrategy = (instances) => (
      built.push(instances.length),
      (key) => instances[Number(key) % instances.length]
    );
    const { naming, list } = await startCaller({ naming: { balancing: { strategy } } });
    await list(1);
    await list(2);
    const balancer = await naming.balancer('stock');
    expect(['0', '1', '1'].map((key) => balancer.pick(key).port)).toEqual([1, 2, 2]);
    await list(3);
    await firstValueFrom(naming.watch('stock').pipe(filter(({ length }) => length === 3)));
    expect(balancer.pick('2').port).toBe(3);
    expect(built).toEqual([2, 3]);
    expect(balancer.pickAnother([balancer.pick('0')], '0')?.port).toBe(2);
  });

  it('counts calls in flight across pushes and across balancers', async () => {
    const { naming, list } = await startCaller();
    await list(1);
    const plain = await naming.balancer('stock');
    const end = plain.track(plain.pick());
    await list(2);
    const least = await naming.balancer('stock', { strategy: 'least-in-flight' });
    await eventually(() => expect(portsOf(least)).toEqual([2]));
    end('ok');
    end('ok');
    expect(portsOf(least)).toEqual([1, 2]);
  });
});

describe('an instance that keeps failing', () => {
  async function twoInstances(ejectionMs = 600_000) {
    const caller = await startCaller({ naming: { cluster: 'east', balancing: { ejectionMs } } });
    await caller.list(1, { clusterName: 'east' });
    await caller.list(2, { clusterName: 'west' });
    return { ...caller, balancer: await caller.naming.balancer('stock') };
  }

  it('is left out for a while, even for another cluster, and at its first failure after that', async () => {
    const { balancer, log, app } = await twoInstances(50);
    fail(balancer, 1, 2);
    balancer.track(balancer.pick())('ok');
    fail(balancer, 1, 2);
    expect(portsOf(balancer)).toEqual([1]);
    fail(balancer, 1, 1);
    expect(portsOf(balancer)).toEqual([2]);
    await eventually(() => expect(portsOf(balancer)).toEqual([1]));
    fail(balancer, 1, 1);
    expect(portsOf(balancer)).toEqual([2]);
    const [{ reason }] = app.get(NacosStatus).summary().problems;
    expect(log.lines('warn')).toEqual([
      expect.stringContaining('3 calls in a row to DEFAULT_GROUP@@stock at 127.0.0.1:1 failed'),
    ]);
    expect(reason).toContain('none for 0.1 s');
  });

  it('is used when all fail, and is back with its first success', async () => {
    const { balancer } = await twoInstances();
    const begunBefore = balancer.track(balancer.pick());
    fail(balancer, 1);
    begunBefore('ok');
    expect(portsOf(balancer)).toEqual([2]);
    fail(balancer, 2);
    expect(portsOf(balancer)).toEqual([1]);
    balancer.track(balancer.pickAnother([balancer.pick()])!)('ok');
    expect(portsOf(balancer)).toEqual([2]);
  });

  it('starts afresh when it registers anew', async () => {
    const { balancer, list, unlist, naming } = await twoInstances();
    fail(balancer, 1);
    await unlist(1);
    await firstValueFrom(naming.watch('stock').pipe(filter(({ length }) => length === 1)));
    await list(1, { clusterName: 'east' });
    await eventually(() => expect(portsOf(balancer)).toEqual([1]));
  });
});

describe('the state of balancers', () => {
  it('is shared by equal ones, and let go some time after the last closes', async () => {
    const { naming, nacos, list, app } = await startCaller();
    for (const port of [1, 2, 3]) await list(port);
    const [kept, ...others] = await Promise.all(
      [1, 2, 3].map(() => naming.balancer('stock', { strategy: 'round-robin' })),
    );
    expect(new Set([kept, ...others].map((balancer) => balancer.pick().port)).size).toBe(3);
    const sweepTwice = () => [1, 2].forEach(() => partsOf(app).balancers.sweep());

    for (const balancer of [...others, ...others]) balancer.close();
    sweepTwice();
    expect(() => others[0].pick()).toThrow('closed');
    expect(portsOf(kept)).toEqual([1, 2, 3]);
    kept.close();
    expect(nacos.subscriberCount('stock')).toBe(1);
    sweepTwice();
    await eventually(() => nacos.subscriberCount('stock') === 0);
  });

  it('is swept by the polling job', async () => {
    const { naming, nacos } = await startCaller({ intervals: { pollMs: 30 } });
    (await naming.balancer('stock')).close();
    await eventually(() => expect(nacos.subscriberCount('stock')).toBe(0));
  });

  it('stays bounded however many names are called', async () => {
    const { http, app } = await startCaller({
      cacheDir: false,
      requestTimeoutMs: 30_000,
      naming: { calls: { timeoutMs: 0 } },
    });
    const call = (index: number) => firstValueFrom(http.get(`http://junk-${index}/`)).catch((error) => error.code);
    const codes = await Promise.all(Array.from({ length: MAX_IDLE_SELECTIONS + 50 }, (_, index) => call(index)));
    expect(new Set(codes)).toEqual(new Set(['NO_INSTANCE']));
    const directory = partsOf(app).directory;
    expect(directory.subscribed()).toHaveLength(MAX_IDLE_SELECTIONS);
    expect(directory['holder'].ids()).toHaveLength(MAX_IDLE_SELECTIONS);
  });

  it('ends with the app', async () => {
    const { naming, app } = await startApp({ serverAddr: (await startNacos()).serverAddr });
    const balancer = await naming.balancer('stock');
    await app.close();
    expect(() => balancer.pick()).toThrow(expect.objectContaining({ code: 'CLOSED' }));
  });
});
