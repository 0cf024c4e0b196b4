import { describe, expect, jest, test } from '@jest/globals';
import fc from 'fast-check';
import { z } from 'zod';
import { changesBetween } from '../../lib/config/values/changes.js';
import type { ConfigValues } from '../../lib/config/values/config-values.js';
import type { ConfigManager } from '../../lib/index.js';
import { boot } from './support.js';
import { liveValuesOf } from './values-support.js';

describe('an edit is rejected if it would fail an earlier', () => {
  const schema = z.object({ limit: z.number() });

  test.each<[string, (config: ConfigManager) => unknown, string]>([
    ['read', (config) => config.read('shop', schema).limit, 'shop.limit: lots'],
    ['getNumber', (config) => config.getNumber('shop.limit'), 'shop.limit: lots'],
    ['getDuration', (config) => config.getDuration('SHOP.LIMIT'), 'shop.limit: ${UNSET}'],
    ['get and a number', (config) => config.get('shop.limit', 1), 'shop.limit: [5]'],
  ])('%s', async (method, read, bad) => {
    const { config, edit, log } = await boot({ 'orders.yaml': 'shop.limit: 5' });
    expect(read(config)).toBe(5);
    await edit(`${bad}\nmore: 1`);

    expect([read(config), config.get('more')]).toEqual([5, undefined]);
    expect(log.text).toContain(`The app reads it with ${method}.`);
    expect(log.text).not.toContain('lots');
    await edit('shop: {limit: 6, absent: 6}');
    expect(read(config)).toBe(6);
  });
});

test.each(['other: 1', 'shop:\nother: 1', 'shop: {}\nother: 1'])('no read stops a removal: %j', async (content) => {
  const { live, edit } = await liveValuesOf({ 'a.yaml': 'shop: {limit: 5}' });
  const read = () => live.read('shop', z.object({ limit: z.number() }));
  expect([read(), live.getOrThrow('shop.limit'), live.getNumber('shop.limit')]).toEqual([{ limit: 5 }, 5, 5]);
  await edit(content);

  expect([live.get('other'), live.getNumber('shop.limit')]).toEqual([1, undefined]);
  expect(() => live.getOrThrow('shop.limit')).toThrow('has no value');
  expect(read).toThrow('shop');
});

test('a read that found nothing guards nothing', async () => {
  const { live, edit } = await liveValuesOf({ 'a.yaml': 'other: 1' });
  live.getNumber('limit', 5);
  live.read('shop', z.object({ size: z.number().default(1) }));
  await edit('limit: lots\nshop.size: lots');

  expect(() => live.getNumber('limit', 5)).toThrow('must be a number');
});

test('a read that failed, and a plain get, hold up no edit', async () => {
  const { live, edit } = await liveValuesOf({ 'a.yaml': 'a: x\nb: 1' });
  expect(() => live.getNumber('a')).toThrow('must be a number');
  live.get('b');
  await edit('a: y');

  expect(live.get('')).toEqual({ a: 'y' });
});

test('a repeated read comes from memory until its keys change', async () => {
  const check = jest.fn(() => true);
  const schema = z.object({ url: z.string() }).refine(check);
  const { live, edit } = await liveValuesOf({ 'a.yaml': 'db.url: pg://${host}', 'b.yaml': 'host: a\nn: 1' });
  const first = live.read('db', schema);
  await edit('host: a\nn: 2');

  expect(live.read('db', schema)).toBe(first);
  expect([Object.isFrozen(first), check.mock.calls.length]).toEqual([true, 1]);
  await edit('host: b');
  expect(live.read('db', schema)).toEqual({ url: 'pg://b' });
});

test('a new schema for each call is remembered a few times only, and pushes no other out', async () => {
  const { live, edit } = await liveValuesOf({ 'a.yaml': 'db: {port: 1, size: 1}' });
  const check = jest.fn(() => true);
  const readPort = () => live.read('db', z.object({ port: z.number() }).refine(check));
  for (let call = 0; call < 20; call++) readPort();
  live.read('db', z.object({ size: z.number() }));
  for (let call = 0; call < 1000; call++) readPort();
  check.mockClear();
  await edit('db: {port: 2, size: 2}');

  expect(check).toHaveBeenCalledTimes(8);
  await expect(edit('db: {port: 2, size: lots}')).rejects.toThrow('"db.size"');
  await expect(edit('db: {port: lots, size: 2}')).rejects.toThrow('"db.port"');
});

test('keys that are built from requests do not push out the reads of the start', async () => {
  const { live, edit } = await liveValuesOf({ 'a.yaml': 'limit: 1' });
  live.getNumber('limit');
  for (let user = 0; user < 60_000; user++) live.getNumber(`u${user}`);

  await expect(edit('limit: lots')).rejects.toThrow('"limit"');
});

