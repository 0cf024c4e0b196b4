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
  ['probing alone', foreign(z.strictObject({ maxConn: z.number().default(1) }))],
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
      (db: Record<string, string>) => ({ hosts: split(db.hosts), size: db.oldSize }),
      z.object({ hosts: z.array(z.string()), size: z.string() }),
    ),
  });

  expect(await read('a.on=true\na.tags=x;y\na.db.hosts=h;i\na.db.old-size=3', schema)).toEqual({
    on: true,
    tags: ['x', 'y'],
    db: { hosts: ['h', 'i'], size: '3' },
  });
});

test('a schema with no shape still gets dotted names, lists and plain objects', async () => {
  const schema = foreign(
    z.object({ level: z.record(z.string(), z.string()), ports: z.array(z.number()), extra: z.unknown() }),
  );
  const value = await read('a.level.com.shop=warn\na.ports=1, 2\na.extra.b.c=x', schema);

  expect(structuredClone(value)).toEqual({ level: { 'com.shop': 'warn' }, ports: [1, 2], extra: { b: { c: 'x' } } });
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
