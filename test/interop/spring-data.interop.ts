import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Body, Get, Header, Injectable, Param, Post, Query } from '@nestjs/common';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import {
  type CallInterceptor,
  type CallRequest,
  type CallResponse,
  envelope,
  NacosHttpService,
  remote,
  ServiceClient,
} from '../../lib/index.js';
import { createStock } from '../registration/helpers.js';
import { startNacos } from '../support/app.js';
import { deferCleanups, setEnv, tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { startSpring } from './spring.js';

const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, value) => value));
const AWKWARD = '早安 a+b&c=d%';
const MAX_LONG = '9223372036854775807';
const APPLE = { sku: 'a1', name: '苹果' };
const AT = '2024-02-29T00:30:00.123Z';
const TIMES = { instant: AT, day: '2024-02-29', legacy: '2024-02-29T00:30:00.123+00:00', local: '2024-02-29 08:30:00' };
const PRICE = { id: MAX_LONG, count: 3, total: '12345678901234567.89', unit: 19.9 };
const SEARCH = { name: AWKWARD, ids: [1, MAX_LONG], page: { size: 20 } };

@ServiceClient('shop', { path: '/catalog' })
class Catalog {
  @Get('text')
  text(@Query('value') _value: string): Promise<string> {
    return remote();
  }

  @Get('text')
  textAsJson(@Query('value') _value: string): Promise<object> {
    return remote({ responseType: 'json' });
  }

  @Get(':name')
  get(@Param('name') _name: string, @Query() _query?: object): Promise<unknown> {
    return remote();
  }

  @Get(':name')
  getJson(@Param('name') _name: string): Promise<unknown> {
    return remote({ responseType: 'json' });
  }

  @Post(':name')
  post(@Param('name') _name: string, @Body() _body?: unknown): Promise<unknown> {
    return remote();
  }

  @Get('search')
  searchWithCommas(@Query() _query: object): Promise<object> {
    return remote({ queryArrays: 'comma' });
  }

  @Post('form')
  @Header('content-type', 'application/x-www-form-urlencoded')
  form(@Body() _form: object): Promise<object> {
    return remote();
  }
}

@Injectable()
class Login implements CallInterceptor {
  private token?: string;
  logins = 0;

  constructor(private readonly catalog: Catalog) {}

  async intercept(call: CallRequest, next: (call: CallRequest) => Promise<CallResponse>) {
    const send = (authorization: string) => next({ ...call, headers: { ...call.headers, authorization } });
    const response = await send(this.token ?? (await this.logIn()));
    return response.status === 401 ? send(await this.logIn()) : response;
  }

  private async logIn() {
    this.logins++;
    return (this.token = (await this.catalog.post('token')) as string);
  }
}

@ServiceClient('shop', { path: '/catalog', interceptors: [envelope({ ok: 0 })] })
class WrappedCatalog {
  @Get('*path')
  get(@Param('path') _path: string): Promise<unknown> {
    return remote();
  }
}

@ServiceClient('shop', { path: '/catalog', interceptors: [envelope({ ok: 0, allowEmpty: true })] })
class CatalogWithVoid extends WrappedCatalog {}

@ServiceClient('shop', { path: '/catalog', interceptors: [envelope({ ok: 0 }), Login] })
class PrivateCatalog {
  @Get('private')
  item(): Promise<object> {
    return remote();
  }
}

async function startShop() {
  setEnv({ JM_SNAPSHOT_PATH: tempDir() });
  const nacos = await startNacos();
  const connection = { serverAddr: nacos.serverAddr };
  const spring = await startSpring(connection);
  const { app, listen } = await createStock(
    { ...connection, naming: { calls: { timeoutMs: 60_000 } } },
    { providers: [Catalog, WrappedCatalog, CatalogWithVoid, PrivateCatalog, Login] },
  );
  const http = app.get(NacosHttpService);
  app.use(http.proxy(() => ({ service: 'shop' })));
  const gatewayPort = await listen();
  const feign = (method: string, value = '') => spring('feign', { method, value });
  await eventually(() => feign('item', 'item'), 60_000);
  return { app, http, feign, gatewayPort, catalog: app.get(Catalog), port: nacos.instances('shop')[0].port };
}

let shop: Awaited<ReturnType<typeof startShop>>;
let stop: () => Promise<void>;
beforeAll(async () => void (shop = await startShop().finally(() => (stop = deferCleanups()))), 480_000);
afterAll(() => stop());

/** As the Spring app reports what Feign got: numbers as text, and bytes as Base64. */
function toReport(value: unknown): unknown {
  if (Buffer.isBuffer(value)) return value.toString('base64');
  if (Array.isArray(value)) return value.map(toReport);
  if (typeof value === 'number') return String(value);
  if (typeof value !== 'object' || value === null) return value ?? null;
  return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, toReport(one)]));
}

function buildUpload() {
  const form = new FormData();
  form.set('note', AWKWARD);
  form.set('file', new Blob([EVERY_BYTE], { type: 'image/png' }), '苹果.png');
  return form;
}