test('an edit does not enter the layers beside it', async () => {
  const schema = z.object({ shop: z.object({ limit: z.number() }) });
  const { live, edit, layers } = await liveValuesOf(
    { 'large.yaml': 'shop: {table: {a: "${X:1}", b: 2}}\nother: {c: 3}', 'small.yaml': 'shop.limit: 1' },
    { schema },
  );
  live.read('other', z.object({ c: z.number() }));
  live.bind({ key: 'other', owner: '' });
  const heard: unknown[] = [];
  live.changes$.subscribe((changes) => heard.push(...changes.map(({ key }) => key)));
  const large = layers[0]!.tree;
  const entered = [large.find(['shop', 'table'])!, large.child('other')!].map((node) =>
    jest.spyOn(node, 'children', 'get'),
  );
  await edit('shop.limit: 2');

  expect(heard).toEqual(['shop.limit']);
  expect(entered.flatMap(({ mock }) => mock.calls)).toEqual([]);
});

test('a subtree stays the same object until its own document is edited, unless it has a placeholder', async () => {
  const { live, edit } = await liveValuesOf({ 'a.yaml': 'shop: {table: [1], url: ["${n}"]}', 'b.yaml': 'n: 1' });
  const { table } = live.get('shop') as { table: unknown };
  await edit('n: 2\nshop.limit: 5');

  expect(live.get('shop')).toEqual({ table: [1], url: ['2'], limit: 5 });
  expect(live.get('shop.table')).toBe(table);
  await edit('shop.table: [2]', 'a.yaml');
  expect(live.get('shop')).toEqual({ table: [2], limit: 5 });
});

test('with no earlier values, each key is added in the spelling that later changes have', async () => {
  const { live } = await liveValuesOf({ 'a.yaml': 'my-app: {size: 1, tags: [x]}\nother: 1' });

  expect(changesBetween(undefined, live.values, 'myApp')).toEqual([
    { key: 'my-app.size', type: 'added', newValue: 1 },
    { key: 'my-app.tags[0]', type: 'added', newValue: 'x' },
  ]);
});

test('after any edits, reads and changes are those of a fresh start', async () => {
  const KEYS = [
    'a',
    'A_',
    'b',
    'a.x',
    'a.X',
    'a.y',
    'l',
    'l[0]',
    'l[1]',
    'l[0].x',
    'my-key',
    'myKey',
    'myKey.x',
    'my-key.y',
  ];
  const value = fc.oneof(
    fc.constantFrom('1', '2', '', 'true'),
    fc.constantFrom(...KEYS).chain((key) => fc.constantFrom(`\${${key}}`, `\${${key}:d}`)),
  );
  const content = fc
    .array(fc.tuple(fc.constantFrom(...KEYS), value), { maxLength: 5 })
    .map((lines) => lines.map((line) => line.join('=')).join('\n'));
  const NAMES = ['low.properties', 'middle.properties', 'high.properties'];
  // Which of two causes is named for a key that has both depends on the order of expansion.
  const readAll = (read: (key: string) => unknown) =>
    ['', ...KEYS].map((key) => {
      try {
        return read(key);
      } catch {
        return 'fails';
      }
    });
  const listChanges = (before: ConfigValues, after: ConfigValues, prefix: string) =>
    changesBetween(before, after, prefix)
      .map((change) => JSON.stringify(change))
      .sort();

  await fc.assert(
    fc.asyncProperty(
      fc.tuple(content, content, content),
      fc.array(fc.tuple(fc.constantFrom(...NAMES), content), { minLength: 1, maxLength: 3 }),
      async (first, edits) => {
        const documents = Object.fromEntries(NAMES.map((name, index) => [name, first[index]!]));
        const { live, edit } = await liveValuesOf(documents);
        readAll((key) => live.get(key));
        for (const [name, text] of edits) {
          const [before, freshBefore] = [live.values, (await liveValuesOf(documents)).live.values];
          documents[name] = text;
          await edit(text, name);
          const fresh = (await liveValuesOf(documents)).live.values;

          expect(readAll((key) => live.get(key))).toEqual(readAll((key) => fresh.get(key)));
          for (const prefix of ['', 'a', 'my-key.x']) {
            expect(listChanges(before, live.values, prefix)).toEqual(listChanges(freshBefore, fresh, prefix));
          }
        }
      },
    ),
    { seed: 8848, numRuns: 150 },
  );
});

test('get with a text fallback gives the text that was typed', async () => {
  const { live } = await liveValuesOf({ 'a.yaml': 'version: 1.10\ncountry: NO' });

  expect(['version', 'country', 'absent'].map((key) => live.get(key, 'text'))).toEqual(['1.10', 'NO', 'text']);
});
