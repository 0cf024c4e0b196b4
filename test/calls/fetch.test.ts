import { describe, expect, it } from '@jest/globals';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { reservePort } from '../support/ports.js';
import { eventually } from '../support/wait.js';
import { callerWith, startBackend, startCaller, trickling } from './helpers.js';

describe("NacosHttpService's fetch", () => {
  it('takes what fetch takes, and gives a Response', async () => {
    const { http, list, port } = await callerWith();
    await list(port, { group: 'SHOP' }, 'Stock');
    const { fetch } = http;
    const json = async (...args: Parameters<typeof fetch>) => (await fetch(...args)).json() as Promise<any>;

    const response = await fetch('lb://SHOP@@Stock/a b?x=é');
    expect(response).toBeInstanceOf(Response);
    expect([response.status, response.url, response.redirected]).toEqual([200, 'lb://SHOP@@Stock/a b?x=é', false]);
    expect(await response.clone().json()).toEqual(await response.json());
    expect(await json(new URL('http://stock/a b?x=é'))).toMatchObject({ url: '/a%20b?x=%C3%A9' });
    expect(
      await json(new Request('http://stock/', { method: 'PUT', body: '早', headers: { 'X-A': '1' } })),
    ).toMatchObject({
      method: 'PUT',
      body: '早',
      headers: { 'x-a': '1', 'content-length': '3' },
    });
    const form = new FormData();
    form.set('file', new Blob(['hello']), 'a.txt');
    expect((await json('http://stock/', { method: 'POST', body: form })).body).toContain('hello');
    expect((await fetch('http://stock/', { method: 'HEAD' })).body).toBeNull();
    await expect(fetch('http://stock/', { nacos: { metdata: {} } as never })).rejects.toThrow('metdata is unknown');
    await expect(fetch('http://nobody/')).rejects.toMatchObject({ code: 'NO_INSTANCE' });
  });

  it('retries as any call does, also with the body of a Request', async () => {
    const { http, list } = await startCaller({
      naming: { balancing: { ejectAfterFailures: 0, strategy: 'round-robin' } },
    });
    const [good, busy] = await Promise.all([
      startBackend(),
      startBackend((_, response) => response.writeHead(503).end()),
    ]);
    for (const port of [good.port, busy.port, await reservePort()]) await list(port);
    for (let count = 0; count < 6; count++) {
      const request = new Request('http://stock/', { method: 'PUT', body: 'again' });
      expect(await (await http.fetch(request, { nacos: { idempotent: true } })).json()).toMatchObject({
        body: 'again',
      });
    }
    await list(await reservePort(), {}, 'dead');
    await expect(http.fetch('http://dead/')).rejects.toMatchObject({
      name: 'TypeError',
      cause: { code: 'ECONNREFUSED' },
    });
  });

  it('streams in both directions at once', async () => {
    const { http } = await callerWith((request, response) => request.pipe(response));
    const { readable, writable } = new TransformStream();
    const writer = writable.getWriter();
    void writer.write(Buffer.from('a'));
    const reader = (await http.fetch('http://stock/', { method: 'POST', body: readable })).body!.getReader();
    expect(Buffer.from((await reader.read()).value).toString()).toBe('a');
    await writer.write(Buffer.from('b'));
    expect(Buffer.from((await reader.read()).value).toString()).toBe('b');
    await writer.close();
    expect((await reader.read()).done).toBe(true);
  });

  it('reads little ahead of a slow reader, and ends the request when the body is cancelled', async () => {
    const source = Readable.from(Array(300).fill(Buffer.alloc(1024 * 1024)), { objectMode: false });
    const { http, server } = await callerWith((_, response) => source.pipe(response));
    const served = once(server, 'request');
    const { body } = await http.fetch('http://stock/');
    const [{ socket }, response] = await served;
    let before = -1;
    await eventually(() => before === (before = socket.bytesWritten));
    expect(socket.bytesWritten).toBeLessThan(50 * 1024 * 1024);
    await Promise.all([once(response, 'close'), body!.cancel()]);
  });

  it('follows redirects as it is told, and decompresses', async () => {
    const { http } = await callerWith((request, response) =>
      request.url === '/old'
        ? response.writeHead(302, { Location: '/new' }).end()
        : response.writeHead(200, { 'Content-Encoding': 'gzip', 'Set-Cookie': ['a=1', 'b=2'] }).end(gzipSync('plain')),
    );
    const response = await http.fetch('http://stock/old');
    expect([await response.text(), response.redirected, response.headers.getSetCookie()]).toEqual([
      'plain',
      true,
      ['a=1', 'b=2'],
    ]);
    expect((await http.fetch('http://stock/old', { redirect: 'manual' })).headers.get('location')).toBe('/new');
    await expect(http.fetch('http://stock/old', { redirect: 'error' })).rejects.toThrow('fetch failed');
  });

  it('holds a whole body to the deadline, and a stream only to its signal', async () => {
    const { http, naming, server } = await callerWith(trickling(Infinity));
    // The first lookup would use up a part of the deadline.
    await naming.balancer('stock');
    const nacos = { timeoutMs: 1500 };
    const controller = new AbortController();
    const closed = once(server, 'request').then(([, response]) => once(response, 'close'));
    const stream = (await http.fetch('http://stock/', { nacos, signal: controller.signal })).body!.getReader();
    await expect((await http.fetch('http://stock/', { nacos })).text()).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
    expect((await stream.read()).done).toBe(false);
    controller.abort(new Error('enough'));
    await closed;
    await expect(stream.closed).rejects.toThrow('enough');
  });
});

