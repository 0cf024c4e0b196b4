import { describe, expect, it } from '@jest/globals';
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { Readable } from 'node:stream';
import { firstValueFrom as first } from 'rxjs';
import type { CustomStrategy, NamingOptions } from '../../lib/index.js';
import { cleanup } from '../support/cleanup.js';
import { portOf } from '../support/fault-proxy.js';
import { reservePort } from '../support/ports.js';
import { startBackend, startCaller } from './helpers.js';

const inOrder: CustomStrategy = (instances) => () =>
  instances.toSorted((a, b) => Number(a.metadata.rank) - Number(b.metadata.rank))[0];

/** A caller that tries the ports in this order. */
async function callerOf(ports: number[], naming: NamingOptions = {}) {
  const caller = await startCaller({ naming: { balancing: { strategy: inOrder, ejectAfterFailures: 0 }, ...naming } });
  for (const [rank, port] of ports.entries()) await caller.list(port, { metadata: { rank } });
  return caller;
}

const FAULTS = {
  'drops the connection': (request, _response) => request.socket.destroy(),
  'breaks off its answer': (request, response) =>
    response.writeHead(200, { 'Content-Length': 9 }).write('a', () => request.socket.destroy()),
  'answers 503': (_request, response) => response.writeHead(503).end(),
} satisfies Record<string, Parameters<typeof startBackend>[0]>;

