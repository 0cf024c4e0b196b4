import { expect, it } from '@jest/globals';
import { once } from 'node:events';
import { createServer } from 'node:http';
import http2 from 'node:http2';
import { Agent } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { firstValueFrom as first } from 'rxjs';
import { certificates } from '../support/certificates.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { portOf } from '../support/fault-proxy.js';
import { callerWith, startBackend, startCaller } from './helpers.js';

it('a call over TLS goes through a tunnel of the proxy, and still verifies the service', async () => {
  const { ca, server } = await certificates();
  const { http, port } = await callerWith(undefined, server);
  const tunnel = await startBackend();
  const asked: unknown[] = [];
  tunnel.server.on('connect', ({ url, headers }, socket) => {
    asked.push([url, headers['proxy-authorization']]);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    // Not `pipeline`, which drops a reply that is still being written when the service closes.
    const upstream = connect(port, '127.0.0.1');
    socket.pipe(upstream).pipe(socket);
    for (const each of [socket, upstream]) each.on('error', () => undefined);
    cleanup(() => (socket.destroy(), upstream.destroy()));
  });
  const proxy = { host: '127.0.0.1', port: tunnel.port, auth: { username: 'a', password: 'b' } };
  const { data } = await first(http.get('https://stock/x', { proxy, httpsAgent: new Agent({ ca }) }));
  expect([data.url, data.headers.host, data.headers['proxy-authorization']]).toEqual([
    '/x',
    `127.0.0.1:${port}`,
    undefined,
  ]);
  expect(asked).toEqual([[`127.0.0.1:${port}`, 'Basic YTpi']]);
  await expect(first(http.get('https://stock/x', { proxy }))).rejects.toThrow(/certificate/);
});

it('httpVersion: 2 shares one session', async () => {
  const { http, list } = await startCaller();
  const server = http2.createServer((request, response) => void request.pipe(response));
  let sessions = 0;
  server.on('session', (session) => (sessions++, cleanup(() => session.destroy())));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanup(() => server.close());
  await list(portOf(server));
  const config = { httpVersion: 2, http2Options: { sessionTimeout: 60_000 } } as const;
  expect((await first(http.post('http://stock/', { a: 1 }, config))).data).toEqual({ a: 1 });
  expect((await first(http.get('http://stock/', config))).status).toBe(200);
  const { data } = await first(http.post('http://stock/', Readable.from(['b']), { ...config, responseType: 'stream' }));
  expect([await text(data), sessions]).toEqual(['b', 1]);
});

it('takes a socket path, and a lookup in each form', async () => {
  const { http, list, port } = await callerWith();
  const socketPath = join(tempDir(), 'socket');
  const local = createServer((_, response) => response.end('local')).listen(socketPath);
  cleanup(() => (local.closeAllConnections(), local.close()));
  expect((await first(http.get('http://stock/', { socketPath }))).data).toBe('local');
  await expect(first(http.get('http://stock/', { socketPath, allowedSocketPaths: [] }))).rejects.toThrow(
    'not permitted',
  );
  await list(port, { ip: 'localhost' }, 'named');
  let asked = 0;
  const lookups: any[] = [
    async () => (asked++, '127.0.0.1'),
    (_host, _options, done) => (asked++, done(null, [{ address: '127.0.0.1' }])),
  ];
  for (const lookup of lookups) await first(http.get('http://named/', { lookup, headers: { connection: 'close' } }));
  expect(asked).toBe(2);
});

it('meters and limits bodies in both directions', async () => {
  const { http } = await callerWith((request, response) => request.pipe(response));
  const body = 'a'.repeat(3000);
  const loaded: number[] = [];
  const onDownloadProgress = (event) => loaded.push(event.loaded);
  expect((await first(http.post('http://stock/', body, { maxRate: 2000, onDownloadProgress }))).data).toBe(body);
  expect([loaded[0]! <= 1000, loaded.at(-1)]).toEqual([true, 3000]);
  await expect(first(http.post('http://stock/', Readable.from([body]), { maxBodyLength: 9 }))).rejects.toThrow(
    'maxBodyLength',
  );
  const limited$ = http.post('http://stock/', body, { maxContentLength: 9, responseType: 'stream' });
  await expect(first(limited$).then(({ data }) => text(data))).rejects.toThrow('maxContentLength size of 9');
});
