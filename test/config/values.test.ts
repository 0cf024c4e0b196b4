import { describe, expect, test } from '@jest/globals';
import { toDurationMs, toNumber } from '../../lib/config/values/conversions.js';
import { startApp } from '../support/app.js';
import { setEnv } from '../support/cleanup.js';
import { deadAddress } from '../support/fault-proxy.js';
import { boot, failureOf, nacosWith, startOrders } from './support.js';

/** The merged values of two documents. */
async function layered(lower: string, higher: string, extension = 'yaml') {
  const documents = { 'common.yaml': lower, [`orders.${extension}`]: higher };
  return (await boot(documents, { config: { imports: ['common.yaml'], fileExtension: extension as 'yaml' } })).config;
}

describe('layers', () => {
  test('lie in order: defaults, imports, APP, APP.EXT, APP-PROFILE.EXT, overrides', async () => {
    const order = [
      'defaults',
      'a.yaml',
      'b.yaml',
      'orders',
      'orders.yaml',
      'orders-dev.yaml',
      'orders-eu.yaml',
      'overrides',
    ];
    const valuesOf = (layer: string) =>
      Object.fromEntries(order.slice(order.indexOf(layer)).map((_, i) => [`k${order.length - 1 - i}`, layer]));
    const { config } = await boot(
      Object.fromEntries(order.slice(1, -1).map((id) => [id, JSON.stringify(valuesOf(id))])),
      {
        profiles: 'dev,eu',
        config: { imports: ['a.yaml', 'b.yaml'], defaults: valuesOf('defaults'), overrides: valuesOf('overrides') },
      },
    );

    expect(order.map((_, i) => config.get(`k${i}`))).toEqual(order);
    expect(config.explain('k4')).toMatchObject({
      layer: 'orders.yaml',
      document: { dataId: 'orders.yaml', group: 'DEFAULT_GROUP', namespace: 'public' },
      source: 'server',
      hides: ['orders', 'b.yaml', 'a.yaml', 'defaults'].map((layer) => ({ layer })),
    });
    expect(config.explain('none')).toBeUndefined();
  });

  test('imports come from other groups and namespaces', async () => {
    const nacos = await nacosWith({ 'db.yaml': 'wrong: true' });
    await nacos.publish('db.yaml', 'a: 1', { group: 'SHARED' });
    await nacos.publish('db.yaml', 'b: 2', { group: 'SHOP', namespace: 'infra' });
    const imports = [
      { dataId: 'db.yaml', group: 'SHARED' },
      { dataId: 'db.yaml', namespace: 'infra' },
      { dataId: 'none', optional: true },
    ];
    const { config } = await startOrders({ serverAddr: nacos.serverAddr, config: { group: 'SHOP', imports } });

    expect(config.get('')).toEqual({ a: 1, b: 2 });
  });

  test('with no appName and no imports, no connection opens', async () => {
    const { config, transport } = await startApp({
      serverAddr: await deadAddress(),
      config: { defaults: { 'a.b': 1 } },
    });

    expect(config.get('a')).toEqual({ b: 1 });
    expect(transport.config.connection.state.state).toBe('idle');
  });

  test("a warning names the namespace and group when all of the app's documents are absent", async () => {
    const { log } = await boot({}, { namespace: 'dev' });

    expect(log.lines('warn')).toEqual([
      expect.stringContaining('None of orders, orders.yaml exists in namespace dev, group DEFAULT_GROUP.'),
    ]);
  });

  test.each<[string, string, unknown]>([
    ['m: {a: 1, b: 1}', 'm: {b: 2}', { a: 1, b: 2 }],
    ['m: {a: 1}', 'm: {}', { a: 1 }],
    ['m: {a: 1}', 'm:', { a: 1 }],
    ['m: [a, b, c]', 'm: [x]', ['x']],
    ['m: [{a: 1, b: 1}]', 'm[0].a: 2', [{ a: 2 }]],
    ['m: [a, b]', 'm.0: x', ['x']],
    ['m: [a, b]', 'm[1]: x', ['a', 'x']],
    ['m: [a, b]', 'm: []', []],
    ['m: [a, b]', 'm: x,y', 'x,y'],
    ['m: x,y', 'm: [a]', ['a']],
    ['m: {404: a}', 'm[500]: b', { 404: 'a', 500: 'b' }],
    ['m: {max-items: 1}', 'm: {MAX_ITEMS: 2}', { 'max-items': 2 }],
    ['m: {Ann: 1, ann: 2}', 'm: {ann: 3}', { Ann: 1, ann: 3 }],
    [
      'm: {-1: a, _id: a, /A: a}',
      'm: {1: b, id: b, /a: b}',
      { '-1': 'a', _id: 'a', '/A': 'a', 1: 'b', id: 'b', '/a': 'b' },
    ],
    ['m: {.jpg: a}', 'm: {"^[a-z]+$": b, "[x.y]": c}', { '.jpg': 'a', '^[a-z]+$': 'b', 'x.y': 'c' }],
  ])('%s below %s gives %j', async (lower, higher, expected) => {
    expect((await layered(lower, higher)).get('m')).toEqual(expected);
  });

  test('an empty JSON list replaces a lower one, and null leaves a lower value', async () => {
    const config = await layered('l: [a]\nn: 1', '{"l": [], "n": null, "limit": {"value": 5}}', 'json');

    expect(config.get('')).toEqual({ l: [], n: 1, limit: { value: 5 } });
    expect(config.get('limit')).toEqual({ value: 5 });
  });
});

