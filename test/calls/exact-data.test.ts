import { describe, expect, it } from '@jest/globals';
import { Body, Controller, Get, Headers, ParseIntPipe, Post, Query, UseGuards, UseInterceptors } from '@nestjs/common';
import { toFormData } from 'axios';
import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import zlib from 'node:zlib';
import { firstValueFrom as first } from 'rxjs';
import { parseExactJson } from '../../lib/calls/http/exact-json.js';
import {
  envelope,
  NacosHttpService,
  remote,
  type RemoteOptions,
  ServiceCallError,
  ServiceClient,
} from '../../lib/index.js';
import { startApp } from '../support/app.js';
import { type Handler, startBackend, startCaller } from './helpers.js';

@ServiceClient('stock')
class Stock {
  options?: RemoteOptions;

  @Get()
  get(@Headers() _headers?: object): Promise<any> {
    return remote(this.options);
  }

  @Post()
  post(@Body() _body: unknown, @Headers() _headers?: object): Promise<any> {
    return remote();
  }
}

async function start(handler?: Handler) {
  const { nacos, list } = await startCaller();
  const backend = await startBackend(handler);
  await list(backend.port);
  const { app, naming } = await startApp({ serverAddr: nacos.serverAddr }, { providers: [Stock] });
  const [stock, http] = [app.get(Stock), app.get(NacosHttpService)];
  const clients = [
    () => stock.get(),
    async () => (await first(http.get('http://stock/'))).data,
    async () => (await http.fetch('http://stock/')).json(),
  ];
  return { ...backend, stock, http, naming, clients };
}

const JSON_TYPE = { 'content-type': 'application/json' };

