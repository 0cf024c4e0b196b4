import { describe, expect, test } from '@jest/globals';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { type } from 'arktype';
import * as v from 'valibot';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod/v3';
import type { ConfigSchema } from '../../lib/index.js';
import { liveValuesOf } from './values-support.js';

async function read(content: string, schema: ConfigSchema, prefix = 'a', extension = 'properties') {
  return (await liveValuesOf({ [`orders.${extension}`]: content })).live.read(prefix, schema);
}

/** A schema of a library that we know nothing about. */
function foreign(schema: StandardSchemaV1, more = {}): StandardSchemaV1 {
  return { '~standard': { version: 1, vendor: 'other', validate: schema['~standard'].validate, ...more } };
}

const copy = (input: unknown) => ({ ...(input as object) });
const caught = z.object({ maxConn: z.number().catch(1) });

test.each<[string, ConfigSchema]>([
  ['catch', caught],
  ['catch around the object', z.object({ maxConn: z.number() }).catch({ maxConn: 1 })],
  ['catch in a union with a word', z.object({ maxConn: z.union([z.literal('auto'), z.number()]).catch('auto') })],
  ['a preprocess that copies', z.preprocess(copy, z.object({ maxConn: z.number().default(1) }))],
  ['both', z.preprocess(copy, caught)],
  ['a record with fixed keys', z.record(z.enum(['maxConn']), z.number().catch(1))],
  ['Zod Mini', mini.object({ maxConn: mini.catch(mini.number(), 1) })],
  ['Zod 3', z3.preprocess(copy, z3.object({ maxConn: z3.number().catch(1) }).strict())],
  ["Valibot's fallback", v.object({ maxConn: v.fallback(v.number(), 1) })],
  [
    'a Valibot pipe that copies',
    v.pipe(v.unknown(), v.transform(copy), v.object({ maxConn: v.optional(v.number(), 1) })),
  ],
  ['a JSON Schema', foreign(caught, { jsonSchema: caught['~standard'].jsonSchema })],
  ['a catch that reads its input', z.object({ maxConn: z.number().catch(({ input }) => (input as string).length) })],
])('a value is not lost to a default or a fallback: %s', async (_, schema) => {
  expect(await read('a.max-conn=5', schema)).toEqual({ maxConn: 5 });
});

describe('a schema that coerces', () => {
  test.each<[string, ConfigSchema]>([
    ['a=off', z.coerce.number()],
    ['a=false', z3.coerce.number()],
    ['a: off', z.coerce.number()],
    ['a=', z.coerce.number()],
    ['a=9007199254740993', z.coerce.number()],
    ['a=off', z.preprocess(Number, z.number())],
    ['a=off', v.pipe(v.unknown(), v.transform(Number), v.number())],
    ['a=maybe', z.coerce.boolean()],
    ['a=', z.coerce.date()],
    ['a: off', z.coerce.date()],
    ['a=maybe', mini.coerce.boolean()],
    ['a.b=1', z.coerce.string()],
  ])('does not make something of %s', async (content, schema) => {
    const extension = content.includes('=') ? 'properties' : 'yaml';
    await expect(read(content, schema, 'a', extension)).rejects.toThrow('fails its schema: "a" in orders');
  });

  test.each<[string, ConfigSchema, unknown]>([
    ['a=off', z.coerce.boolean(), false],
    ['a=0x1F', z.coerce.number(), 31],
    ['a=', z.coerce.number().default(3), 3],
    ['a=off', z.coerce.number().catch(3), 3],
    ['a=false', z.stringbool(), false],
  ])('reads %s', async (content, schema, expected) => {
    expect(await read(content, schema)).toBe(expected);
  });
});

test('a preprocess gets the text that it was written for', async () => {
  const split = (text: unknown) => (text as string).split(';');
  const schema = z.object({
    on: z.preprocess((text) => text === 'true', z.boolean()),
    tags: z.preprocess(split, z.array(z.string())),
    db: z.preprocess(
      (db: Record<string, string>) => ({ hosts: split(db.hosts), size: db['old-size'] }),
      z.object({ hosts: z.array(z.string()), size: z.string() }),
    ),
  });

  expect(await read('a.on=true\na.tags=x;y\na.db.hosts=h;i\na.db.old-size=3', schema)).toEqual({
    on: true,
    tags: ['x', 'y'],
    db: { hosts: ['h', 'i'], size: '3' },
  });
});