describe('a failed call', () => {
  it('goes to another instance if it was never sent, POST or not', async () => {
    const good = await startBackend();
    const { http } = await callerOf([await reservePort(), await reservePort(), good.port]);
    expect((await first(http.post('http://stock/', { n: 1 }))).data.body).toBe('{"n":1}');
    for (const retries of [0, 1]) {
      await expect(first(http.get('http://stock/', { nacos: { retries } }))).rejects.toMatchObject({
        code: 'ECONNREFUSED',
      });
    }
    await expect(first(http.post('http://stock/', Readable.from(['used up'])))).rejects.toMatchObject({
      code: 'ECONNREFUSED',
    });
    expect(good.seen.requests).toBe(1);
  });

  it('counts as never sent when the connection does not open in time', async () => {
    const sockets: Socket[] = [];
    const mute = createServer((socket) => sockets.push(socket));
    cleanup(() => (sockets.forEach((socket) => socket.destroy()), mute.close()));
    await once(mute.listen(0, '127.0.0.1'), 'listening');
    const good = await startBackend();
    const { http, list } = await callerOf([portOf(mute), good.port], { calls: { connectTimeoutMs: 500 } });
    await list(portOf(mute), { metadata: { rank: 0, secure: true } });
    expect((await first(http.post('http://stock/'))).data.port).toBe(good.port);
    expect(sockets).toHaveLength(1);
  });

  it('is not a connection that opened while we were too busy to notice', async () => {
    const { port, seen } = await startBackend();
    const { http } = await callerOf([port], { calls: { connectTimeoutMs: 1, retries: 0 } });
    const stall = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
    const agent = (await http.getAxiosRef()).defaults.httpAgent;
    const open = agent.createConnection.bind(agent);
    agent.createConnection = (...args: unknown[]) =>
      open(...args).once('connectionAttempt', () => process.nextTick(stall));
    expect((await first(http.post('http://stock/'))).status).toBe(200);
    expect(seen.connections).toBe(1);
  });

  it.each(Object.entries(FAULTS))('is repeated only if that is safe, when the instance %s', async (_fault, handler) => {
    const [bad, good] = await Promise.all([startBackend(handler), startBackend()]);
    const { http } = await callerOf([bad.port, good.port]);
    for (const method of ['POST', 'PUT', 'PATCH', 'DELETE']) {
      await expect(first(http.request({ method, url: 'http://stock/' }))).rejects.toMatchObject({ isAxiosError: true });
    }
    await expect(first(http.get('http://stock/', { nacos: { idempotent: false } }))).rejects.toBeDefined();
    expect(good.seen.requests).toBe(0);
    expect((await first(http.get('http://stock/'))).data.port).toBe(good.port);
    expect((await first(http.put('http://stock/', 'x', { nacos: { idempotent: true } }))).data.body).toBe('x');
  });

  it.each([404, 500])(
    'is the answer when the status is %d, and does not count against the instance',
    async (status) => {
      const [bad, good] = await Promise.all([
        startBackend((_, response) => response.writeHead(status).end('{"why":1}')),
        startBackend(),
      ]);
      const { http } = await callerOf([bad.port, good.port], { balancing: { strategy: inOrder } });
      for (let count = 0; count < 5; count++) {
        await expect(first(http.get('http://stock/'))).rejects.toMatchObject({
          response: { status, data: { why: 1 } },
        });
      }
      expect(good.seen.requests).toBe(0);
    },
  );

  it('is not taken for unsent when it was a redirect that led nowhere', async () => {
    const Location = `http://127.0.0.1:${await reservePort()}/receipt`;
    const [redirecting, good] = await Promise.all([
      startBackend((_, response) => response.writeHead(303, { Location }).end()),
      startBackend(),
    ]);
    const { http } = await callerOf([redirecting.port, good.port]);
    await expect(first(http.post('http://stock/'))).rejects.toMatchObject({ code: 'ECONNREFUSED' });
    expect(good.seen.requests).toBe(0);
  });

  it('gets a new connection to the only instance', async () => {
    const only = await startBackend((request, response) =>
      only.seen.requests === 1 ? request.socket.destroy() : response.end('ok'),
    );
    const { http } = await callerOf([only.port]);
    expect((await first(http.get('http://stock/'))).data).toBe('ok');
  });

  it('is repeated within a budget when the whole service fails', async () => {
    const backends = await Promise.all([1, 2, 3].map(() => startBackend(FAULTS['answers 503'])));
    const { http } = await callerOf(backends.map(({ port }) => port));
    for (let count = 0; count < 60; count++) await first(http.get('http://stock/')).catch(() => undefined);
    const repeats = backends.reduce((sum, { seen }) => sum + seen.requests, 0) - 60;
    expect(repeats).toBeGreaterThanOrEqual(60);
    expect(repeats).toBeLessThanOrEqual(50 + 60 / 5);
  });

  it('stops going to an instance that is listed but dead', async () => {
    const good = await startBackend();
    const { http } = await callerOf([await reservePort(), good.port], {
      balancing: { strategy: inOrder },
      calls: { retries: 0 },
    });
    const outcomes = [];
    for (let count = 0; count < 5; count++) {
      outcomes.push(
        await first(http.post('http://stock/')).then(
          ({ status }) => status,
          ({ code }) => code,
        ),
      );
    }
    expect(outcomes).toEqual(['ECONNREFUSED', 'ECONNREFUSED', 'ECONNREFUSED', 200, 200]);
  });
});

describe('a kept connection', () => {
  it('is not used for a POST after the server has closed it, even if we were too busy to notice', async () => {
    const { server, port, seen } = await startBackend();
    const { http } = await callerOf([port], { calls: { retries: 0 } });
    for (let count = 0; count < 10; count++) {
      await first(http.post('http://stock/'));
      await new Promise(setImmediate);
      server.closeIdleConnections();
    }
    expect(seen).toEqual({ requests: 10, connections: 10 });
  });

  it('is closed by us when it has been idle', async () => {
    const { server, port } = await startBackend();
    server.keepAliveTimeout = 0;
    const { http } = await callerOf([port], { calls: { idleSocketMs: 100 } });
    const ended = once(server, 'connection').then(([socket]) => once(socket, 'end'));
    await first(http.get('http://stock/'));
    await expect(ended).resolves.toEqual([]);
  });

  it('does not cut short a call that lasts longer than that', async () => {
    const { port } = await startBackend((_, response) => setTimeout(() => response.end('late'), 150));
    const { http } = await callerOf([port], { calls: { idleSocketMs: 30, retries: 0 } });
    for (const config of [{}, { timeout: 0 }, { maxRedirects: 0 }]) {
      expect((await first(http.get('http://stock/', config))).data).toBe('late');
    }
  });
});