describe('a reply', () => {
  it('keeps its bytes and its text', async () => {
    let reply: [string | undefined, Buffer | string];
    const { stock } = await start((_, response) =>
      response.writeHead(200, reply[0] ? { 'content-type': reply[0] } : {}).end(reply[1]),
    );
    const decoded = (...given: typeof reply) => ((reply = given), stock.get());
    const bytes = Buffer.from([0x5b, 0xff, 0xfe, 0]);
    const xlsx = 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet;charset=utf-8';
    for (const type of [xlsx, 'application/octet-stream;charset=utf-8', undefined]) {
      for (const body of [bytes, Buffer.from('12')]) expect(await decoded(type, body)).toEqual(body);
    }
    for (const type of ['application/json', 'text/plain;charset=UTF-8'])
      expect(await decoded(type, bytes)).toEqual(bytes);
    for (const text of ['1.10', '482913', '[Shop] code', '{"a":1}', '\ufeffa']) {
      expect(await decoded('text/plain;charset=UTF-8', text)).toBe(text);
    }
    expect(await decoded('text/plain;charset=ISO-8859-1', Buffer.from([0x80, 0xe9]))).toBe('\x80é');
    stock.options = { responseType: 'text' };
    await expect(decoded('text/plain', bytes)).rejects.toThrow('not valid text');
  });

  it('is asked for as text before JSON, and as JSON before anything else', async () => {
    expect((await (await start()).stock.get()).headers.accept).toMatch(
      /text\/x-plain;q=0.9, application\/json;q=0.8, \*\/\*;q=0.7$/,
    );
  });

  it('fails if it may be a String that a number would change, until the method says which it is', async () => {
    let text: string;
    let hasLength = true;
    const { stock } = await start((_, response) =>
      response.writeHead(200, { ...JSON_TYPE, ...(hasLength && { 'content-length': text.length }) }).end(text),
    );
    const decoded = (given: string) => ((text = given), stock.get());
    for (const one of ['1.10', '1e5', '2.0', '-0'])
      await expect(decoded(one)).rejects.toThrow("responseType 'text' or 'json'");
    expect([await decoded('1.1'), await decoded('42\n'), await decoded('[1.10]')]).toEqual([1.1, 42, [1.1]]);
    stock.options = { responseType: 'text' };
    expect(await decoded('1.10')).toBe('1.10');
    stock.options = { responseType: 'json' };
    expect(await decoded('1.10')).toBe(1.1);
    [stock.options, hasLength] = [undefined, false];
    expect(await decoded('19.90')).toBe(19.9);
  });

  it('fails if it may be JSON under the text type that we asked for, until the method says which it is', async () => {
    let reply: [string, object];
    let status = 200;
    const { stock } = await start((_, response) => response.writeHead(status, { ...reply[1] }).end(reply[0]));
    const decoded = (...given: typeof reply) => ((reply = given), stock.get());
    const bare = { 'content-type': 'text/x-plain' };
    const withCharset = { 'content-type': 'text/x-plain;charset=UTF-8' };
    for (const text of ['{"a":1}', '[]', '42', '"a"']) {
      const length = { 'content-length': text.length };
      for (const headers of [bare, { ...bare, ...length }, withCharset])
        await expect(decoded(text, headers)).rejects.toThrow("responseType 'json', 'text' or 'buffer'");
      expect(await decoded(text, { ...withCharset, ...length })).toBe(text);
      expect(await decoded(text, { 'content-type': 'text/plain' })).toBe(text);
      expect(await decoded(text, { ...bare, 'accept-ranges': 'bytes' })).toBe(text);
      expect(await decoded(text, { ...bare, 'content-disposition': 'attachment; filename=a.txt' })).toBe(text);
    }
    expect(await decoded('a,b', bare)).toBe('a,b');
    stock.options = { responseType: 'json' };
    expect(await decoded('{"a":1}', bare)).toEqual({ a: 1 });
    stock.options = { responseType: 'text' };
    expect(await decoded('{"a":1}', bare)).toBe('{"a":1}');
    status = 404;
    await expect(decoded('{"a":1}', bare)).rejects.toMatchObject({ status, body: { a: 1 } });
  });

  it('is no envelope if its text would be damaged', async () => {
    const response = { status: 200, headers: {}, body: Buffer.from('{"code":0,"data":"é"}', 'latin1') };
    const request = { service: 'stock', method: 'GET', path: '/', headers: {} };
    await expect(envelope({ ok: 0 })(request, async () => response)).rejects.toMatchObject({ body: response.body });
  });

  it('has a number as text only if a double would change it', async () => {
    const changed = ['1234567890123456789', '12345678901234567.89', '-0.12345678901234567891', '1e400', '1E-400'];
    const kept = [
      '19.90',
      '19.900000000000000000',
      '0.30000000000000004',
      '10000000000000000000000',
      '1.0E300',
      '-0.0',
    ];
    for (const one of changed) expect(parseExactJson(`{"a":${one}}`)).toEqual({ a: one });
    let body = `[${[...changed, ...kept].join()}]`;
    const { clients } = await start((_, response) => response.writeHead(200, JSON_TYPE).end(body));
    for (const call of clients.slice(0, 2)) expect(await call()).toEqual([...changed, ...kept.map(Number)]);
    body = 'order 1234567890123456789';
    for (const call of clients.slice(0, 2)) expect(await call()).toBe(body);
    const { id, text } = parseExactJson(`{"text":"${'\\n'.repeat(6e6)}","id":1234567890123456789}`) as any;
    expect([id, text.length]).toEqual(['1234567890123456789', 6e6]);
  });

  it('has a limit after decompression, which a call can raise', async () => {
    const size = 65 * 1024 * 1024;
    const bomb = zlib.gzipSync(Buffer.alloc(size), { level: 1 });
    const { stock, clients, seen } = await start((_, response) =>
      response.setHeader('content-encoding', 'gzip').end(bomb),
    );
    const codes: unknown[] = [];
    for (const call of clients) codes.push(await call().catch(({ code }) => code));
    expect([codes, seen.requests]).toEqual([['LIMIT_EXCEEDED', 'ERR_BAD_RESPONSE', 'LIMIT_EXCEEDED'], 3]);
    stock.options = { maxReplyBytes: size, timeoutMs: 0 };
    expect((await stock.get()).length).toBe(size);
  }, 60_000);

  it('fails if its compressed content is cut, but may be empty', async () => {
    let reply: [string, Buffer];
    const { stock, clients } = await start((_, response) =>
      response.writeHead(200, { ...JSON_TYPE, 'content-encoding': reply[0] }).end(reply[1]),
    );
    const text = '1234567';
    const whole = {
      gzip: zlib.gzipSync(text),
      deflate: zlib.deflateSync(text),
      br: zlib.brotliCompressSync(text),
      'gzip, br': zlib.brotliCompressSync(zlib.gzipSync(text)),
    };
    for (const [encoding, bytes] of Object.entries(whole)) {
      reply = [encoding, bytes];
      for (const call of clients) expect(await call()).toBe(1234567);
      reply = [encoding, bytes.subarray(0, -3)];
      for (const call of clients) await expect(call()).rejects.toThrow('unexpected end');
      reply = [encoding, Buffer.alloc(0)];
      expect(await stock.get()).toBeUndefined();
    }
  });

  it('waits for a reader that pauses for longer than the timeout', async () => {
    const bytes = Buffer.alloc(16 * 1024 * 1024);
    const { stock, http } = await start((_, response) => response.end(bytes));
    await first(http.head('http://stock/'));
    stock.options = { responseType: 'stream', timeoutMs: 1000 };
    const streams = await Promise.all([
      stock.get(),
      first(http.get('http://stock/', { responseType: 'stream', timeout: 1000 })).then(({ data }) => data),
      http.fetch('http://stock/', { nacos: { timeoutMs: 1000 } }).then(({ body }) => body),
    ]);
    await delay(2000);
    for (const body of await Promise.all(streams.map((stream) => buffer(stream))))
      expect(body.length).toBe(bytes.length);
  });
});

