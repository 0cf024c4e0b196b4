import { describe, expect, it } from '@jest/globals';
import { HttpService } from '@nestjs/axios';
import axios from 'axios';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { format, inspect } from 'node:util';
import zlib from 'node:zlib';
import { firstValueFrom as first } from 'rxjs';
import { NacosHttpService } from '../../lib/index.js';
import { startApp } from '../support/app.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { reservePort } from '../support/ports.js';
import { eventually } from '../support/wait.js';
import { callerWith, type Handler, startBackend, trickling } from './helpers.js';

const SENDERS = [
  ['a plain connection', {}],
  ['a meter of progress', { onUploadProgress() {}, onDownloadProgress() {} }],
] as const;

describe('an axios option', () => {
  const JSON_TEXT = '{"a":"é"}';
  const CONTENT = {
    '/gzip': zlib.gzipSync(JSON_TEXT),
    '/br': zlib.brotliCompressSync(JSON_TEXT),
    '/deflate': zlib.deflateRawSync(JSON_TEXT),
    '/identity': Buffer.from(`\ufeff${JSON_TEXT}`),
  };
  const mirror: Handler = async (request, response) => {
    const { method, url = '', headers } = request;
    // A form's boundary is random, so its length is counted without it.
    const [, boundary] = /boundary=(.*)/.exec(headers['content-type'] ?? '') ?? [];
    const sent = await text(request);
    const body = boundary ? sent.replaceAll(boundary, '') : sent;
    if (boundary) headers['content-length'] = String(Number(headers['content-length']) - sent.length + body.length);
    if (url === '/hangs') return undefined;
    if (url === '/resets') return request.socket.destroy();
    if (url in CONTENT) return response.setHeader('Content-Encoding', url.slice(1)).end(CONTENT[url]);
    if (/^\/\d{3}$/.test(url)) return response.writeHead(Number(url.slice(1)), { Location: '/next' }).end('why');
    const type = headers['content-type']?.replace(/boundary=.*/, '');
    const { host: _host, 'accept-encoding': _encodings, ...others } = headers;
    response.setHeader('Set-Cookie', ['a=1', 'b=2']).setHeader('Normalize', '1').setHeader('Set', '2');
    response.end(JSON.stringify({ method, url, body, headers: { ...others, 'content-type': type } }));
  };
  const form = () => {
    const data = new FormData();
    data.set('file', new Blob(['hello']), 'a.txt');
    return data;
  };

  it('gives what it gives with HttpService', async () => {
    const { http, port } = await callerWith(mirror);
    const theirs = new HttpService(axios.create({ proxy: false }));
    const post = { method: 'post' };
    const cases: (() => Record<string, any>)[] = [
      () => ({ url: '/a b/../c/é?x=1', params: { list: [1, 2], at: new Date(0), none: null } }),
      () => ({ params: { list: [1, 2] }, paramsSerializer: { indexes: null } }),
      () => ({ auth: { username: 'me', password: 'p:é' }, headers: { Authorization: 'lost' } }),
      () => ({ headers: { 'User-Agent': false, Accept: null, 'X-List': ['a', 'b'], 'X-Number': 1, 'X-Text': 'é早' } }),
      () => ({ ...post }),
      () => ({ ...post, data: { a: '早' } }),
      () => ({ ...post, data: new URLSearchParams({ a: '1 2' }) }),
      () => ({ ...post, data: Buffer.from('bytes') }),
      () => ({ ...post, data: Readable.from(['a', 'b']) }),
      () => ({ ...post, data: form() }),
      () => ({ ...post, data: new Blob(['blob'], { type: 'text/x-blob' }) }),
      () => ({ ...post, data: 'too long', maxBodyLength: 3 }),
      () => ({ ...post, data: 5 }),
      () => ({
        ...post,
        data: 'x',
        transformRequest: (data) => `${data}!`,
        transformResponse: (data) => data.length > 0,
      }),
      () => ({ method: 'delete', data: 'why' }),
      () => ({ maxContentLength: 3 }),
      ...Object.keys(CONTENT).map((url) => () => ({ url })),
      () => ({ url: '/gzip', method: 'head' }),
      () => ({ url: '/gzip', decompress: false, responseType: 'arraybuffer' }),
      () => ({ url: '/gzip', responseType: 'stream' }),
      () => ({ url: '/gzip', responseType: 'text', responseEncoding: 'latin1' }),
      () => ({ url: '/404' }),
      () => ({ url: '/500' }),
      () => ({ url: '/404', validateStatus: null }),
      () => ({ url: '/302', maxRedirects: 0 }),
      ...[301, 302, 303, 307, 308].map((status) => () => ({ ...post, url: `/${status}`, data: { a: 1 } })),
      () => ({ ...post, url: '/307', data: form() }),
      () => ({ url: '/302', beforeRedirect: (options) => (options.headers['X-Added'] = options.pathname) }),
      () => ({ timeout: 'soon' }),
      () => ({ url: '/resets' }),
      () => ({ url: '/hangs', timeout: 20, timeoutErrorMessage: 'late', transitional: { clarifyTimeoutError: true } }),
    ];
    const outcomeOf = (call$) =>
      first<any>(call$).then(
        async ({ status, statusText, data, headers, request }) => ({
          status,
          statusText,
          data: data instanceof Readable ? await text(data) : data,
          cookies: headers['set-cookie'],
          url: status === 200 && new URL(request.res.responseUrl).pathname,
        }),
        ({ name, code, message, response, request }) => ({
          name,
          code,
          message,
          data: response?.data,
          hasRequest: code !== 'ERR_BAD_OPTION_VALUE' && !!request,
        }),
      );
    for (const make of cases) {
      const expected = await outcomeOf(theirs.request({ baseURL: `http://127.0.0.1:${port}`, url: '/', ...make() }));
      const actual = await outcomeOf(http.request({ baseURL: 'http://stock', url: '/', ...make() }));
      expect({ case: String(make), ...actual }).toEqual({ case: String(make), ...expected });
    }
  });

  it('reports progress, and goes through a proxy that the request names', async () => {
    const { http, port } = await callerWith();
    const proxy = await startBackend();
    const loaded: number[] = [];
    await first(http.post('http://stock/', 'four', { onUploadProgress: (event) => loaded.push(event.loaded) }));
    await eventually(() => loaded.includes(4));
    const { data } = await first(http.get('http://stock/x', { proxy: { host: '127.0.0.1', port: proxy.port } }));
    expect(data).toMatchObject({ port: proxy.port, url: `http://127.0.0.1:${port}/x` });
  });
});

