import { describe, expect, it } from '@jest/globals';
import { Body, Get, Injectable, Post, Query, type Type } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Readable } from 'node:stream';
import {
  type CallInterceptor,
  type CallRequest,
  envelope,
  NacosValue,
  remote,
  type RemoteOptions,
  ServiceCallError,
  ServiceClient,
  type ServiceClientOptions,
} from '../../lib/index.js';
import { type FakeService } from '../../tools/testing/fake-service.js';
import { NacosTestingModule } from '../../tools/testing/index.js';
import { closeAfterTest } from '../support/app.js';

async function start(options: ServiceClientOptions, users: FakeService, providers: Type[] = []) {
  @ServiceClient('users', options)
  class Users {
    @NacosValue('users.timeout', { default: 30 }) declare readonly timeoutMs: number;
    own?: RemoteOptions;

    @Get('me')
    get(@Query() _query?: object): Promise<any> {
      return remote(this.own);
    }

    @Post()
    post(@Body() _body: unknown): Promise<any> {
      return remote();
    }

    @Get()
    quick(): Promise<any> {
      return remote({ timeoutMs: this.timeoutMs });
    }
  }
  const imports = [NacosTestingModule.forRoot({ answers: { users }, services: { users: ['a:1', 'b:2'] } })];
  return closeAfterTest(await Test.createTestingModule({ imports, providers: [Users, ...providers] }).compile()).get(
    Users,
  );
}

@Injectable()
class Tokens {
  current = 1;
}

@Injectable()
class Auth implements CallInterceptor {
  constructor(private readonly tokens: Tokens) {}

  async intercept(request: CallRequest, next) {
    const send = () => next({ ...request, headers: { ...request.headers, Authorization: `t${this.tokens.current}` } });
    const response = await send();
    if (response.status !== 401) return response;
    this.tokens.current++;
    return send();
  }
}

const never = () => new Promise<never>(() => undefined);
const fallback = class {
  get = (_query, error) => `fallback ${error.code}`;
};

describe('an interceptor', () => {
  it('gets its providers, and may send again unless the body was a stream', async () => {
    const answer: FakeService = ({ headers, body }) =>
      headers.authorization === 't2' && !Buffer.isBuffer(body)
        ? { code: 0, data: body }
        : new Response('', { status: 401 });
    const options = { interceptors: [envelope({ ok: 0 }), Auth] };
    const users = await start(options, answer, [Auth, Tokens]);
    expect(await users.post({ a: 1 })).toEqual({ a: 1 });
    await expect(users.post(Readable.from(['a']))).rejects.toThrow('a stream, which can be sent only once');
    await expect(start(options, answer)).rejects.toThrow("can't resolve dependencies");
    await expect(start({ interceptors: [undefined!] }, answer)).rejects.toThrow('circular import');
  });

  it('runs once, the first outermost, outside the retries and inside the fallback', async () => {
    const steps: string[] = [];
    const noting = (name: string) => async (request, next) => {
      steps.push(name);
      const response = await next(request);
      steps.push(`${name} ${response.status}`);
      return response;
    };
    class Inner {
      intercept = noting('inner');
    }
    const busy = () => (steps.push('try'), new Response('', { status: 503 }));
    const users = await start({ interceptors: [noting('outer'), Inner], fallback }, busy);
    expect(await users.get()).toBe('fallback CALL_FAILED');
    expect(steps).toEqual(['outer', 'inner', 'try', 'try', 'inner 503', 'outer 503']);
  });

  it('is held to the deadline and the signal, and sends nothing after them', async () => {
    let sendLate!: () => Promise<unknown>;
    let requests = 0;
    const late = (request, next) => ((sendLate = () => next(request)), never());
    const users = await start({ interceptors: [late] }, () => requests++);
    await expect(users.quick()).rejects.toMatchObject({
      code: 'CALL_TIMEOUT',
      message: expect.stringContaining('30ms'),
    });
    await expect(sendLate()).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
    users.own = { signal: AbortSignal.timeout(10) };
    await expect(users.get()).rejects.toMatchObject({ name: 'TimeoutError' });
    expect(requests).toBe(0);

    const again = (request, next) => next(request).catch(() => next(request));
    const silent = await start({ interceptors: [again] }, () => (requests++, never()));
    await expect(silent.quick()).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
    expect(requests).toBeLessThanOrEqual(1);
  });

  it('keeps its own error, and cannot send a broken header', async () => {
    const error = new Error('no token');
    await expect((await start({ interceptors: [() => Promise.reject(error)], fallback }, never)).get()).rejects.toBe(
      error,
    );
    const broken = (request, next) => next({ ...request, headers: { a: 'b\r\nc: d' } });
    await expect((await start({ interceptors: [broken] }, never)).get()).rejects.toThrow('has a line break');
    await expect((await start({ interceptors: [() => undefined!] }, never)).get()).rejects.toThrow('must return');
  });
});