test('a schema that tells nothing gets what get gives, but text where that would change it', async () => {
  const content = 'a: {max-conn: 5, ssl: true, version: 1.10, country: NO, tags: [x, 007], ports: "1, 2"}';
  const expected = { 'max-conn': 5, ssl: true, version: '1.10', country: 'NO', tags: ['x', '007'], ports: '1, 2' };

  for (const schema of [foreign(z.looseObject({})), z.unknown(), v.any(), type('unknown')])
    expect(await read(content, schema, 'a', 'yaml')).toStrictEqual(expected);
});

test('a schema runs once, whether it passes or fails', async () => {
  let runs = 0;
  const schema = z.preprocess((input) => (runs++, input), z.object({ port: z.number(), tags: z.array(z.number()) }));
  await read('a.port=1\na.tags[0]=2', schema);
  await expect(read('a.port=x\na.tags[0]=y', schema)).rejects.toThrow('"a.tags[0]"');

  expect(runs).toBe(2);
});

test.each<[string, ConfigSchema, unknown]>([
  ['a.at=', z.object({ at: z.coerce.date().optional() }), {}],
  ['a.at=', z3.object({ at: z3.coerce.date().optional() }), {}],
  ['a=2024-05-01', z.coerce.date(), new Date('2024-05-01')],
  ['a=1714521600000', mini.coerce.date(), new Date('2024-05-01')],
  ['a.url=\na.note=', z.object({ url: z.url().optional(), note: z.string().default('x') }), { note: '' }],
  ['a.url=', z3.object({ url: z3.string().url().optional() }), {}],
  ['a.url=', v.object({ url: v.optional(v.pipe(v.string(), v.url())) }), {}],
  ['a.url=', type({ 'url?': 'string.url' }), {}],
  ['a.l=\na.n=', z.object({ l: z.array(z.string()), n: z.number().nullable() }), { l: [], n: null }],
  [
    'a.l=\na.n=',
    v.object({ l: v.optional(v.array(v.string()), ['x']), n: v.nullable(v.number()) }),
    { l: ['x'], n: null },
  ],
  ['a=12', type('bigint'), 12n],
  [
    'a.pin=\na.code=',
    z.object({ pin: z.string().regex(/^\d*$/), code: z.string().regex(/\d/).optional() }),
    { pin: '' },
  ],
  [
    'a.max-n=1',
    z
      .object({ maxN: z.number().meta({ id: 'n' }).default(2) })
      .meta({ id: 'a' })
      .readonly(),
    { maxN: 1 },
  ],
  ['a.x-y=1\na.z=on', z.object({ xY: z.number() }).and(z.object({ z: z.boolean() })), { xY: 1, z: true }],
  ['a=1, on', z.tuple([z.number(), z.boolean()]), [1, true]],
  ['a.max-n=1', mini.object({ maxN: mini._default(mini.bigint(), 2n) }), { maxN: 1n }],
  ['a.max-n=1', type({ maxN: 'string.integer.parse' }), { maxN: 1 }],
  ['a=12', z.union([z.email(), z.number()]), 12],
  ['a.max-n=1', z3.object({ maxN: z3.lazy(() => z3.number().brand('n').refine(Boolean)) }), { maxN: 1 }],
  [
    'a.kind=pin\na.value=12',
    z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('count'), value: z.number() }),
      z.object({ kind: z.literal('pin'), value: z.string() }),
    ]),
    { kind: 'pin', value: '12' },
  ],
])('%j is read as its schema declares (%#)', async (content, schema, expected) => {
  expect(await read(content, schema)).toEqual(expected);
});

test('a recursive schema is followed as deep as the values go', async () => {
  const node: z.ZodType = z.object({ size: z.number().catch(0), next: z.lazy(() => node).optional() });

  expect(await read('a.size=1\na.next.next.size=3', node)).toEqual({ size: 1, next: { size: 0, next: { size: 3 } } });
});

test('as config.schema, ArkType gets only the top-level keys that it declares', async () => {
  const { live } = await liveValuesOf(
    { 'a.properties': 'db.port=1\ndb.user=app\nother=x' },
    { schema: type({ db: { port: 'number' } }) },
  );

  expect([live.get(''), live.get('other')]).toEqual([{ db: { port: 1, user: 'app' } }, 'x']);
});

test('keys that ArkType passes on unchecked do not fail it', async () => {
  const value = await read(
    'a.port=1\na.sms.text=${code}\na.sms.from=shop',
    type({ port: 'number', size: 'number = 2' }),
  );

  expect(value).toEqual({ port: 1, size: 2, sms: { from: 'shop' } });
});