describe('names', () => {
  test('every spelling finds a key', async () => {
    const config = await layered('myApp.a: 1\nmy-app.b: 2', 'shop: {max-items: 5, errors: {404: x}, tags: [t]}');

    for (const key of ['shop.max-items', 'shop.maxItems', 'SHOP.MAX_ITEMS']) expect(config.get(key)).toBe(5);
    expect([config.get('shop.errors[404]'), config.get('shop.errors.404'), config.get('shop.tags.0')]).toEqual([
      'x',
      'x',
      't',
    ]);
    expect(config.get('MY_APP')).toEqual({ a: 1, b: 2 });
  });

  test('__proto__ is only a key', async () => {
    const config = await layered('__proto__: {admin: true}', 'a: {__proto__: {admin: true}, constructor: 1}');

    expect(Object.keys(config.get<object>('a')!)).toEqual(['__proto__', 'constructor']);
    expect(config.get<{ admin?: boolean }>('')!.admin).toBeUndefined();
    expect([config.get('__proto__.admin'), config.get('toString'), config.get('a.constructor.name')]).toEqual([
      true,
      undefined,
      undefined,
    ]);
  });
});

describe('reads', () => {
  test('get gives a number or boolean only where nothing is lost', async () => {
    const config = await layered(
      'y: [8080, 0.60, -3, on, "on", "1", 012345, 1234e56, 12:30, +86, 1745302981234567169, 0.12345678901234567891, y]',
      '{"j": [1e3, 1.10, 1745302981234567169, 1e999, "2", false]}',
      'json',
    );

    expect(config.get('y')).toEqual([
      8080,
      0.6,
      -3,
      true,
      'on',
      '1',
      '012345',
      '1234e56',
      '12:30',
      '+86',
      '1745302981234567169',
      '0.12345678901234567891',
      'y',
    ]);
    expect(config.get('j')).toEqual([1000, 1.1, '1745302981234567169', '1e999', '2', false]);
    expect(Object.isFrozen(config.get('y'))).toBe(true);
  });

  test('typed reads convert the text, take a fallback, or fail naming the key but not the value', async () => {
    const config = await layered('m: {a: 1}', 'n=010\nb=Yes \nd=30s\nempty=\nbad=s3cr3t', 'properties');

    expect([config.getNumber('n'), config.getBoolean('b'), config.getDuration('d')]).toEqual([10, true, 30_000]);
    expect([config.getNumber('empty', 7), config.getString('empty', 'x'), config.get('none', 1)]).toEqual([7, '', 1]);
    for (const read of ['getNumber', 'getBoolean', 'getDuration'] as const) {
      const error = await failureOf(() => config[read]('bad', undefined as never));
      expect(error).toMatchObject({
        code: 'VALUE_INVALID',
        message: expect.stringContaining('"bad" in orders.properties'),
      });
      expect(error.message).not.toContain('s3cr3t');
    }
    expect(() => config.getString('m')).toThrow('must be text, not a map');
    expect(await failureOf(() => config.getOrThrow('none'))).toMatchObject({ code: 'KEY_NOT_FOUND' });
  });

  test('numbers', () => {
    const accepted = {
      '0x1F': 31,
      '#1F': 31,
      '-0b11': -3,
      '+5': 5,
      ' 1_000 ': 1000,
      '1e3': 1000,
      '.5': 0.5,
      '-.inf': -Infinity,
    };
    expect(Object.keys(accepted).map(toNumber)).toEqual(Object.values(accepted));
    expect(
      ['', '12:30', '1,5', '9007199254740993', '1e999', 'NaN', '0o17', '5px'].filter(
        (text) => toNumber(text) !== undefined,
      ),
    ).toEqual([]);
  });

  test('durations', () => {
    const accepted = {
      '250': 250,
      '1500us': 1.5,
      '2M': 120_000,
      '1d': 86_400_000,
      PT1M30S: 90_000,
      'pt0.5s': 500,
      '-P1DT1H': -90_000_000,
    };
    expect(Object.keys(accepted).map(toDurationMs)).toEqual(Object.values(accepted));
    expect(['', '1h30m', '1.5s', '30 s', '1w', 'P', 'PT'].filter((text) => toDurationMs(text) !== undefined)).toEqual(
      [],
    );
  });
});

