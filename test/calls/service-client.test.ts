import { describe, expect, it, jest } from '@jest/globals';
import { All, Body, Get, Header, Headers, Injectable, Param, Post, Put, Query, Req, type Type } from '@nestjs/common';
import fc from 'fast-check';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { format, inspect } from 'node:util';
import { firstValueFrom as first, isObservable, Observable, of } from 'rxjs';
import { parseExactJson } from '../../lib/calls/http/exact-json.js';
import { type FallbackOf, remote, ServiceCallError, ServiceClient } from '../../lib/index.js';
import { startApp } from '../support/app.js';
import { reservePort } from '../support/ports.js';
import { type Handler, startBackend, startCaller } from './helpers.js';

type Done = Promise<void>;
type Unrecorded = Promise<any> & Observable<any>;

@ServiceClient('stock', { path: '/api/', headers: async () => ({ 'X-Token': 'secret', 'X-None': undefined }) })
class StockClient {
  @Get('items/:sku')
  item(@Param('sku') _sku: unknown, @Query('at') _at?: unknown, @Headers('X-Note') _note?: unknown): Promise<any> {
    return remote();
  }

  @Get(':shop/files/*path')
  @Header('Accept', 'text/csv')
  file(@Param() _params: object, @Query() _query?: object, _signal?: AbortSignal): Observable<any> {
    return remote();
  }

  @Post()
  send(@Body() _body: unknown, @Headers() _headers?: object): Promise<any> {
    return remote();
  }

  @Put('fields')
  async fields(@Body('a') _a: number, @Body('b') _b?: string): Promise<string> {
    return (await remote<{ body: string }>({ idempotent: true })).body;
  }

  @Get('export')
  export(): Promise<Readable> {
    return remote({ responseType: 'stream' });
  }

  @Post('done')
  done(): Done {
    return remote();
  }

  @Get('either')
  either(): Unrecorded {
    return remote();
  }
}

async function clientOf<T>(type: Type<T>, handler?: Handler, providers: Type[] = []) {
  const { nacos, list } = await startCaller();
  const backend = await startBackend(handler);
  await list(backend.port);
  const { app } = await startApp({ serverAddr: nacos.serverAddr }, { providers: [type, ...providers] });
  return { ...backend, list, client: app.get(type) };
}

