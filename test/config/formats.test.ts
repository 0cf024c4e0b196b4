import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { dump } from 'js-yaml';
import { type Format, parseDocument } from '../../lib/config/formats/parse-document.js';
import { treeOfObject } from '../../lib/config/values/tree-builder.js';
import { NacosError } from '../../lib/index.js';
import { setEnv } from '../support/cleanup.js';
import { boot, failureOf, nacosWith, parse, startOrders, textsOf } from './support.js';

const SAMPLES: Record<Format, string> = {
  yaml: '# 商店\nshop:\n  名称: 青禾 🌅\n  note: |-\n    一\n    二\n  port: 8080\n',
  properties: '# 商店\nshop.名称=青禾 🌅\nshop.note=一\\n\\\n  二\nshop.port=8080\n',
  json: '// 商店\n{ "shop": {\n  "名称": "青禾 🌅",\n  "note": "一\\n二",\n  "port": 8080 } }\n',
  xml: '<?xml version="1.0"?>\n<shop port="8080">\n  <名称>青禾 🌅</名称>\n  <note>一\n二</note>\n</shop>\n',
};
const FORMATS = Object.keys(SAMPLES) as Format[];
const SEEDED = { seed: 8848, numRuns: 300 };

test('a key of properties is split as the same key of JSON is, whatever key comes above it', async () => {
  const key = fc.string({ unit: fc.constantFrom('a', 'b', '0', '.', '.', '[', ']'), minLength: 1, maxLength: 7 });
  const keys = fc.uniqueArray(key.filter((each) => !each.startsWith('[') && !each.endsWith('[]')));
  await fc.assert(
    fc.asyncProperty(keys, async (all) => {
      const json = `{${all.map((each, n) => `"${each}": ${n}`).join()}}`;
      expect(await parse('properties', all.map((each, n) => `${each}=${n}`).join('\n'))).toEqual(
        await parse('json', json),
      );
    }),
    SEEDED,
  );
});

describe.each(FORMATS)('%s', (format) => {
  const clean = SAMPLES[format];
  const expected = { 'shop.名称': '青禾 🌅', 'shop.note': '一\n二', 'shop.port': '8080' };

  test.each([
    ['a clean file', clean],
    ['CR', clean.replaceAll('\n', '\r')],
    ['blank lines around', `\n\n${clean}\n\n`],
    ['no final newline', clean.trimEnd()],
  ])('reads %s', async (_, content) => {
    expect(await parse(format, content)).toEqual(expected);
  });

  test('an app reads Chinese text saved with a BOM and CRLF', async () => {
    const dataId = `shop.${format.toUpperCase()}`;
    const { config } = await boot(
      { [dataId]: `\ufeff${clean.replaceAll('\n', '\r\n')}` },
      { config: { imports: [dataId] } },
    );

    expect(Object.fromEntries(Object.keys(expected).map((key) => [key, config.getString(key)]))).toEqual(expected);
  });

  test('a damaged document parses or gives a place, and never shows its text', async () => {
    const junk = fc.constantFrom(...'!&*[]{}<>:"\'\\#%@|\n\t-?'.split(''), '\\u', '<<: ', '!!', '&#');
    await fc.assert(
      fc.asyncProperty(fc.array(fc.tuple(fc.nat(clean.length), junk), { maxLength: 4 }), async (cuts) => {
        const content = cuts.reduce(
          (text, [at, piece]) => `${text.slice(0, at)}${piece}s3cr3t${text.slice(at)}`,
          clean,
        );
        const error = await parse(format, content).then(
          () => undefined,
          (thrown) => thrown,
        );
        if (!error) return;
        expect(error).toBeInstanceOf(NacosError);
        expect(error.message).toMatch(/line \d+, column \d+|merges no map/);
        expect(error.message).not.toMatch(/s3cr3t|青禾/);
      }),
      SEEDED,
    );
  });
});

test.each<[Format, string, string]>([
  ['yaml', 'a: 1\r\nb:\r\n  c: 1\r\n d: 2\r\n', 'line 4, column 2: bad indentation'],
  ['yaml', 'db:\n  password: !Zx9\n  user: app\n', 'line 2, column 13: the tag is unknown'],
  ['yaml', 'db:\n  password: *Zx9\n', 'line 2, column 13: the alias has no anchor'],
  ['yaml', 'a: 1\nb: 2\na: 3\n', 'line 3, column 1: duplicated mapping key'],
  ['yaml', 'a:\n  <<: 5\n', 'has a << that merges no map'],
  ['properties', 'a=1\nb=x\\\n   D:\\upload\n', 'line 3, column 6: \\u needs four hex digits'],
  ['json', '{\n  "a": 1\n  "b": 2\n}', 'line 3, column 3: expected a comma or }'],
  ['json', '{"a": 1} {"b": 2}', 'line 1, column 10: there is more after the first value'],
  ['yaml', 'a:\n  b:\u00a01\n  c: 2\n', 'line 2, column 5: this is a no-break space'],
  ['json', '{"a": 1,}', 'line 1, column 9: a comma comes before }'],
  ['json', '{"a": 01}', 'line 1, column 8'],
  ['xml', '\n<a>\n  <b></c>\n</a>', 'line 3, column 9: unexpected close tag'],
  ['xml', '<!DOCTYPE a [<!ENTITY e "x">]>\n<a>&e;</a>', 'line 2, column 6: undefined entity'],
])('%s: %j fails at its place', async (format, content, message) => {
  expect((await failureOf(parse(format, content))).message).toContain(message);
});