describe('placeholders', () => {
  test('the environment enters only by its exact name', async () => {
    setEnv({ REDIS_PORT: 'tcp://192.0.2.1:6379', DB_HOST: 'from-env' });
    const config = await layered(
      'redis.port: 6379\npin: 012345',
      'a: ${redis.port}\nb: ${DB_HOST:x}\nc: ${spring.application.name}-${pin}\nshop_port: ${SHOP_PORT:8080}',
    );

    expect(config.get('')).toMatchObject({ redis: { port: 6379 }, a: '6379', b: 'from-env', c: 'orders-012345' });
    expect(config.getNumber('shop-port')).toBe(8080);
  });

  test('they see the winning layer, in any spelling that some layer uses', async () => {
    const config = await layered('maxWait: 1\na: ${maxWait}/${max-wait}', 'MAX_WAIT: 2');

    expect(config.get('a')).toBe('2/2');
  });

  test('a cycle fails only the reads that meet it', async () => {
    const config = await layered('port: ${port:8080}\nurl: x${port}', 'ok: ${set:${port}}\nset: 1');

    expect(config.get('ok')).toBe('1');
    for (const key of ['port', 'url', '']) expect(() => config.get(key)).toThrow('form a cycle');
  });

  test('a random value is drawn once for each use', async () => {
    const content = 'a: ${random.uuid}\nb: ${random.uuid}\nn: ${random.int[5,7]}';
    const { config, edit } = await boot({ 'orders.yaml': content });
    const before = config.get<object>('');
    await edit(`${content}\nmore: 1`);

    expect(config.get('')).toEqual({ ...before, more: 1 });
    expect(config.get('a')).toMatch(/^[\da-f-]{36}$/);
    expect(config.get('a')).not.toBe(config.get('b'));
    expect([5, 6]).toContain(config.getNumber('n'));
  });
});