describe('a @ServiceClient', () => {
  it('keeps any argument as text in the path and the query', async () => {
    const { client } = await clientOf(StockClient);
    const anyText = fc.oneof(
      fc.string({ unit: 'grapheme', minLength: 1 }),
      fc.constantFrom('../x', 'a/b?c#d', '%2e', '&a=1', ':sku'),
    );
    const property = fc.asyncProperty(
      anyText.filter((one) => !/^\.\.?$/.test(one)),
      async (value) => {
        const [path, query] = (await client.item(value, value)).url.split('?');
        expect(path.split('/').map(decodeURIComponent)).toEqual(['', 'api', 'items', value]);
        expect([...new URLSearchParams(query)]).toEqual([['at', value]]);
      },
    );
    await fc.assert(property, { seed: 13, numRuns: 60 });
  });

  it('refuses an argument that cannot stay text, and sends nothing', async () => {
    const { client, seen } = await clientOf(StockClient);
    const cases = [
      ['..'],
      ['.'],
      [''],
      [undefined],
      [{}],
      ['\ud800'],
      ['a', new Blob([])],
      ['a', 1, 'x\r\nX-Evil: 1'],
      ['a', 1, '早'],
    ];
    for (const [sku, at, note] of cases) {
      await expect(client.item(sku, at, note)).rejects.toMatchObject({
        code: 'INVALID_ARGUMENT',
        message: expect.stringMatching(/^StockClient.item was not sent/),
      });
    }
    await expect(first(client.file({ shop: 's', path: 'a/../b' }))).rejects.toThrow('"path" must not be');
    expect(seen.requests).toBe(0);
  });

  it('sends lists, dates, objects of parameters and headers', async () => {
    const { client } = await clientOf(StockClient);
    const item = await client.item(12n, [new Date(0), null, true], 'é');
    expect(item.url).toBe('/api/items/12?at=1970-01-01T00%3A00%3A00.000Z&at=true');
    expect(item.headers).toMatchObject({ 'x-token': 'secret', 'x-note': 'é' });
    expect(item.headers).not.toHaveProperty('x-none');
    expect(await first(client.file({ shop: 's', path: 'a b/c' }, { x: 0, y: undefined, z: '' }))).toMatchObject({
      url: '/api/s/files/a%20b/c?x=0&z=',
      headers: { accept: 'text/csv' },
    });
  });

  it('encodes each kind of body', async () => {
    const { client } = await clientOf(StockClient);
    const sent = async (...args: Parameters<StockClient['send']>) => {
      const { body, headers } = await client.send(...args);
      return [headers['content-type']?.split(';')[0], body];
    };
    const form = new FormData();
    form.set('file', new Blob(['hello']), 'a.txt');
    expect(await sent({ id: 2n ** 63n - 1n })).toEqual(['application/json', '{"id":"9223372036854775807"}']);
    expect(await sent(0)).toEqual(['application/json', '0']);
    expect(await sent(undefined)).toEqual([undefined, '']);
    expect(await sent('早')).toEqual(['text/plain', '早']);
    expect(await sent(new Uint8Array([97, 98, 99]).subarray(1))).toEqual(['application/octet-stream', 'bc']);
    expect(await sent(Readable.from(['a', 'b']))).toEqual(['application/octet-stream', 'ab']);
    expect(await sent(form)).toEqual(['multipart/form-data', expect.stringContaining('hello')]);
    const urlEncoded = 'application/x-www-form-urlencoded';
    expect(await sent(new URLSearchParams({ a: '&' }))).toEqual([urlEncoded, 'a=%26']);
    expect(await sent({ a: [1, 2] }, { 'Content-Type': urlEncoded })).toEqual([urlEncoded, 'a=1&a=2']);
    expect(await client.fields(1)).toBe('{"a":1}');
  });

  it('decodes a reply by its type', async () => {
    let reply: [string, string | Buffer];
    const { client } = await clientOf(StockClient, (_, response) =>
      response.setHeader('Content-Type', reply[0]).end(reply[1]),
    );
    const decoded = (...given: typeof reply) => ((reply = given), client.item('a'));
    const json = 'application/json';
    expect(await decoded(json, '\ufeff{"id":9007199254740993,"n":9007199254740991}')).toEqual({
      id: '9007199254740993',
      n: 9007199254740991,
    });
    expect(await decoded('application/problem+json', '-9223372036854775808')).toBe('-9223372036854775808');
    expect(await decoded(json, '')).toBeUndefined();
    expect(await decoded(json, 'a String from Spring')).toBe('a String from Spring');
    expect(await decoded('text/plain;charset=GBK', Buffer.from([0xd4, 0xe7]))).toBe('早');
    expect(await decoded('image/png', Buffer.from([0xff]))).toEqual(Buffer.from([0xff]));
    await expect(decoded(json, '{"secret')).rejects.toThrow('"stock" answered 200, but its body is not valid JSON.');
    reply = [json, '[1]'];
    expect(await text(await client.export())).toBe('[1]');
  });

  it('reads any JSON as JSON.parse does, but for the numbers that it would change', () => {
    const leaf = fc.oneof(
      fc.bigInt({ min: -(2n ** 70n), max: 2n ** 70n }),
      fc.maxSafeInteger(),
      fc.double({ min: -9e15, max: 9e15, noNaN: true }),
      fc.stringMatching(/^[\\" ]{0,2}\d{14,20}[\\" ]{0,2}$/),
    );
    const property = fc.property(fc.array(leaf), fc.nat(20), (values, padding) => {
      const texts = values.map((value) => (typeof value === 'bigint' ? String(value) : JSON.stringify(value)));
      const expected = texts.map((one, index) =>
        typeof values[index] === 'bigint' && Number(one).toLocaleString('en', { useGrouping: false }) !== one
          ? one
          : JSON.parse(one),
      );
      expect(parseExactJson(`${' '.repeat(padding)}[${texts.join()}]`)).toEqual(expected);
      texts.forEach((one, index) => expect(parseExactJson(' '.repeat(padding) + one)).toEqual(expected[index]));
    });
    fc.assert(property, { seed: 13, numRuns: 300 });
  });

  it('sends a promise at once, and an observable for each subscriber', async () => {
    const { client, seen, server } = await clientOf(StockClient);
    const file$ = client.file({ shop: 's', path: 'p' });
    void client.item('a');
    await once(server, 'request');
    expect([isObservable(file$), 'then' in file$, seen.requests]).toEqual([true, false, 1]);
    await Promise.all([first(file$), first(file$)]);
    expect(seen.requests).toBe(3);
    expect([(await client.either()).url, (await first(client.either())).url]).toEqual(['/api/either', '/api/either']);
  });

  it('sends at once if the return type is an alias, and again only for a second subscriber', async () => {
    const { client, seen, server } = await clientOf(StockClient);
    void client.done();
    expect((await once(server, 'request'))[0].url).toBe('/api/done');
    const either$ = client.either();
    await once(server, 'request');
    await first(either$);
    expect(seen.requests).toBe(2);
    await first(either$);
    expect(seen.requests).toBe(3);
  });

  it('aborts a call with an alias as its type when it is unsubscribed', async () => {
    const { client, server } = await clientOf(StockClient, () => undefined);
    const subscription = client.either().subscribe();
    const [, response] = await once(server, 'request');
    subscription.unsubscribe();
    await once(response, 'close');
    expect(response.writableEnded).toBe(false);
  });

  it('aborts when it is unsubscribed, or by a signal among its arguments', async () => {
    const { client, server } = await clientOf(StockClient, () => undefined);
    const subscription = client.file({ shop: 's', path: 'p' }).subscribe();
    const [, response] = await once(server, 'request');
    subscription.unsubscribe();
    await once(response, 'close');
    const call$ = client.file({ shop: 's', path: 'p' }, {}, AbortSignal.timeout(20));
    await expect(first(call$)).rejects.toMatchObject({ name: 'TimeoutError' });
  });

  it('fails with the service, status and body, and logs none of the secrets', async () => {
    const { client } = await clientOf(StockClient, (_, response) =>
      response.writeHead(404, { 'Content-Type': 'application/json', 'X-Why': 'secret' }).end('{"why":"secret"}'),
    );
    for (const error of await Promise.all(
      [client.item('secret'), client.export()].map((call) => call.catch((caught) => caught)),
    )) {
      expect(error).toBeInstanceOf(ServiceCallError);
      expect(error).toMatchObject({ code: 'CALL_FAILED', service: 'stock', status: 404, body: { why: 'secret' } });
      expect(error.headers['x-why']).toBe('secret');
      expect([inspect(error), format('%o', error), JSON.stringify(error)].join()).not.toContain('secret');
    }
  });
});

