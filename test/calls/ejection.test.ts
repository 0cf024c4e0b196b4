import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { firstValueFrom as first } from 'rxjs';
import { type NamingOptions, NacosStatus } from '../../lib/index.js';
import { reservePort } from '../support/ports.js';
import { eventually } from '../support/wait.js';
import { type Handler, startBackend, startCaller } from './helpers.js';

const stall = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

const failingPaths: Handler = (request, response) => {
  if (request.url!.startsWith('/hangs')) return;
  if (request.url!.startsWith('/resets')) return request.socket.destroy();
  response.writeHead(request.url!.startsWith('/busy') ? 503 : 200).end();
};
const alwaysBusy: Handler = (_, response) => response.writeHead(503).end();

async function serviceOf(handlers: Handler[], naming: NamingOptions = {}) {
  const caller = await startCaller({ naming: { balancing: { strategy: 'round-robin' }, ...naming } });
  const backends = await Promise.all(handlers.map((handler) => startBackend(handler)));
  for (const { port } of backends) await caller.list(port);
  const send = (method: string, path: string, timeout?: number) =>
    first(caller.http.request({ method, url: `http://stock${path}`, timeout })).then(
      ({ status }) => status,
      (error) => error.status ?? error.code,
    );
  /** How many of 40 further calls each instance gets. */
  const spread = async () => {
    for (const { seen } of backends) seen.requests = 0;
    for (let count = 0; count < 40; count++) await send('POST', '/fine');
    return backends.map(({ seen }) => seen.requests);
  };
  const ejected = () =>
    caller.app
      .get(NacosStatus)
      .report()
      .calls.flatMap((service) => service.ejected);
  return { ...caller, backends, send, spread, ejected };
}

describe('a path that fails on every instance', () => {
  it.each([
    ['GET', '/busy'],
    ['POST', '/busy'],
    ['POST', '/busy/'],
    ['GET', '/resets'],
    ['POST', '/resets/'],
    ['GET', '/hangs/'],
  ])('ejects none (%s %s)', async (method, path) => {
    const { send, spread, ejected } = await serviceOf(Array(4).fill(failingPaths));
    await send('GET', '/fine');
    const timeout = path.includes('hangs') ? 40 : undefined;
    for (let id = 0; id < 16; id++) await send(method, path.endsWith('/') ? path + id : path, timeout);
    expect(ejected()).toEqual([]);
    expect(await spread()).toEqual([10, 10, 10, 10]);
  });

  it('brings back the instance that happened to meet it first', async () => {
    const strategy = (instances) => (key) => instances[Number(key)];
    const { http, ejected } = await serviceOf(Array(4).fill(failingPaths), { balancing: { strategy } });
    const post = () => first(http.post('http://stock/busy', {}, { nacos: { key: '0' } })).catch(() => undefined);
    for (let count = 0; count < 3; count++) await post();
    expect(ejected()).toHaveLength(1);
    await post();
    expect(ejected()).toEqual([]);
  });

  it('leaves the calls spread when it recovers', async () => {
    let status = 503;
    const { send, spread } = await serviceOf(Array(4).fill((_, response) => response.writeHead(status).end()));
    for (const name of 'abcdefghijklmnopqrst') await send('POST', `/users/${name}`);
    status = 200;
    expect(await spread()).toEqual([10, 10, 10, 10]);
  });
});

describe('instances that fail where others work', () => {
  it.each(['GET', 'POST'])('are ejected, and show in the status (%s)', async (method) => {
    const { send, spread, ejected, backends, app } = await serviceOf([
      alwaysBusy,
      alwaysBusy,
      failingPaths,
      failingPaths,
    ]);
    for (let count = 0; count < 40; count++) await send(method, '/fine');
    expect(await spread()).toEqual([0, 0, 20, 20]);
    expect(
      ejected()
        .map(({ address }) => address)
        .sort(),
    ).toEqual(
      backends
        .slice(0, 2)
        .map(({ port }) => `127.0.0.1:${port}`)
        .sort(),
    );
    expect(
      app
        .get(NacosStatus)
        .summary()
        .problems.map(({ kind }) => kind),
    ).toEqual(['calls', 'calls']);
  });

  it('are ejected for timeouts', async () => {
    const { send, ejected, backends } = await serviceOf([() => undefined, failingPaths]);
    await send('POST', '/fine', 300);
    await eventually(async () => {
      await Promise.all([1, 2, 3, 4, 5, 6].map(() => send('POST', '/fine', 300)));
      expect(ejected()).toMatchObject([{ address: `127.0.0.1:${backends[0].port}` }]);
    });
  });

  it('are never more than half, when it is for a status', async () => {
    const { send, ejected } = await serviceOf([alwaysBusy, alwaysBusy, alwaysBusy, failingPaths]);
    for (let count = 0; count < 60; count++) await send('POST', '/fine');
    expect(ejected()).toHaveLength(2);
  });

  it('may be all but one, when they refuse connections', async () => {
    const { send, ejected, list } = await serviceOf([failingPaths]);
    for (let count = 0; count < 3; count++) await list(await reservePort());
    await eventually(async () => {
      await send('POST', '/fine');
      expect(ejected()).toHaveLength(3);
    });
  });

  it("send calls to another cluster when the app's own is dead as a whole", async () => {
    const { send, list } = await serviceOf([failingPaths], { cluster: 'east' });
    for (let count = 0; count < 4; count++) await list(await reservePort(), { clusterName: 'east' });
    for (let count = 0; count < 10; count++) expect(await send('POST', '/fine')).toBe(200);
  });
});

