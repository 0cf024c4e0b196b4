import { describe, expect, it } from '@jest/globals';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { json, text } from 'node:stream/consumers';
import { WebSocket, WebSocketServer } from 'ws';
import type { ProxyRouter } from '../../../lib/index.js';
import { PLATFORMS } from '../../registration/helpers.js';
import { cleanup } from '../../support/cleanup.js';
import { portOf } from '../../support/fault-proxy.js';
import { eventually } from '../../support/wait.js';
import { startBackend } from '../helpers.js';
import { startGateway } from './helpers.js';

/** A service that answers with these bytes, and keeps those that it gets. */
async function startRawService(reply: string) {
  const seen = { received: '' };
  const server = createServer((socket) => {
    socket.on('error', () => undefined).on('data', (chunk) => (seen.received += chunk.toString('latin1')));
    socket.once('data', () => socket.write(reply, 'latin1'));
    cleanup(() => socket.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanup(() => server.close());
  return Object.assign(seen, { port: portOf(server) });
}

const belowStock: ProxyRouter = (path) => ({ service: 'stock', path: path.slice('/stock'.length) });

describe.each(PLATFORMS)('a gateway on %s', (platform) => {
  it('brings back no header that the router or the client has removed, and takes no lane from it', async () => {
    const [base, canary] = [await startBackend(), await startBackend()];
    const stock = [
      { ip: '127.0.0.1', port: base.port },
      { ip: '127.0.0.1', port: canary.port, metadata: { lane: 'canary' } },
    ];
    const { send } = await startGateway(base.port, {
      platform,
      naming: {
        services: { stock },
        lanes: { header: 'x-lane', metadata: 'lane' },
        calls: { propagate: ['authorization', 'x-hop', 'forwarded'] },
      },
      router: (path) => ({
        service: 'stock',
        headers: path === '/' ? { 'X-Lane': undefined, authorization: undefined } : {},
      }),
    });
    const headers = { 'x-lane': 'canary', authorization: 'a', connection: 'x-hop', 'x-hop': '1', forwarded: 'for=a' };

    expect(await json(await send('/inner', { headers }))).toMatchObject({ port: canary.port });
    const seen: any = await json(await send('/', { headers }));
    expect(seen.port).toBe(base.port);
    expect(Object.keys(seen.headers).filter((name) => name in headers)).toEqual(['connection']);
  });

  describe.each([
    ['UTF-8', Buffer.from('报表').toString('latin1')],
    ['GBK', '\xb1\xa8\xb1\xed'],
  ])('with a file name in %s', (_, name) => {
    const disposition = `attachment; filename="${name}.xls"`;

    it.each([
      'Content-Length: 2\r\nHEADER\r\n\r\nok',
      'Transfer-Encoding: chunked\r\nHEADER\r\n\r\n2\r\nok\r\n0\r\n\r\n',
    ])('passes its bytes both ways: %j', async (form) => {
      const rest = form.replace('HEADER', `Content-Disposition: ${disposition}`);
      const service = await startRawService(`HTTP/1.1 200 OK\r\n${rest}`);
      const { write } = await startGateway(service.port, { platform });
      const client = write(`POST / HTTP/1.1\r\nHost: a\r\n${rest}`);

      await eventually(() => expect(client.received).toContain(disposition));
      expect(service.received).toContain(disposition);
    });
  });

  it("keeps the cookies and the Vary of the app's middleware beside the service's", async () => {
    const own = { 'set-cookie': ['b=2', 'c=3'], vary: 'Accept', 'cache-control': 'no-store' };
    const { port } = await startBackend((_, response) => response.writeHead(200, own).end());
    const middleware = (_: unknown, response: any, next: () => void) => {
      response.setHeader('Set-Cookie', 'a=1').setHeader('Vary', 'Origin').setHeader('Cache-Control', 'private');
      next();
    };
    const { send } = await startGateway(port, { platform, before: (app) => app.use(middleware) });

    expect((await send('/')).headers).toMatchObject({
      ...own,
      'set-cookie': ['a=1', 'b=2', 'c=3'],
      vary: 'Origin, Accept',
    });
  });

  it.each([
    ['/stock/items', 'http://INSTANCE/items/7?a=1', 'http://shop.example/stock/items/7?a=1'],
    ['/stock/', 'HTTP://INSTANCE', 'http://shop.example/stock'],
    ['/stock', '//INSTANCE/login', 'http://shop.example/stock/login'],
    ['/stock/a/b', 'http://stock/c', 'http://shop.example/stock/c'],
    ['/stock/a', 'https://login.example/a', 'https://login.example/a'],
    ['/stock/a', 'http://INSTANCE0/a', 'http://INSTANCE0/a'],
    ['/stock/a', '/elsewhere', '/elsewhere'],
  ])('answers %s, which the service sends to %s, with %s', async (path, given, expected) => {
    const fill = (url: string) => url.replace('INSTANCE', `127.0.0.1:${port}`);
    const { port } = await startBackend((_, response) =>
      response.writeHead(201, { location: fill(given), 'content-location': fill(given) }).end(),
    );
    const { send } = await startGateway(port, { platform, router: belowStock });

    const { headers } = await send(path, { headers: { host: 'shop.example' } });
    expect([headers.location, headers['content-location']]).toEqual([fill(expected), fill(expected)]);
  });

  it("forwards the request's own path when it is applied to routes", async () => {
    const { port } = await startBackend();
    const { send } = await startGateway(port, { platform, routes: '*path' });

    expect(await json(await send('/a/b?c=1'))).toMatchObject({ url: '/a/b?c=1' });
  });

  it('passes trailers both ways, but none that the router has set as a header', async () => {
    const { port } = await startBackend(async (incoming, response) => {
      await text(incoming);
      response.writeHead(200, { trailer: 'x-seen' }).write([incoming.headers.te, incoming.headers.trailer].join(' '));
      response.addTrailers({ 'x-seen': JSON.stringify(incoming.trailers) });
      response.end();
    });
    const router = () => ({ service: 'stock', headers: { 'x-user': undefined } });
    const { open } = await startGateway(port, { platform, router });
    const sent = open('/', { method: 'POST', headers: { te: 'trailers', trailer: 'x-sum' } });
    sent.write('a');
    sent.addTrailers({ 'x-sum': '1', 'x-user': 'root' });
    const reply = await sent.end().reply;

    expect(await text(reply)).toBe('trailers x-sum');
    expect([reply.headers.trailer, reply.trailers]).toEqual(['x-seen', { 'x-seen': '{"x-sum":"1"}' }]);
  });

  it('takes a whole URL and an asterisk as targets, counts hops, and adds itself to Via', async () => {
    const { port } = await startBackend();
    const { send } = await startGateway(port, { platform });
    const options = (hops: string) => send('*', { method: 'OPTIONS', headers: { 'max-forwards': hops } });

    expect(await json(await send('http://shop.example/e?f', { headers: { via: '1.0 edge' } }))).toMatchObject({
      url: '/e?f',
      headers: { 'x-forwarded-host': 'shop.example', via: '1.0 edge, 1.1 gateway' },
    });
    expect(await json(await options('2'))).toMatchObject({ url: '*', headers: { 'max-forwards': '1' } });
    expect((await options('0')).statusCode).toBe(404);
    const coded = await send('/', { method: 'POST', headers: { 'transfer-encoding': 'gzip, chunked' } }, 'a');
    expect(coded.statusCode).toBe(501);
  });

  it('announces no body with an upgrade', async () => {
    const { write } = await startGateway((await startBackend()).port, { platform });
    const client = write(
      'POST / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nContent-Length: 2\r\n\r\nab',
    );

    await eventually(() => expect(client.received).toContain('"body":""'));
  });

  it('lets the router change the status and the headers of a reply, but not its length', async () => {
    const { port, server } = await startBackend((_, response) => response.setHeader('server', 'stock').end('body'));
    new WebSocketServer({ server });
    const router: ProxyRouter = (path) => ({
      service: 'stock',
      async onResponse(reply) {
        if (path === '/throw') throw new Error('No.');
        if (path === '/give') return { status: 204 };
        if (path === '/change') reply.status = 202;
        Object.assign(reply.headers, { server: undefined, 'x-powered-by': undefined, 'x-a': '1', 'content-length': 1 });
      },
    });
    const gateway = await startGateway(port, { platform, router });

    const changed = await gateway.send('/change');
    expect([changed.statusCode, changed.statusMessage, await text(changed)]).toEqual([202, 'Accepted', 'body']);
    expect(Object.keys(changed.headers).sort()).toEqual(['connection', 'content-length', 'date', 'x-a']);
    const given = await gateway.send('/give');
    expect([given.statusCode, given.headers['content-length'], await text(given)]).toEqual([204, undefined, '']);
    expect((await gateway.send('/throw')).statusCode).toBe(500);
    const client = new WebSocket(`ws://127.0.0.1:${gateway.port}/`);
    cleanup(() => client.terminate());
    expect((await once(client, 'upgrade'))[0].headers['x-a']).toBe('1');
  });
});