describe('a fallback', () => {
  @Injectable()
  class Cache {
    readonly value = 'cached';
  }

  @Injectable()
  class PricesFallback implements FallbackOf<Prices> {
    constructor(private readonly cache: Cache) {}

    price(status: number, _currency: string | undefined, error: ServiceCallError) {
      return `${this.cache.value} ${status} ${error.status ?? error.code}`;
    }

    watch() {
      return of('from a stream');
    }
  }

  class Prices {
    @Get(':status')
    price(@Param('status') _status: number, @Query('currency') _currency?: string): Promise<string> {
      return remote();
    }

    @Get('500')
    watch(): Observable<string> {
      return remote();
    }

    @Get('500')
    other(): Promise<string> {
      return remote();
    }
  }

  const byPath: Handler = (request, response) => response.writeHead(Number(request.url!.slice(1))).end();

  it('takes over when the service cannot answer, and not when it says no', async () => {
    @ServiceClient('stock', { fallback: PricesFallback })
    class Client extends Prices {}
    const { client } = await clientOf(Client, byPath, [PricesFallback, Cache]);
    expect([await client.price(503), await client.price(429)]).toEqual(['cached 503 503', 'cached 429 429']);
    expect(await first(client.watch())).toBe('from a stream');
    await expect(client.price(404)).rejects.toMatchObject({ status: 404 });
    await expect(client.other()).rejects.toMatchObject({ status: 500 });
    await expect(clientOf(Client)).rejects.toThrow("can't resolve dependencies");
  });

  it('needs no provider if it has no dependencies', async () => {
    class Codes {
      price = (...args: any[]) => args.at(-1).code;
    }
    @ServiceClient('nobody', { fallback: Codes })
    class Missing extends Prices {}
    @ServiceClient('dead', { fallback: Codes })
    class Dead extends Missing {}
    expect(await (await clientOf(Missing)).client.price(200)).toBe('NO_INSTANCE');
    const { client, list } = await clientOf(Dead);
    await list(await reservePort(), {}, 'dead');
    expect(await client.price(200)).toBe('CALL_FAILED');
  });
});

