import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { NacosValue } from '../../lib/index.js';
import type { Format } from '../../lib/config/formats/parse-document.js';
import { joinKey, namesOf } from '../../lib/config/values/key-path.js';
import { boot, failureOf, parse } from './support.js';

const NBSP = '\u00a0';
const SPACE = 'this is a no-break space';

test.each<[Format, string, string]>([
  [
    'yaml',
    'limit:s3cr3t',
    'line 1, column 1: read as YAML, it is one piece of text with no keys. In YAML, a colon needs',
  ],
  ['yaml', '# db\ndb.host=a\ndb.password=s3cr3t', 'line 2, column 1: read as YAML, it is one piece of text'],
  ['yaml', 'a: 1\n---\nb=s3cr3t', 'line 3, column 1: read as YAML, it is one piece of text with no keys. YAML needs'],
  ['yaml', '<a>s3cr3t</a>', 'If it is in another format'],
  ['yaml', '42', 'one piece of text'],
  ['json', '"s3cr3t"', 'it is one value with no keys'],
  ['yaml', 'a: 1\nb:s3cr3t\nc: 2', 'a colon needs a space after it'],
  ['yaml', 'a: 1\nb.c=s3cr3t\n', 'not "key=value"'],
  ['yaml', 'a: @s3cr3t@', 'Put a value that starts with @ in quotes'],
  ['yaml', 'a: [${s3cr3t}]', 'put a placeholder in quotes'],
  ['yaml', 'drinks: [coffee, green\ntea]', 'indent the line further than its key'],
  ['yaml', `db:\n${NBSP}${NBSP}password: s3cr3t`, `line 2, column 1: ${SPACE}`],
  ['yaml', `db:\n ${NBSP}password: "s3cr3t"\n`, `line 2, column 2: ${SPACE}`],
  ['yaml', 'db:\n\u3000password: s3cr3t', `line 2, column 1: ${SPACE}`],
  ['yaml', `db:\n  password:${NBSP}s3cr3t`, `line 2, column 12: ${SPACE}`],
  ['yaml', `password: s3cr3t${NBSP}\n`, `line 1, column 17: ${SPACE}`],
  ['yaml', `password: s3cr3t${NBSP}# note\n`, `line 1, column 17: ${SPACE}`],
  ['yaml', `list:\n  -${NBSP}s3cr3t`, `line 2, column 4: ${SPACE}`],
  ['yaml', `note: |\n${NBSP}${NBSP}s3cr3t\nb: 1`, `line 2, column 1: ${SPACE}`],
  ['yaml', 'a: 1\n\u200bb: s3cr3t', `line 2, column 1: ${SPACE}`],
  ['yaml', 'db:\n  password：s3cr3t', 'line 2, column 11: this is a full-width colon'],
  ['properties', 'a=1\ndb:\n\n  password: s3cr3t', 'line 4, column 3: it is nested as in YAML'],
  ['properties', 'hosts:\n- s3cr3t', 'line 2, column 1: it is nested as in YAML'],
  ['properties', 'a=1\n---\nb=s3cr3t', 'the line between two parts is #---'],
  ['properties', '{\n  "a": "s3cr3t"\n}', 'it looks like JSON or XML'],
  ['properties', '<a>s3cr3t</a>', 'it looks like JSON or XML'],
  ['properties', '[db]\npassword=s3cr3t', 'properties have no [sections]'],
  ['properties', 'password＝s3cr3t', 'full-width sign'],
  ['properties', 'a\0=\0b\0', 'Save it as UTF-8'],
])('%s: %j is refused with its cause', async (format, content, cause) => {
  const { code, message } = await failureOf(parse(format, content));

  expect([code, message]).toEqual(['DOCUMENT_INVALID', expect.stringContaining(cause)]);
  expect(message).not.toContain('s3cr3t');
});

describe.each<[Format, string]>([
  ['yaml', 'a: 1'],
  ['properties', 'a=1'],
  ['json', '{"a": 1}'],
  ['xml', '<a>1</a>'],
])('%s', (format, content) => {
  test.each(['```', '~~~'])('inside a %s fence names the fence', async (fence) => {
    const { message } = await failureOf(parse(format, `\n${fence}${format}\n${content}\n${fence}\n`));

    expect(message).toContain('line 2, column 1: this is a Markdown code fence');
  });
});