describe('balancer.call', () => {
  it('gives any client the retries of a call by name', async () => {
    const { naming, list } = await startCaller({ naming: { balancing: { strategy: 'round-robin' } } });
    const [good, busy] = await Promise.all([
      startBackend(),
      startBackend((_, response) => response.writeHead(503).end()),
    ]);
    for (const port of [good.port, busy.port, await reservePort()]) await list(port);
    const stock = await naming.balancer('stock');
    const get = ({ ip, port }, signal) => fetch(`http://${ip}:${port}/`, { signal });

    const statuses = new Set();
    for (let count = 0; count < 3; count++) statuses.add((await stock.call(get)).status);
    expect(statuses).toEqual(new Set([200, 503]));
    for (let count = 0; count < 6; count++) expect((await stock.call(get, { idempotent: true })).status).toBe(200);
  });

  it('judges errors by classify, then by their status, and else takes them for a failed instance', async () => {
    const { naming, list } = await startCaller({ naming: { balancing: { ejectAfterFailures: 0 } } });
    for (const port of [1, 2, 3, 4]) await list(port);
    const stock = await naming.balancer('stock');
    const triesOf = async (error: object, options: object) => {
      const ports = new Set();
      await expect(stock.call(({ port }) => (ports.add(port), Promise.reject(error)), options)).rejects.toBe(error);
      return ports.size;
    };
    expect(await triesOf(new Error('boom'), {})).toBe(1);
    expect(await triesOf(new Error('boom'), { idempotent: true })).toBe(3);
    expect(await triesOf({ status: 404 }, { idempotent: true })).toBe(1);
    expect(await triesOf(new Error('boom'), { classify: () => 'unsent', retries: 3 })).toBe(4);
    expect(await triesOf(new Error('boom'), { classify: () => 'rejected', idempotent: true })).toBe(1);
    await expect(stock.call(() => 1, { timeout: 1 } as never)).rejects.toThrow('timeout is unknown');
  });

  it('ends at the deadline or the signal, even if the attempt does not', async () => {
    const { naming, list } = await startCaller();
    await list(1);
    const stock = await naming.balancer('stock');
    const signals: AbortSignal[] = [];
    const never = (_, signal) => new Promise(() => signals.push(signal));
    await expect(stock.call(never, { timeoutMs: 50, idempotent: true })).rejects.toMatchObject({
      code: 'CALL_TIMEOUT',
      service: 'stock',
    });
    const controller = new AbortController();
    const call = stock.call(never, { signal: controller.signal, idempotent: true });
    controller.abort('enough');
    await expect(call).rejects.toBe('enough');
    await expect(stock.call(never, { signal: controller.signal })).rejects.toBe('enough');
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  });
});