describe('a @ServiceClient gets the value that Feign gets', () => {
  type Case = [title: string, feign: [string, string?], call: (catalog: Catalog) => Promise<unknown>, value: unknown];
  const texts = [AWKWARD, '1.10', '482913', MAX_LONG, 'true', 'null', '"quoted"', '[Shop] code', '{"a":1.10}', ' a\n'];
  const upload = { note: AWKWARD, fileName: '苹果.png', type: 'image/png', content: EVERY_BYTE.toString('base64') };
  const numbers = [
    ['long', 42],
    ['long', MAX_LONG],
    ['long', '-9007199254740993'],
    ['decimal', 0.1],
    ['decimal', PRICE.total],
    ['decimal', '0.12345678901234567891'],
  ] as const;

  it.each<Case>([
    ...texts.map((text): Case => [`the String ${JSON.stringify(text)}`, ['text', text], (c) => c.text(text), text]),
    ['a String body', ['postText', AWKWARD], (c) => c.post('text', AWKWARD), AWKWARD],
    ...['bytes', 'export', 'untyped'].map((name): Case => [name, ['download', name], (c) => c.get(name), EVERY_BYTE]),
    ['bytes that could be text', ['postBytes', '123'], (c) => c.post('bytes', Buffer.from('123')), Buffer.from('123')],
    ['a Resource', ['resource'], (c) => c.get('resource'), EVERY_BYTE],
    ['a byte[] body', ['postBytes'], (c) => c.post('bytes', EVERY_BYTE), EVERY_BYTE],
    ...numbers.map(([type, value]): Case => [
      `the ${type} ${value}`,
      [type, `${value}`],
      (c) => c.get(type, { value }),
      value,
    ]),
    [
      'numbers in a body',
      ['price', JSON.stringify(PRICE)],
      (c) => c.post('price', { ...PRICE, id: BigInt(MAX_LONG) }),
      PRICE,
    ],
    ['a date in a query', ['times', AT], (c) => c.get('times', { at: new Date(AT) }), TIMES],
    [
      'dates in a body',
      ['postTimes', JSON.stringify(TIMES)],
      (c) => c.post('times', { ...TIMES, instant: new Date(AT), legacy: new Date(AT) }),
      TIMES,
    ],
    ['a map', ['map', AWKWARD], (c) => c.post('map', { [MAX_LONG]: [AWKWARD] }), { [MAX_LONG]: [AWKWARD] }],
    ['null', ['item', 'nothing'], (c) => c.get('nothing'), undefined],
    ['a nested query', ['search', AWKWARD], (c) => c.get('search', SEARCH), SEARCH],
    ['a list with commas', ['search', AWKWARD], (c) => c.searchWithCommas(SEARCH), SEARCH],
    ['a form', ['form', AWKWARD], (c) => c.form(SEARCH), SEARCH],
    ['a multipart form', ['upload', AWKWARD], (c) => c.post('upload', buildUpload()), upload],
    ['gzip', ['item', 'gzip'], (c) => c.get('gzip'), APPLE],
    ['text in GBK', ['gbkText'], (c) => c.get('gbk', { type: 'text/plain' }), JSON.stringify(APPLE)],
    ['JSON in GBK', ['gbkJson'], (c) => c.get('gbk', { type: 'application/json' }), APPLE],
    ['a redirect', ['item', 'moved'], (c) => c.get('moved'), APPLE],
    ['an XML converter that comes first', ['parcel'], (c) => c.get('parcel'), { sku: 'a1', count: 3 }],
  ])('for %s', async (_, feignCall, call, value) => {
    expect(await shop.feign(...feignCall)).toEqual(toReport(value));
    expect(await call(shop.catalog)).toEqual(value);
  });

  it('for a String that holds JSON, if the method asks for JSON', async () => {
    const text = await shop.feign('text', JSON.stringify(APPLE));
    expect(await shop.catalog.textAsJson(text)).toEqual(APPLE);
  });

  it('for an envelope, also one sent as text', async () => {
    const wrapped = shop.app.get(WrappedCatalog);
    expect([await wrapped.get('wrapped/a1'), (await shop.feign('wrapped', 'a1')).data]).toEqual([APPLE, APPLE]);
    expect([await wrapped.get('wrapped-text'), (await shop.feign('wrappedText')).data]).toEqual([APPLE, APPLE]);
    const body = { code: 1004, msg: '没有这个商品', data: null };
    expect(await shop.feign('wrapped', 'b2')).toEqual(toReport(body));
    await expect(wrapped.get('wrapped/b2')).rejects.toMatchObject({ service: 'shop', status: 200, body });
  });

  it('with a token that expires', async () => {
    const items: object[] = [];
    while (items.length < 5) items.push(await shop.app.get(PrivateCatalog).item());
    const expected = { items: Array(5).fill(APPLE), logins: 3 };
    expect({ items, logins: shop.app.get(Login).logins }).toEqual(expected);
    expect(await shop.feign('privateItems', '5')).toEqual(toReport(expected));
  });
});