describe('a wrong declaration', () => {
  const start = (type: Type) => startApp({}, { providers: [type] });

  it('fails the start, naming each method', async () => {
    @ServiceClient('stock')
    class Bad {
      @Get(':id') unbound(): Promise<void> {
        return remote();
      }
      @Get() unused(@Param('id') _id: string): Promise<void> {
        return remote();
      }
      @Get() bare(_id: string): Promise<void> {
        return remote();
      }
      @Get() withBody(@Body() _body: object): Promise<void> {
        return remote();
      }
      @Post() twoBodies(@Body() _a: object, @Body('b') _b: object): Promise<void> {
        return remote();
      }
      @Get() request(@Req() _request: object): Promise<void> {
        return remote();
      }
      @Get('items/{id}') spring(@Param('id') _id: string): Promise<void> {
        return remote();
      }
      @Get(['a', 'b']) twoPaths(): Promise<void> {
        return remote();
      }
      @All() all(): Promise<void> {
        return remote();
      }
      @Get() sync(): string {
        return remote() as never;
      }
      noRoute(@Query('a') _a: string): Promise<void> {
        return remote();
      }
      helper() {
        return this.all();
      }
    }
    const error = await start(Bad).catch((caught) => caught);
    const named = [...error.message.matchAll(/Bad\.(\w+) is declared wrongly/g)].map(([, name]) => name);
    expect(named).toEqual(Object.getOwnPropertyNames(Bad.prototype).slice(1, -1));
    expect(error.message).toContain(
      "Bad.unbound is declared wrongly: its path has :id, but no parameter has @Param('id').",
    );
  });

  it('is not taken from the text of a method, and a missing route fails the call', async () => {
    @ServiceClient('stock')
    class Plain {
      describe() {
        return 'a remote(ish) service';
      }
      noRoute(): Promise<void> {
        return remote();
      }
    }
    const client = (await start(Plain)).app.get(Plain);
    expect(client.describe()).toBe('a remote(ish) service');
    expect(() => client.noRoute()).toThrow('has a route decorator');
  });

  it.each(['path', 'method', '__headers__', '__routeArguments__'])(
    'is not blamed for a Nest that keeps %s elsewhere',
    async (moved) => {
      const define = Reflect.defineMetadata as (...args: unknown[]) => void;
      const otherNest = jest
        .spyOn(Reflect, 'defineMetadata')
        .mockImplementation((key, ...rest) => define(key === moved ? 'elsewhere' : key, ...rest));
      @ServiceClient('stock')
      class Good {}
      otherNest.mockRestore();
      await expect(start(Good)).rejects.toThrow('cannot read the route decorators of this release of @nestjs/common');
    },
  );

  it.each([
    ['http://stock', {}, 'give a service name'],
    ['', {}, 'The service ""'],
    ['stock', { timeout: 1 }, 'the option timeout is unknown'],
    ['stock', { fallback: undefined }, 'circular import'],
  ])('of the class fails the start too (%s, %j)', async (service, options, message) => {
    @ServiceClient(service, options)
    class Bad {}
    await expect(start(Bad)).rejects.toThrow(message);
  });
});