describe.each(SENDERS)('through %s', (_sender, config) => {
  it('a body that trickles fails at the deadline', async () => {
    const { http } = await callerWith(trickling(Infinity));
    const call$ = http.get('http://stock/', { ...config, timeout: 300 });
    await expect(first(call$)).rejects.toMatchObject({ code: 'ECONNABORTED' });
  });

  it('a stream outlives the deadline, and ends when it falls silent', async () => {
    const { http, naming } = await callerWith(trickling(90));
    // The first lookup would use up a part of the deadline.
    await naming.balancer('stock');
    const { data } = await first(http.get('http://stock/', { ...config, timeout: 1500, responseType: 'stream' }));
    let received = 0;
    data.on('data', (chunk) => (received += chunk.length));
    const [error] = await once(data, 'error');
    expect([received, error.code]).toEqual([90, 'ECONNABORTED']);
  });

  it('a signal ends a stream that has been handed over', async () => {
    const { http, server } = await callerWith(trickling(Infinity));
    const controller = new AbortController();
    const closed = once(server, 'request').then(([, response]) => once(response, 'close'));
    const { data } = await first(
      http.get('http://stock/', { ...config, responseType: 'stream', signal: controller.signal }),
    );
    const reading = text(data);
    controller.abort();
    await expect(reading).rejects.toMatchObject({ code: 'ERR_CANCELED' });
    await closed;
  });

  it('an upload is not kept in memory, and waits for a slow reader', async () => {
    const { http, server } = await callerWith(() => undefined);
    const chunk = Buffer.alloc(1024 * 1024);
    let made = 0;
    const source = Readable.from(
      (function* () {
        for (; made < 300; made++) yield chunk;
      })(),
      { objectMode: false },
    );
    const sent = first(http.post('http://stock/', source, { ...config, timeout: 0 }));
    const [request, response] = await once(server, 'request');
    await eventually(() => source.isPaused());
    expect(made).toBeLessThan(50);
    response.end();
    await sent;
    request.destroy();
  });

  it('a redirect keeps the headers on the service, and sends none to another host', async () => {
    const other = await startBackend();
    const { http } = await callerWith((request, response) => {
      const Location = new URLSearchParams(request.url!.slice(2)).get('to');
      if (Location) response.writeHead(307, { Location }).end();
      else response.end(JSON.stringify({ headers: request.headers }));
    });
    const headers = { Authorization: 'secret-1', 'X-Api-Key': 'secret-2', Cookie: 'secret-3' };
    const follow = async (to: string, more = {}) =>
      (await first(http.post('http://stock/', { a: 1 }, { ...config, params: { to }, headers, ...more }))).data;

    for (const to of ['/next', 'http://stock/next', 'http://STOCK:8080/next']) {
      expect((await follow(to)).headers).toMatchObject({ authorization: 'secret-1', 'x-api-key': 'secret-2' });
    }
    const away = await follow(`http://127.0.0.1:${other.port}/`, { auth: { username: 'me', password: 'secret' } });
    expect(away).toMatchObject({ body: '{"a":1}', headers: { 'content-type': 'application/json' } });
    expect(JSON.stringify(away)).not.toMatch(/secret|authorization/);
  });

  it('a loop of redirects ends', async () => {
    const { http, seen } = await callerWith((_, response) => response.writeHead(302, { Location: '/' }).end());
    const call$ = http.get('http://stock/', { ...config, maxRedirects: 3 });
    await expect(first(call$)).rejects.toMatchObject({ code: 'ERR_FR_TOO_MANY_REDIRECTS' });
    expect(seen.requests).toBe(4);
  });

  it('a logged error shows no header value and no body', async () => {
    const { http, list } = await callerWith((request, response) => {
      if (request.url!.startsWith('/garbled')) return request.socket.end('secret in no protocol\r\n\r\n');
      if (request.url!.startsWith('/hangs')) return undefined;
      response.writeHead(request.url!.startsWith('/ok') ? 200 : 500, { 'X-Token': 'secret' }).end('{secret');
    });
    await list(await reservePort(), {}, 'dead');
    const cases = [
      { url: 'http://stock/' },
      { url: 'http://dead/' },
      { url: 'http://nobody/' },
      { url: 'http://stock/garbled' },
      { url: 'http://stock/hangs', timeout: 30 },
      { url: 'http://stock/', signal: AbortSignal.abort() },
      { url: 'http://stock/ok', responseType: 'json', transitional: { silentJSONParsing: false } },
    ] as const;
    for (const more of cases) {
      const secrets = {
        method: 'post',
        data: 'secret',
        params: { key: 'secret' },
        headers: { Authorization: 'secret' },
      };
      const error = await first(http.request({ ...config, ...secrets, ...more })).catch((caught) => caught);
      expect(error.message).toBeTruthy();
      const printed = [inspect(error, { depth: 9 }), format('%o', error), JSON.stringify(error), inspect({ ...error })];
      expect(printed.join()).not.toMatch(/secret|73 65 63/);
    }
  });
});

describe('a URL with a port', () => {
  it('calls the service without it, unless one has that very name', async () => {
    const { http, list, port } = await callerWith();
    const exact = await startBackend();
    await list(exact.port, {}, 'stock:9090');
    expect((await first(http.get('http://stock:8080/items'))).data).toMatchObject({ port, url: '/items' });
    expect((await first(http.get('http://stock:9090/items'))).data.port).toBe(exact.port);
  });
});

it('aborts while the first list of instances loads', async () => {
  const { nacos } = await callerWith();
  const proxy = await FaultProxy.start(nacos);
  proxy.silence();
  const { app } = await startApp({ serverAddr: proxy.serverAddr, requestTimeoutMs: 60_000 });
  const http = app.get(NacosHttpService);
  await http.getAxiosRef();
  const signal = AbortSignal.timeout(30);
  await expect(first(http.get('http://stock/', { signal, timeout: 0 }))).rejects.toMatchObject({
    code: 'ERR_CANCELED',
  });
  await expect(http.fetch('http://stock/', { signal: AbortSignal.timeout(30) })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
});