it('envelope() unwraps a success, also as text, and no fallback hides another code', async () => {
  let answer: unknown;
  const interceptors = [envelope({ ok: '00', code: 'status', data: 'result', message: 'why' })];
  const users = await start({ interceptors, fallback }, () => answer);
  const given = (reply: unknown) => ((answer = reply), users.get());
  expect(await given({ status: '00', result: [1] })).toEqual([1]);
  expect(await given(new Response('{"status":"00","result":1234567890123456789}'))).toBe('1234567890123456789');
  for (const body of [{ status: 'A1', why: 'no such user' }, { result: 1 }, null, undefined]) {
    const error = await given(body).catch((caught) => caught);
    expect(error).toBeInstanceOf(ServiceCallError);
    expect([error.status, error.body, error.retryable]).toEqual([200, body, false]);
  }
  users.own = { responseType: 'buffer' };
  expect(await given(new Response('a,b'))).toEqual(Buffer.from('a,b'));
  await expect(given({ status: 'A1', why: 'no such file' })).rejects.toThrow('the code "A1": "no such file"');
});

it('envelope() takes an empty reply as a success if its status or the option says so', async () => {
  let answer: () => unknown;
  const strict = await start({ interceptors: [envelope({ ok: 0 })] }, () => answer());
  const lenient = await start({ interceptors: [envelope({ ok: 0, allowEmpty: true })] }, () => answer());
  answer = () => new Response(null, { status: 204 });
  expect([await strict.post({}), await lenient.post({})]).toEqual([undefined, undefined]);
  answer = () => new Response(null, { status: 200 });
  await expect(strict.post({})).rejects.toThrow('If its method is void, give envelope() { allowEmpty: true }');
  expect(await lenient.post({})).toBeUndefined();
  const head = { service: 'users', method: 'HEAD', path: '/', headers: {} };
  const empty = { status: 200, headers: {}, body: undefined };
  expect(await envelope({ ok: 0 })(head, async () => empty)).toEqual(empty);
  for (const body of [{ code: 1004 }, {}, null]) {
    answer = () => body;
    await expect(lenient.post({})).rejects.toMatchObject({ status: 200, body });
  }
});

it('envelope() fails where the data may be in a field of another name', async () => {
  let answer: object;
  const users = await start({ interceptors: [envelope({ ok: 0, ignore: ['tookMs'] })], fallback }, () => answer);
  const given = (fields: object) => ((answer = { code: 0, msg: 'ok', ...fields }), users.get());
  for (const fields of [{}, { result: null }, { success: true, timestamp: 1, traceId: 'a', tookMs: 3 }])
    expect(await given(fields)).toBeUndefined();
  expect(await given({ data: null, other: 1 })).toBeNull();
  for (const result of [{ id: 1 }, [], 0, false, ''])
    await expect(given({ result })).rejects.toThrow('Give envelope() { data: "result" }, or { ignore: ["result"] }');
});

it('remote() gives the full response, adds headers, and parses JSON that is labelled as text', async () => {
  const users = await start(
    { headers: { a: 'class', b: 'class' } },
    ({ headers: { a, b } }) => new Response(JSON.stringify([a, b]), { status: 201, headers: { 'x-total': '7' } }),
  );
  expect(await users.get()).toBe('["class","class"]');
  users.own = { fullResponse: true, headers: { B: 'own' }, responseType: 'json' };
  expect(await users.get()).toMatchObject({ status: 201, headers: { 'x-total': '7' }, body: ['class', 'own'] });
});

it('a query is written as Spring binds it', async () => {
  const users = await start({}, ({ query }) => query);
  const query = { page: { size: 20, sort: { by: 'a' } }, ids: [1, 2], items: [{ id: 1 }], tags: new Map([['a', 'b']]) };
  const nested = { 'page.size': '20', 'page.sort.by': 'a', 'items[0].id': '1', 'tags[a]': 'b' };
  expect(await users.get(query)).toEqual({ ...nested, ids: ['1', '2'] });
  for (const names of [['a,b'], new Set(['a,b']), ['a,b', null], [' a'], ['']])
    await expect(users.get({ names })).rejects.toThrow("queryArrays: 'repeat'");
  expect(await users.get({ names: ['a,b', ' c', ''] })).toEqual({ names: ['a,b', ' c', ''] });
  users.own = { queryArrays: 'repeat' };
  expect(await users.get({ names: ['a,b'] })).toEqual({ names: 'a,b' });
  users.own = { queryArrays: 'comma' };
  expect(await users.get({ ...query, text: 'a,b' })).toEqual({ ...nested, ids: '1,2', text: 'a,b' });
  await expect(users.get({ names: ['a,b'] })).rejects.toThrow('has a comma');
});