test.each<[Format, string, string]>([
  ['yaml', `a: 10${NBSP}kg # note${NBSP}`, `10${NBSP}kg`],
  ['yaml', `a: "${NBSP}x\n  ${NBSP}y"`, `${NBSP}x ${NBSP}y`],
  ['yaml', 'a: |\n  \u3000\u3000你好\n  tip：x\n  ```\n', '\u3000\u3000你好\ntip：x\n```\n'],
  ['yaml', 'a: 提示：你好', '提示：你好'],
  ['yaml', 'a:\n  localhost:8080', 'localhost:8080'],
  ['properties', `${NBSP}# note\n${NBSP}${NBSP}a${NBSP}=${NBSP}1`, '1'],
  ['properties', 'a:\n  # note\na: 1', '1'],
])('%s: %j is read as it was meant', async (format, content, text) => {
  expect(await parse(format, content)).toEqual({ a: text });
});

test('an edit that turns a layer into one piece of text is rejected, and its keys stay', async () => {
  const { config, edit, log } = await boot({ 'orders.yaml': 'limit: 5' });
  await edit('limit:6');

  expect(config.get('')).toEqual({ limit: 5 });
  expect(log.text).toContain('a colon needs a space after it');
});

describe('a mistyped entry that YAML reads as the text of its parent', () => {
  class Limits {
    @NacosValue('orders.max-items', { default: 20 }) declare readonly maxItems: number;
  }
  const providers = [Limits];
  const MISTAKE = 'The key "orders.max-items" is only text inside the value above it';

  test.each(['max-items:7777', 'maxItems=7777', 'max-items = 7777', 'size:1\n  max-items:7777'])(
    '%j is rejected, and the default does not take its place',
    async (lines) => {
      const { app, edit, log } = await boot({ 'orders.yaml': 'orders: { max-items: 5 }' }, {}, { providers });
      await edit(`orders:\n  ${lines}\n`);

      expect(app.get(Limits).maxItems).toBe(5);
      expect(log.text).toContain(MISTAKE);
      expect(log.text).not.toContain('max-items:7777');
    },
  );

  test.each([{}, { orders: { maxItems: 3 } }])('is rejected as a new key over the defaults %j', async (defaults) => {
    const { config, edit, log } = await boot({ 'orders.yaml': 'a: 1' }, { config: { defaults } }, { providers });
    await edit('a: 2\norders:\n  max-items:6');

    expect(config.get('a')).toBe(1);
    expect(log.text).toContain(MISTAKE);
  });

  test('is rejected for a key that was only read', async () => {
    const { config, edit } = await boot({ 'orders.yaml': 'orders: { max-items: 5 }' });
    config.get('orders.max-items', 20);
    await edit('orders:\n  max-items:6');

    expect(config.get('orders.max-items', 20)).toBe(5);
  });

  test('fails a start', async () => {
    const { message } = await failureOf(boot({ 'orders.yaml': 'orders:\n  max-items:6' }, {}, { providers }));

    expect(message).toContain(MISTAKE);
  });

  test('is not seen in a value that is meant as text', async () => {
    const text = 'host:\n  localhost:8080\ncache: redis://a\ndb: { pool: 3 }';
    const { config } = await boot({ 'orders.yaml': text }, { config: { defaults: { db: 'pool=2' } } });

    expect(config.get('host')).toBe('localhost:8080');
    expect(['host.port', 'cache.redis.ttl', 'db.pool'].map((key) => config.get(key, 9))).toEqual([9, 9, 3]);
  });
});

test('brackets around a key may hold brackets', async () => {
  const { config } = await boot({ 'orders.yaml': 'limits: {"[/item/[0-9]+]": 5, "[a.b[0]]": {c: 6}}' });

  expect(config.get('limits')).toEqual({ '/item/[0-9]+': 5, 'a.b[0]': { c: 6 } });
  expect([config.get('limits[/item/[0-9]+]'), config.get('limits[a.b[0]].c')]).toEqual([5, 6]);
});

test('the key that is built from names gives those names back', () => {
  const piece = fc.constantFrom('a', '.', '/', '+', '[0-9]', '[a.[b]]', '0');
  const name = fc.array(piece, { minLength: 1, maxLength: 4 }).map((pieces) => pieces.join(''));
  fc.assert(
    fc.property(fc.array(name, { minLength: 1, maxLength: 4 }), (names) => {
      expect(namesOf(names.reduce((key, each) => joinKey(key, each, false), ''))).toEqual(names);
    }),
    { seed: 8848, numRuns: 500 },
  );
});