describe('a request', () => {
  it('is refused if an argument would be dropped, or would not be what its type says', async () => {
    const { stock, seen } = await start();
    const refused = { code: 'INVALID_ARGUMENT' };
    for (const headers of [Promise.resolve({ a: '1' }), new Date(), new Set(['ab']), { a: NaN }, { a: ['b,c'] }])
      await expect(stock.get(headers)).rejects.toMatchObject(refused);
    for (const type of ['multipart/form-data', 'application/xml'])
      await expect(stock.post({ a: 1 }, { 'content-type': type })).rejects.toMatchObject(refused);
    expect(seen.requests).toBe(0);
    expect((await stock.post({ a: 1 }, { 'content-type': 'Application/X-WWW-Form-Urlencoded' })).body).toBe('a=1');
  });

  it('has the content of its body, or is refused', async () => {
    const { stock, seen } = await start();
    const gbk = { 'content-type': 'text/plain; charset=GBK' };
    const lost = [
      new Blob(['a']),
      new ArrayBuffer(1),
      new Uint8Array([1]),
      Readable.from([]),
      Promise.resolve(),
      NaN,
      new Date(NaN),
      new Map([[{}, 1]]),
    ];
    const refused: [unknown, object?][] = [...lost.map((one): [unknown] => [{ one }]), ['\ud800'], ['早', gbk]];
    for (const args of refused) await expect(stock.post(...args)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    expect(seen.requests).toBe(0);
    const { body } = await stock.post({ map: new Map([[1, new Set([2n])]]), empty: {}, none: null });
    expect(body).toBe('{"map":{"1":["2"]},"empty":{},"none":null}');
    // In Node, this is a form of the `form-data` package.
    const form: any = toFormData({ file: Buffer.from('hello') });
    expect(await stock.post(form)).toMatchObject({
      headers: form.getHeaders(),
      body: expect.stringContaining('hello'),
    });
  });

  it('has the getters of a class, unless they only compute from its fields', async () => {
    class Named {
      readonly #name = 'a';
      get name() {
        return this.#name;
      }
    }
    class Mixed extends Named {
      count = 2;
      missing?: string[];
      get double() {
        return 2 * this.count;
      }
      get failing() {
        return this.missing!.length;
      }
    }
    const KIND = Symbol('kind');
    class Tagged {
      [KIND] = 'b';
      get kind() {
        return this[KIND];
      }
    }
    const { stock } = await start();
    const { body } = await stock.post({ list: [new Named(), new Tagged()], mixed: new Mixed() });
    expect(body).toBe('{"list":[{"name":"a"},{"kind":"b"}],"mixed":{"count":2,"name":"a"}}');
    expect((await stock.post(new Mixed())).body).toBe('{"count":2,"name":"a"}');
    const form = { 'content-type': 'application/x-www-form-urlencoded' };
    expect((await stock.post({ one: new Named() }, form)).body).toBe('one.name=a');
    expect((await stock.get(new Named())).headers.name).toBe('a');
  });

  it('takes a DTO whose fields are all unset, however it was compiled', async () => {
    // Without `useDefineForClassFields`, an unset field does not exist.
    class Filter {
      declare name?: string;
      declare page?: number;
      get offset() {
        return 20 * this.page!;
      }
      get upperName() {
        return this.name!.toUpperCase();
      }
      describe() {
        return 'order #a';
      }
    }
    class DefinedFilter extends Filter {
      override name = undefined;
    }
    const { stock } = await start();
    const form = { 'content-type': 'application/x-www-form-urlencoded' };
    const { headers } = await stock.get({});
    for (const dto of [new Filter(), new (class extends Filter {})(), new DefinedFilter()]) {
      expect((await stock.post(dto)).body).toBe('{}');
      expect((await stock.post({ list: [dto] })).body).toBe('{"list":[{}]}');
      expect((await stock.post(dto, form)).body).toBe('');
      expect((await stock.post({ dto, a: 1 }, form)).body).toBe('a=1');
      expect((await stock.get(dto)).headers).toEqual(headers);
    }
  });

  it('is refused for a function or a symbol as a value, but not for a method', async () => {
    const { stock, seen } = await start();
    for (const body of [() => 1, [() => 1], { state: Symbol('new') }])
      await expect(stock.post(body)).rejects.toThrow(/JSON cannot hold a (Function|Symbol)/);
    expect(seen.requests).toBe(0);
    expect((await stock.post({ a: 1n, method() {} })).body).toBe('{"a":"1"}');
  });

  it('is framed by us, whatever headers are relayed', async () => {
    const { stock, http, seen } = await start();
    for (const headers of [
      { 'Content-Length': '17', Expect: '100-continue' },
      { 'Transfer-Encoding': 'chunked' },
    ] as any[]) {
      const viaAxios = (await first(http.get('http://stock/', { headers }))).data;
      const viaFetch = await (await http.fetch('http://stock/', { headers })).json();
      for (const reply of [await stock.get(headers), viaAxios, viaFetch]) {
        expect(Object.keys(reply.headers).join()).not.toMatch(/length|transfer|expect/);
      }
      expect(await stock.post('abc', headers)).toMatchObject({ body: 'abc', headers: { 'content-length': '3' } });
    }
    expect(seen.requests).toBe(8);
    const { stock: other } = await start(() => undefined);
    for (const length of [2, 4]) {
      await expect(other.post(Readable.from(['abc']), { 'content-length': length })).rejects.toThrow(
        'its Content-Length',
      );
    }
  });

  it('with no instance fails with one class from every client', async () => {
    const { http, naming } = await start();
    const balancer = await naming.balancer('nobody');
    const calls = [
      first(http.get('http://nobody/')),
      http.fetch('http://nobody/'),
      balancer.call(() => 1),
      naming.selectOneHealthyInstance('nobody'),
    ];
    for (const error of await Promise.all(calls.map((call) => call.catch((caught) => caught)))) {
      expect(error).toBeInstanceOf(ServiceCallError);
      expect([error.code, error.service, error.retryable]).toEqual(['NO_INSTANCE', 'nobody', true]);
    }
  });
});

it('what a call would ignore fails the start', async () => {
  const mistakesOf = (...providers: any[]) =>
    startApp({}, { providers }).then(
      () => 'none',
      ({ message }) => message,
    );
  @ServiceClient('stock')
  class Methods {
    @Get() list(@Query('size') _size = 20): Promise<void> {
      return remote();
    }
    @Get() piped(@Query('size', ParseIntPipe) _size: number): Promise<void> {
      return remote();
    }
    @Get() @UseGuards(class {}) guarded(): Promise<void> {
      return remote();
    }
  }
  expect(await mistakesOf(Methods)).toMatch(/list .* has a default value.*piped .* a pipe.*guarded .* @UseGuards/);

  @Controller('items')
  class Contract {}
  @ServiceClient('stock')
  class Inherits extends Contract {}
  @ServiceClient('stock', { path: '/api/items' })
  class Agrees extends Contract {}
  @UseInterceptors(class {})
  @ServiceClient('stock')
  class Intercepted {}
  expect(await mistakesOf(Inherits)).toContain("{ path: 'items' }");
  expect(await mistakesOf(Agrees)).toBe('none');
  expect(await mistakesOf(Intercepted)).toContain('Use the option interceptors');
});

it('fetch gives what the global fetch gives', async () => {
  const { http, port, seen } = await start(({ url, headers }, response) => {
    if (url === '/old') return response.writeHead(302, { location: Buffer.from('/早').toString('latin1') }).end();
    if (url === '/tls') return response.writeHead(302, { location: 'https://stock/tls' }).end();
    if (url === '/range') return response.end(headers['accept-encoding']);
    response.setHeader('content-encoding', 'gzip, br').end(zlib.brotliCompressSync(zlib.gzipSync(url!)));
  });
  const hash = (text: string) => `sha256-${createHash('sha256').update(text).digest('base64')}`;
  const cases: [string, RequestInit?][] = [
    ['/old'],
    ['/range', { headers: { range: 'bytes=0-' } }],
    ['/a#part', { integrity: hash('/a') }],
    ['/a', { integrity: hash('other') }],
  ];
  const describeResponse = async (response: Response) => {
    const { url, redirected, type, headers } = response.clone();
    return [url.replace(/^http:..[^/]+/, ''), redirected, type, headers.get('content-encoding'), await response.text()];
  };
  for (const [path, init] of cases) {
    const expected = await fetch(`http://127.0.0.1:${port}${path}`, init).then(describeResponse, String);
    expect(await http.fetch(`http://stock${path}`, init).then(describeResponse, String)).toEqual(expected);
  }
  seen.requests = 0;
  await expect(http.fetch('http://stock/tls', { nacos: { retries: 0 } })).rejects.toThrow('fetch failed');
  expect(seen.requests).toBe(1);
});
