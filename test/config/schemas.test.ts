import { describe, expect, test } from '@jest/globals';
import { type } from 'arktype';
import * as v from 'valibot';
import { z } from 'zod';
import { boot, failureOf } from './support.js';

const LIBRARIES = {
  zod: {
    db: z.strictObject({
      password: z.string(),
      port: z.number(),
      ssl: z.boolean(),
      maxPoolSize: z.number().default(10),
      replicaPorts: z.array(z.number()),
      idleMs: z.number().default(5),
    }),
    union: z.union([z.object({ port: z.number(), password: z.string() }), z.object({ url: z.string() })]),
    bad: z.object({ port: z.number(), mode: z.enum(['a', 'b']), pin: z.string().min(8), host: z.string() }),
  },
  valibot: {
    db: v.strictObject({
      password: v.string(),
      port: v.number(),
      ssl: v.boolean(),
      maxPoolSize: v.optional(v.number(), 10),
      replicaPorts: v.array(v.number()),
      idleMs: v.optional(v.number(), 5),
    }),
    union: v.union([v.object({ port: v.number(), password: v.string() }), v.object({ url: v.string() })]),
    bad: v.object({
      port: v.number(),
      mode: v.picklist(['a', 'b']),
      pin: v.pipe(v.string(), v.minLength(8)),
      host: v.string(),
    }),
  },
  arktype: {
    db: type({
      '+': 'reject',
      password: 'string',
      port: 'number',
      ssl: 'boolean',
      maxPoolSize: 'number = 10',
      replicaPorts: 'number[]',
      idleMs: 'number = 5',
    }),
    union: type({ port: 'number', password: 'string' }).or({ url: 'string' }),
    bad: type({ port: 'number', mode: "'a' | 'b'", pin: 'string >= 8', host: 'string' }),
  },
};

const DOCUMENTS = {
  'a.yaml': 'a: {password: 123456, port: "5432", ssl: 1, max-pool-size: 20, replica_ports: ["1", 2], idle-ms: }',
  'b.properties': 'b.password=123456\nb.port=5432\nb.ssl=on\nb.MAX_POOL_SIZE=20\nb.replica-ports=1, 2',
  'c.yaml': 'c: {password: 1.10, port: "1"}\nbad: {port: s3cr3t-port, mode: Hunter2, pin: 987654}',
};

describe.each(Object.entries(LIBRARIES))('%s', (_, schemas) => {
  const start = () => boot(DOCUMENTS, { config: { imports: Object.keys(DOCUMENTS) } });

  test('gets the names and types that it asks for, from YAML and properties alike', async () => {
    const { config } = await start();
    const expected = { password: '123456', port: 5432, ssl: true, maxPoolSize: 20, replicaPorts: [1, 2], idleMs: 5 };

    expect(config.read('a', schemas.db)).toEqual(expected);
    expect(structuredClone(config.read('b', schemas.db))).toEqual(expected);
    expect(config.read('c', schemas.union)).toEqual({ port: 1, password: '1.10' });
  });

  test('a refusal names each key and its document, and no value', async () => {
    const { config } = await start();
    const { code, message } = await failureOf(() => config.read('bad', schemas.bad));

    expect(code).toBe('VALUE_INVALID');
    expect(message).toMatch(/"bad.port" in c.yaml: [^;]*number/);
    expect(message).toMatch(/"bad.pin" in c.yaml: [^;]*8/);
    expect(message).toContain('"bad.mode" in c.yaml');
    expect(message).toContain('"bad.host" is missing');
    expect(message).not.toMatch(/s3cr3t|hunter2|987654/i);
  });
});

test("a message or an error of the schema's own shows no value", async () => {
  const { config } = await boot({ 'orders.yaml': 'token: Pa55-w0rd!' });
  const quoting = z
    .string()
    .refine(() => false, { error: ({ input }) => `${String(input).toUpperCase()} is too weak` });
  const throwing = v.pipe(
    v.string(),
    v.transform((text) => JSON.parse(text)),
  );

  expect((await failureOf(() => config.read('token', quoting))).message).toMatch(
    /"token" in orders.yaml: [^\w]+ is too weak/,
  );
  expect((await failureOf(() => config.read('token', throwing))).message).not.toMatch(/pa55|w0rd/i);
});

test('an absent prefix takes the defaults of its schema', async () => {
  const { config } = await boot({ 'orders.yaml': 'empty:\nid: 1745302981234567169\nlevels: {0: a, 1: b}' });
  const schema = z.object({ size: z.number().default(3) });

  expect([config.read('none', schema), config.read('empty', schema)]).toEqual([{ size: 3 }, { size: 3 }]);
  expect(config.read('none', schema.optional())).toBeUndefined();
  expect(config.read('id', z.bigint())).toBe(1745302981234567169n);
  expect(() => config.read('id', z.number())).toThrow('fails its schema');
  expect(config.read('levels', z.record(z.string(), z.string()))).toEqual({ 0: 'a', 1: 'b' });
  expect(() =>
    config.read(
      'id',
      z.string().refine(async () => true),
    ),
  ).toThrow('asynchronous');
});

test('a record takes keys that have dots in them, and an object does not lose a map to its default', async () => {
  const { config } = await boot({
    'orders.yaml': 'level: {root: info, com.shop: warn, com.shop.sql: debug}\npool.size.x: 1',
  });

  expect(config.read('level', z.record(z.string(), z.string()))).toEqual({
    root: 'info',
    'com.shop': 'warn',
    'com.shop.sql': 'debug',
  });
  expect(() => config.read('pool', z.object({ size: z.number().default(1) }))).toThrow('"pool.size" in orders.yaml');
});

test('a cyclic placeholder fails only a schema that reads it', async () => {
  const { config } = await boot({ 'orders.yaml': 'a: 1\nloop: ${loop}' });

  expect(config.read('', z.object({ a: z.number() }))).toEqual({ a: 1 });
  expect(() => config.read('', z.object({ loop: z.string().optional() }))).toThrow('"loop" form a cycle');
  expect(() => config.read('', z.record(z.string(), z.unknown()))).toThrow('"loop" form a cycle');
});

describe('config.schema', () => {
  const schema = z
    .object({
      http: z.object({
        port: z.number(),
        maxSockets: z.number().default(8),
        base: z.string().transform((url) => new URL(url)),
      }),
    })
    .refine(async ({ http }) => http.port !== 13, 'is unlucky');
  const start = (port: string) =>
    boot(
      { 'orders.properties': `http.port=${port}\nhttp.base=http://a.example.test\nother=1` },
      { config: { schema, fileExtension: 'properties' } },
    );

  test('gives get its conversions and defaults, and leaves other keys readable', async () => {
    const { config } = await start('080');

    expect([config.get('http.port'), config.getString('http.port')]).toEqual([80, '080']);
    expect([config.get('http.max-sockets'), config.getNumber('http.maxSockets')]).toEqual([8, 8]);
    expect(config.explain('http.maxSockets')).toEqual({ layer: 'schema', hides: [] });
    expect(config.get<URL>('http.base')!.host).toBe('a.example.test');
    expect(config.get('other')).toBe('1');
  });

  test('stops the start, also from an asynchronous check', async () => {
    expect((await failureOf(start('many'))).message).toContain('"http.port" in orders.properties');
    expect((await failureOf(start('13'))).message).toContain('is unlucky');
  });
});