test.each([
  ['a: |\n  x\n', 'x\n'],
  ['a: |\n  x', 'x'],
  ['a: |+\n  x', 'x'],
  ['a: >\n  x\n  y', 'x y'],
  ['a: |\n  x\n# end', 'x\n'],
  ['a: "x\\n"', 'x\n'],
  ['a:\n  "x\\n"', 'x\n'],
  ['a: #note\n  x', 'x'],
])('YAML %j gives %j', async (content, text) => {
  expect(await parse('yaml', content)).toEqual({ a: text });
});

test('JSON, YAML and properties read back any tree that was written in them', async () => {
  const name = fc.stringMatching(/^[a-z]{1,4}$/).filter((key) => key !== 'value');
  const { map } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.string({ unit: 'grapheme' }),
      fc.integer(),
      fc.boolean(),
      tie('list'),
      tie('map'),
    ),
    list: fc.array(tie('value'), { minLength: 1, maxLength: 3 }),
    map: fc.dictionary(name, tie('value'), { minKeys: 1, maxKeys: 3 }),
  }));
  const escape = (text: string) => text.replace(/\W/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
  await fc.assert(
    fc.asyncProperty(map, async (values) => {
      const expected = textsOf(treeOfObject('', values));
      const lines = Object.entries(expected).map(([key, text]) => `${key} = ${escape(text)}`);
      expect(await parse('json', JSON.stringify(values, null, 1))).toEqual(expected);
      expect(await parse('yaml', dump(values))).toEqual(expected);
      expect(await parse('properties', lines.join('\n'))).toEqual(expected);
    }),
    { ...SEEDED, numRuns: 100 },
  );
});

test('the JSON reader accepts just what JSON.parse accepts', async () => {
  const token = fc.constantFrom('{', '}', '[', ']', ',', ':', '"a"', '"\\x"', '1', '-', '.5', 'e3', 'null', ' ');
  await fc.assert(
    fc.asyncProperty(fc.array(token, { minLength: 1, maxLength: 7 }), async (tokens) => {
      const text = `[${tokens.join('')}]`;
      const outcome = (work: () => unknown) =>
        Promise.resolve()
          .then(work)
          .then(Boolean, () => false);
      expect(await outcome(() => parseDocument('', text, 'json', []))).toBe(await outcome(() => JSON.parse(text)));
    }),
    { ...SEEDED, numRuns: 1500 },
  );
});

describe('profile selectors', () => {
  const applies = async (selector: string, profiles: string[]) =>
    'a' in (await parse('yaml', `a: 1\nspring.config.activate.onProfile: ${selector}`, profiles));

  test.each<[string, string[], boolean]>([
    ['[dev, test]', ['test'], true],
    ['"!(a | b) & c"', ['c'], true],
    ['"!(a | b) & c"', ['b', 'c'], false],
    ['a | b | c', ['c'], true],
    ['"!default"', [], false],
    ['007', ['007'], true],
  ])('%s under %j is %s', async (selector, profiles, expected) => {
    expect(await applies(selector, profiles)).toBe(expected);
  });

  test.each(['a & b | c', '(a', 'a)', 'a &', '"!"'])('%s is malformed', async (selector) => {
    expect((await failureOf(applies(selector, ['a']))).message).toContain(
      'malformed spring.config.activate.on-profile',
    );
  });

  test('spring.profiles.active is no selector', async () => {
    expect(await parse('yaml', 'spring.profiles.active: prod\na: 1')).toHaveProperty('a');
  });

  test('a part for Kubernetes applies only there', async () => {
    const content = 'a: 1\n---\nspring.config.activate.on-cloud-platform: kubernetes\na: 2';
    setEnv({ KUBERNETES_SERVICE_HOST: '' });
    expect((await parse('yaml', content)).a).toBe('1');
    setEnv({ KUBERNETES_SERVICE_HOST: '192.0.2.1' });
    expect((await parse('yaml', content)).a).toBe('2');
  });
});

test('the format comes from the extension, then the stored type, then fileExtension', async () => {
  const nacos = await nacosWith({});
  await nacos.publish('a.yml', 'a: {by: extension}', { type: 'json' });
  await nacos.publish('com.example.b', '{"b": {"by": "type"}}', { type: 'json' });
  await nacos.publish('c', 'c.by=option', { type: 'text' });
  const { config } = await startOrders({
    serverAddr: nacos.serverAddr,
    config: { imports: ['a.yml', 'com.example.b', 'c'], fileExtension: 'properties' },
  });

  expect(config.get('')).toEqual({ a: { by: 'extension' }, b: { by: 'type' }, c: { by: 'option' } });
});

test('properties in a document that is read as YAML stop the start', async () => {
  const { message } = await failureOf(boot({ orders: 'db.password=s3cr3t' }));

  expect(message).toContain('If it is a properties document, give it that extension or type');
  expect(message).not.toContain('s3cr3t');
});
