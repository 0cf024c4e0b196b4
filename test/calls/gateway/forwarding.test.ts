import { describe, expect, it } from '@jest/globals';
import { Body, Controller, type INestApplication, Post, UnauthorizedException } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, request, type RequestOptions, type ServerResponse } from 'node:http';
import https from 'node:https';
import { buffer, json, text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { WebSocket, WebSocketServer } from 'ws';
import { ConfigManager, NacosHttpService, NamingService, type ProxyRouter } from '../../../lib/index.js';
import { type Handler, startBackend } from '../helpers.js';
import { nacosWith } from '../../config/support.js';
import { createStock, PLATFORMS } from '../../registration/helpers.js';
import { certificates } from '../../support/certificates.js';
import { cleanup } from '../../support/cleanup.js';
import { reservePort } from '../../support/ports.js';
import { eventually } from '../../support/wait.js';
import { importExample } from '../../docs/support.js';

const { useGateway } = await importExample('gateway/src/gateway.ts');

const routesTo = (service: string) => `gateway.routes: [{ prefix: /stock/, service: ${service} }]`;

@Controller()
class OwnController {
  @Post('own')
  own(@Body() body: object) {
    return body;
  }
}

const withRouter = (router: ProxyRouter) => (app: INestApplication) => {
  const proxy = app.get(NacosHttpService).proxy(router);
  app.use(proxy).getHttpServer().on('upgrade', proxy.upgrade);
};

describe.each(PLATFORMS)('a gateway on %s', (platform) => {
  async function startGateway(handler?: Handler, setUp = useGateway) {
    const nacos = await nacosWith({ 'gateway.yaml': routesTo('stock') });
    const options = { serverAddr: nacos.serverAddr, appName: 'gateway', naming: { calls: { timeoutMs: 30_000 } } };
    const { app, listen, log } = await createStock(options, { platform, controllers: [OwnController] });
    const backend = await startBackend(handler);
    const list = (service: string, port: number) =>
      app.get(NamingService).registerInstance(service, { ip: '127.0.0.1', port });
    await list('stock', backend.port);
    setUp(app);
    const port = await listen();
    const open = (path: string, more: RequestOptions = {}) => {
      const sent = request({ host: '127.0.0.1', port, path, agent: false, ...more });
      cleanup(() => sent.destroy());
      return Object.assign(sent, { reply: once(sent, 'response').then(([reply]) => reply as IncomingMessage) });
    };
    const send = (path: string, more?: RequestOptions, body?: string | Buffer) => open(path, more).end(body).reply;
    const statusOf = async (...given: Parameters<typeof send>) => (await send(...given)).resume().statusCode;
    const dial = (path: string, headers = {}) => new WebSocket(`ws://127.0.0.1:${port}${path}`, ['chat'], { headers });
    return { nacos, app, log, backend, list, port, open, send, statusOf, dial };
  }

  it('forwards a request as it came, and leaves other paths to the app', async () => {
    const { send, port } = await startGateway();
    const headers = {
      'content-type': 'application/json',
      authorization: 'Bearer a',
      connection: 'close, x-hop',
      'x-hop': '1',
      'x-forwarded-for': '10.0.0.1',
      'x-forwarded-host': 'other.example',
    };
    const seen: any = await json(await send("/stock/a%2Fb?q='%20+&r=..", { method: 'POST', headers }, '{ "a":1 }'));
    expect(seen).toMatchObject({ method: 'POST', url: "/a%2Fb?q='%20+&r=..", body: '{ "a":1 }' });
    expect(seen.headers).toEqual({
      host: `127.0.0.1:${seen.port}`,
      connection: 'keep-alive',
      'accept-encoding': 'identity',
      'content-type': 'application/json',
      'content-length': '9',
      authorization: 'Bearer a',
      'x-forwarded-for': '10.0.0.1, 127.0.0.1',
      'x-forwarded-host': `127.0.0.1:${port}`,
      'x-forwarded-proto': 'http',
      via: '1.1 gateway',
    });
    expect(await json(await send('/own', { method: 'POST', headers }, '{"a":1}'))).toEqual({ a: 1 });

    const h2c = { ...headers, connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': '' };
    expect(await json(await send('/own', { method: 'POST', headers: h2c }, '{"a":2}'))).toEqual({ a: 2 });
    expect(await json(await send('/stock/', { method: 'PUT', headers: h2c }, '2'))).toMatchObject({ body: '2' });
  });

  it("takes upgrades that a listener of the app's passes on", async () => {
    const { backend, dial, statusOf } = await startGateway(undefined, (app) => {
      const proxy = app.get(NacosHttpService).proxy(() => ({ service: 'stock' }));
      app.getHttpServer().on('upgrade', (request, socket, head) => proxy.upgrade(request, socket, head));
    });
    new WebSocketServer({ server: backend.server }).on('connection', (socket) => socket.close(4000));
    expect((await once(dial('/'), 'close'))[0]).toBe(4000);
    expect(await statusOf('/', { headers: { connection: 'Upgrade', upgrade: 'h2c' } })).toBe(400);
  });

  it('gives the reply as it came, redirects and compression included', async () => {
    const packed = gzipSync('moved');
    const headers = { location: '/elsewhere', 'set-cookie': ['a=1', 'b=2'], 'content-encoding': 'gzip' };
    const { send } = await startGateway((_, response) => response.writeHead(302, headers).end(packed));
    const reply = await send('/stock/');
    expect(reply).toMatchObject({ statusCode: 302, headers });
    expect((await buffer(reply)).equals(packed)).toBe(true);
  });

  it('follows an edit of the routes, and tries a small body on another instance', async () => {
    const { nacos, app, list, backend, statusOf } = await startGateway();
    await list('other', await reservePort());
    await nacos.publish('gateway.yaml', routesTo('other'));
    await eventually(() => app.get(ConfigManager).get('gateway.routes[0].service') === 'other');
    expect(await statusOf('/stock/')).toBe(502);
    await list('other', backend.port);
    await eventually(async () => (await statusOf('/stock/')) === 200);
    for (let i = 0; i < 4; i++) expect(await statusOf('/stock/', { method: 'POST' }, 'a')).toBe(200);
    await nacos.publish('gateway.yaml', routesTo('nobody'));
    await eventually(async () => (await statusOf('/stock/')) === 503);
  });

  it('streams an upload, and does not count the pauses of its client as a timeout', async () => {
    const received: Buffer[] = [];
    const handler: Handler = (incoming) => incoming.on('data', (chunk) => received.push(chunk));
    const { open } = await startGateway(
      handler,
      withRouter(() => ({ service: 'stock', nacos: { timeoutMs: 2000 } })),
    );
    const data = randomBytes(2_000_000);
    const upload = open('/', { method: 'POST' });
    upload.write(data.subarray(0, 1000));
    await eventually(() => received.length);
    await delay(2300);
    upload.write(data.subarray(1000));
    await eventually(() => Buffer.concat(received).equals(data));
    expect((await upload.end().reply).statusCode).toBe(504);
  });

  it('passes on a reply that comes before the end of the upload, and a client that leaves', async () => {
    const aborted: string[] = [];
    const { open, log } = await startGateway((incoming, response) => {
      incoming.socket.on('close', () => aborted.push(incoming.url!));
      if (incoming.url === '/refuse') response.writeHead(413).end('too large');
      incoming.resume().once('data', () => incoming.url === '/leave' && leaving.destroy());
    });
    const refused = open('/stock/refuse', { method: 'POST' });
    refused.write('a');
    expect(await text(await refused.reply)).toBe('too large');
    const leaving = open('/stock/leave', { method: 'POST' });
    leaving.write('a');
    await expect(leaving.reply).rejects.toThrow('socket hang up');
    await eventually(() => expect(aborted.sort()).toEqual(['/leave', '/refuse']));
    expect(log.lines('error')).toEqual([]);
  });

  it('passes each event on at once, and closes the stream when either side does', async () => {
    const streams: ServerResponse[] = [];
    const { send } = await startGateway((_, response) => {
      streams.push(response.writeHead(200, { 'content-type': 'text/event-stream' }));
      response.flushHeaders();
    });
    const reply = await send('/stock/events');
    streams[0].write('data: 1\n\n');
    expect(String(await once(reply, 'data'))).toBe('data: 1\n\n');
    reply.destroy();
    await once(streams[0], 'close');

    const broken = await send('/stock/events');
    streams[1].destroy();
    await expect(text(broken)).rejects.toThrow('aborted');
  });

  it('forwards WebSockets', async () => {
    const { backend, dial } = await startGateway();
    const closeCodes: number[] = [];
    new WebSocketServer({ server: backend.server, path: '/chat' }).on('connection', (socket, { url }) => {
      socket.on('message', (data) => socket.send(data)).on('close', (code) => closeCodes.push(code));
      socket.send(url!);
    });
    const client = dial('/stock/chat?room=1');
    expect(String((await once(client, 'message'))[0])).toBe('/chat?room=1');
    expect(client.protocol).toBe('chat');
    const data = randomBytes(1_000_000);
    client.send(data);
    expect(data.equals((await once(client, 'message'))[0])).toBe(true);
    client.close(4000);
    await eventually(() => expect(closeCodes).toEqual([4000]));

    const dropped = dial('/stock/chat');
    await once(dropped, 'open');
    dropped.terminate();
    await eventually(() => expect(closeCodes).toEqual([4000, 1006]));
    await expect(once(dial('/stock/other'), 'open')).rejects.toThrow('400');
    await expect(once(dial('/nowhere'), 'open')).rejects.toThrow('404');
  });

  it('lets the router refuse a request or a WebSocket, and change headers', async () => {
    const router: ProxyRouter = async (_, { headers }) => {
      if (!headers.authorization) throw new UnauthorizedException();
      return { service: 'stock', headers: { 'X-User': 'ada', authorization: undefined } };
    };
    const { send, statusOf, dial } = await startGateway(undefined, withRouter(router));
    expect(await statusOf('/')).toBe(401);
    await expect(once(dial('/'), 'open')).rejects.toThrow('401');
    const { headers }: any = await json(await send('/', { headers: { authorization: 'a', 'x-user': 'root' } }));
    expect([headers['x-user'], headers.authorization]).toEqual(['ada', undefined]);
  });

  it('refuses a path that leads out of its route', async () => {
    const { statusOf, backend } = await startGateway();
    for (const path of ['../a', 'a/%2E%2e/b', '..;/a', 'a%2f..%2fb', 'a\\..\\b', '..']) {
      expect([path, await statusOf(`/stock/${path}`)]).toEqual([path, 400]);
    }
    expect(backend.seen.requests).toBe(0);
    expect(await statusOf('/stock/a..b/...')).toBe(200);
  });
});

it('a gateway serves a request over TLS that offers another upgrade', async () => {
  const { ca, server: httpsOptions } = await certificates();
  const { app, listen } = await createStock({ enabled: false }, { httpsOptions, controllers: [OwnController] });
  withRouter(() => undefined)(app);
  const port = await listen();
  const headers = { 'content-type': 'application/json', connection: 'Upgrade', upgrade: 'h2c' };
  const sent = https.request({ host: '127.0.0.1', port, ca, path: '/own', method: 'POST', headers, agent: false });
  const [reply] = await once(sent.end('{"a":1}'), 'response');
  expect(await json(reply)).toEqual({ a: 1 });
});