describe('a @ServiceClient changes nothing in silence', () => {
  it('gets an object from a JSON converter that also lists plain text', async () => {
    const direct = await shop.http.fetch('http://shop/catalog/label', { headers: { accept: 'text/plain' } });
    expect([direct.status, direct.headers.get('content-type')]).toEqual([200, expect.stringMatching(/^text\/plain/)]);
    expect(await shop.catalog.get('label')).toEqual({ text: 'new' });
  });

  it.each(['json-file', 'json-attachment'])('gets the text of %s as it was sent', async (name) => {
    expect(await shop.catalog.get(name)).toBe(JSON.stringify(APPLE));
  });

  it('asks whether a reply is a bare stream or from a JSON converter that lists all types', async () => {
    for (const name of ['note', 'json-stream']) await expect(shop.catalog.get(name)).rejects.toThrow('JSON or a file');
    expect(await shop.catalog.getJson('note')).toEqual({ text: 'new' });
    expect(await shop.app.get(WrappedCatalog).get('wrapped-note')).toEqual({ text: 'new' });
  });

  it('asks whether an empty 200 is from a void method, since a stopped request gets the same', async () => {
    const wrapped = shop.app.get(WrappedCatalog);
    for (const path of ['void', 'stopped']) await expect(wrapped.get(path)).rejects.toThrow('allowEmpty');
    expect(await wrapped.get('no-content')).toBeUndefined();
    expect(await shop.app.get(CatalogWithVoid).get('void')).toBeUndefined();
  });

  it('tells a decimal from a String that is labelled as JSON', async () => {
    expect(await shop.catalog.get('decimal', { value: '19.90' })).toBe(19.9);
    await expect(shop.catalog.get('version')).rejects.toThrow("responseType 'text'");
  });

  it.each(['a,b', ' a', ''])('refuses the lone item %j, which Spring would change', async (name) => {
    const direct = await shop.http.fetch(`http://shop/catalog/names?names=${encodeURIComponent(name)}`);
    expect(await direct.json()).not.toEqual([name]);
    await expect(shop.catalog.get('names', { names: [name] })).rejects.toThrow('Spring would change it');
    expect(await shop.catalog.get('names', { names: [name, 'c'] })).toEqual([name, 'c']);
  });
});

describe('fetch and the gateway give the bytes of a direct call', () => {
  const query = (values: Record<string, string>) => new URLSearchParams(values).toString();
  const json = (value: object) => new Blob([JSON.stringify(value)], { type: 'application/json' });
  const search = { name: AWKWARD, ids: `1,${MAX_LONG}`, 'page.size': '20' };

  /** Without decoding and without following a redirect. */
  async function exchange(port: number, path: string, init: RequestInit) {
    const encoded = new Request('http://shop', init);
    const headers = { ...Object.fromEntries(encoded.headers), 'accept-encoding': 'gzip' };
    const sent = request({ host: '127.0.0.1', port, path, method: encoded.method, headers, agent: false });
    sent.end(Buffer.from(await encoded.arrayBuffer()));
    const [reply] = (await once(sent, 'response')) as [IncomingMessage];
    const { 'content-type': type, 'content-encoding': encoding, location } = reply.headers;
    const target = location && new URL(location, 'http://shop').pathname;
    return { status: reply.statusCode, type, encoding, target, body: await buffer(reply) };
  }

  async function read(response: Response) {
    const { status, redirected, headers } = response;
    return { status, redirected, type: headers.get('content-type'), body: Buffer.from(await response.arrayBuffer()) };
  }

  const requests: [path: string, body?: RequestInit['body'], status?: number][] = [
    ...['1.10', AWKWARD, '{"a":1.10}'].map((value): [string] => [`text?${query({ value })}`]),
    ...['bytes', 'resource', 'export', 'untyped', 'nothing', 'gzip', 'parcel'].map((path): [string] => [path]),
    ...['wrapped/a1', 'wrapped/b2', 'wrapped-text'].map((path): [string] => [path]),
    [`long?value=${MAX_LONG}`],
    [`decimal?value=${PRICE.total}`],
    [`times?at=${AT}`],
    [`search?${query(search)}`],
    ['gbk?type=text/plain'],
    ['gbk?type=application/json'],
    ['text', AWKWARD],
    ['bytes', new Blob([EVERY_BYTE], { type: 'application/octet-stream' })],
    ['price', json(PRICE)],
    ['times', json(TIMES)],
    ['map', json({ [MAX_LONG]: [AWKWARD] })],
    ['form', new URLSearchParams(search)],
    ['upload', buildUpload()],
    ['moved', undefined, 302],
    ['private', undefined, 401],
  ];

  it.each(requests.map(([path, body, status = 200]) => ({ path, body, status, method: body ? 'POST' : 'GET' })))(
    'for $method $path',
    async ({ path: end, method, body, status }) => {
      const path = `/catalog/${end}`;
      const init = { method, body, headers: { authorization: 'expired' } };
      const direct = await exchange(shop.port, path, init);
      expect(direct.status).toBe(status);
      expect(await exchange(shop.gatewayPort, path, init)).toEqual(direct);
      const fetched = await read(await fetch(`http://127.0.0.1:${shop.port}${path}`, init));
      expect(await read(await shop.http.fetch(`http://shop${path}`, init))).toEqual(fetched);
    },
  );
});