it('for any run of calls, statuses eject only instances that fail, and at most half', async () => {
  const { naming, list, app } = await startCaller({ naming: { balancing: { ejectionMs: 600_000 } } });
  const call = fc.record({ key: fc.nat(4), retries: fc.nat(2), isBadRequest: fc.boolean() });
  let run = 0;
  const property = fc.asyncProperty(
    fc.subarray([1, 2, 3, 4, 5]),
    fc.array(call, { minLength: 40, maxLength: 80 }),
    async (bad, calls) => {
      const service = `stock-${run++}`;
      for (const port of [1, 2, 3, 4, 5]) await list(port, {}, service);
      const strategy = (instances) => (key) => instances[Number(key) % instances.length];
      const balancer = await naming.balancer(service, { strategy });
      for (const { key, retries, isBadRequest } of calls) {
        const attempt = ({ port }) => (isBadRequest || bad.includes(port) ? Promise.reject({ status: 503 }) : 'ok');
        // A request that fails everywhere is always tried on more than one instance here.
        const options = { key: String(key), retries: isBadRequest ? 2 : retries, idempotent: true };
        await balancer.call(attempt, options).catch(() => undefined);
        const { ejected } = app.get(NacosStatus).report().calls.at(-1)!;
        expect(ejected.length).toBeLessThanOrEqual(2);
        expect(bad).toEqual(expect.arrayContaining(ejected.map(({ address }) => Number(address.split(':')[1]))));
      }
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 12 });
});

describe("the caller's own stall", () => {
  it('ejects none, and fails no call whose reply has arrived', async () => {
    let isStalling = false;
    const held: (() => void)[] = [];
    const hold: Handler = (_, response) => {
      if (!isStalling) return response.end();
      if (held.push(() => response.end()) < 40) return;
      for (const answer of held) answer();
      setImmediate(() => stall(1600));
    };
    const { send, ejected } = await serviceOf(Array(4).fill(hold));
    await Promise.all(Array.from({ length: 40 }, () => send('GET', '/')));
    isStalling = true;
    expect(await Promise.all(Array.from({ length: 40 }, () => send('GET', '/', 1500)))).toEqual(Array(40).fill(200));
    expect(ejected()).toEqual([]);
  });

  it('does not count against the instance that was being called', async () => {
    const strategy = (instances) => () => instances[0];
    const { send, ejected } = await serviceOf(Array(2).fill(failingPaths), { balancing: { strategy } });
    await send('GET', '/fine');
    const calls = Promise.all([1, 2, 3, 4].map(() => send('GET', '/hangs', 50)));
    setImmediate(() => stall(200));
    expect(await calls).toEqual(Array(4).fill('ECONNABORTED'));
    expect(ejected()).toEqual([]);
  });
});

describe('the circuit breaker', () => {
  it('opens when most calls fail, lets one trial through, and closes when that works', async () => {
    let status = 500;
    const breaker = { calls: 4, openMs: 300 };
    const { send, backends, app, log } = await serviceOf([(_, response) => response.writeHead(status).end()], {
      calls: { breaker },
    });
    const state = () => app.get(NacosStatus).report().calls[0].breaker;
    for (let count = 0; count < 4; count++) expect(await send('GET', '/')).toBe(500);
    expect([state(), await send('GET', '/')]).toEqual(['open', 'CIRCUIT_OPEN']);

    await eventually(() => state() === 'half-open');
    expect(await Promise.all([send('GET', '/'), send('GET', '/')])).toEqual([500, 'CIRCUIT_OPEN']);
    expect(backends[0].seen.requests).toBe(5);
    status = 200;
    await eventually(async () => (await send('GET', '/')) === 200);
    expect(state()).toBe('closed');
    expect(app.get(NacosStatus).summary().state).toBe('up');
    expect(log.lines('warn')).toEqual([expect.stringContaining('4 of the last 4 calls failed')]);
  });

  it.each([
    ['is off by default', undefined, 500],
    ['takes a 404 for an answer', true, 404],
  ])('%s', async (_title, breaker, status) => {
    const { send } = await serviceOf([(_, response) => response.writeHead(status).end()], { calls: { breaker } });
    for (let count = 0; count < 25; count++) expect(await send('GET', '/')).toBe(status);
  });
});
