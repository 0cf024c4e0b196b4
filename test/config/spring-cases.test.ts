// The documents and the `typed` fields are model-written. Each `expect` is what Spring Cloud Alibaba 2023.0.0.0-RC1 on
// Spring Boot 3.2.0 read from its document.
import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { formatOf } from '../../lib/config/formats/parse-document.js';
import { keysSpringReadsDifferently } from '../../tools/cli/doctor/spring-differences.js';
import { namesOf } from '../../lib/config/values/key-path.js';
import { ConfigManager } from '../../lib/index.js';
import { boot, failureOf, parse, textsOf } from './support.js';

interface Case {
  id: string;
  about: string;
  dataId: string;
  content: string;
  profiles?: string[];
  expect?: Record<string, string>;
  errorAt?: 'load' | 'read';
  typed?: Record<string, string>;
}

const cases: Case[] = readFileSync('test/config/fixtures/spring-cases.jsonl', 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

/** Where we depart from Spring, and why. `null` stands for a key that only Spring has. */
const DEPARTURES: Record<string, [kind: string, keys: Record<string, string | null> | 'typed']> = {
  'yaml-booleans': [
    'typed text',
    { 'f.a': 'on', 'f.b': 'OFF', 'f.c': 'Yes', 'f.d': 'no', 'f.e': 'True', region: 'NO' },
  ],
  'yaml-leading-zeros': ['typed text', 'typed'],
  'yaml-floats': [
    'typed text',
    { 'api.version': '1.10', 'fee.rate': '0.0006', 'fee.cap': '12345678.90', 'fee.half': '.5' },
  ],
  'yaml-exponent-lookalikes': [
    'typed text',
    { 'build.commit': '1234e56', 'build.big': '88e1234', 'build.thousand': '1e3' },
  ],
  'yaml-number-forms': [
    'typed text',
    { mask: '0x1F', bits: '0b101', limit: '1_000_000', phone: '+8613800000000', shard: '2024_01' },
  ],
  'yaml-base-60': ['typed text', 'typed'],
  'yaml-explicit-tags': ['typed text', { f: '3' }],
  'json-numbers': ['typed text', { v: '1.10', e: '1e3', small: '0.0001' }],
  'yaml-non-string-keys': [
    'typed keys',
    {
      'switch[true]': null,
      'switch[false]': null,
      'area[8]': null,
      'switch.on': '开',
      'switch.off': '关',
      'area.010': '北京',
    },
  ],
  'props-crlf-bom': ['garbled by Spring', { '\ufeffserver.port': null, 'server.port': '8080' }],
  'props-backslash-chinese': ['garbled by Spring', 'typed'],
  'xml-comment-as-value': ['garbled by Spring', { c: null, 'c.port': '8080' }],
  'yaml-placeholder-unresolved': ['unresolved placeholder', {}],
  'yaml-tab-after-colon': ['rejected by Spring', { host: 'cache.example.test' }],
  'yaml-legacy-spring-profiles': ['rejected by Spring Boot 3', { pool: '5' }],
  'json-top-level-array': [
    'rejected by Spring',
    {
      'document[0].resource': '/orders',
      'document[0].grade': '1',
      'document[0].count': '200',
      'document[0].clusterMode': 'false',
    },
  ],
  'format-no-extension': ['choice of format', { server: null, port: null, 'server.port': '8080' }],
};

/** Spring reads these as the key `document`, or as no keys. */
const ONLY_TEXT = ['yaml-missing-space', 'format-unknown-extension'];

function expectedOf({ id, expect: spring, typed }: Case) {
  const changed = DEPARTURES[id]?.[1];
  const all = Object.entries({ ...spring, ...(changed === 'typed' ? typed : changed) });
  return all.filter((entry): entry is [string, string] => entry[1] !== null);
}

const start = ({ dataId, content, profiles }: Case) =>
  boot({ [dataId]: content }, { appName: undefined, profiles, config: { imports: [dataId] } });
const titled = (some: Case[]) =>
  some.map((each) => {
    const kind = ONLY_TEXT.includes(each.id) ? 'only text' : DEPARTURES[each.id]?.[0];
    return [`${each.id}: ${each.about} (${kind ? `departs: ${kind}` : 'as Spring'})`, each] as const;
  });
const readable = cases.filter(
  ({ id, errorAt, content }) => content !== '' && !ONLY_TEXT.includes(id) && (!errorAt || id in DEPARTURES),
);
const sortedPaths = (keys: string[]) => keys.map((key) => JSON.stringify(namesOf(key))).sort();

test.each(titled(readable))('%s', async (_, each) => {
  const { config } = await start(each);
  const expected = expectedOf(each);

  // Spring's binder leaves a placeholder that resolves to nothing as text.
  const unresolved = each.id === 'yaml-placeholder-unresolved' ? ['secret', 'sms'] : [];
  const resolved = expected.filter(([key]) => !unresolved.includes(key));
  expect(resolved.map(([key]) => [key, config.getString(key)])).toEqual(resolved);
  for (const key of unresolved) expect(() => config.getString(key)).toThrow('resolves to nothing');
  const allKeys = Object.keys(textsOf(ConfigManager.liveValuesOf(config).values.root));
  expect(sortedPaths(allKeys)).toEqual(sortedPaths(expected.map(([key]) => key)));
  expect(({} as { admin?: unknown }).admin).toBeUndefined();
});

test.each(
  titled(cases.filter(({ id, errorAt }) => (errorAt === 'load' && !(id in DEPARTURES)) || ONLY_TEXT.includes(id))),
)('%s', async (_, each) => {
  const { code, message } = await failureOf(start(each));

  expect(code).toBe('DOCUMENT_INVALID');
  expect(message).toMatch(new RegExp(`${each.dataId} .* line \\d+, column \\d+`));
  expect(message).not.toMatch(/Zx9demo|project\.name|upload|example\.test/);
});

test.each(titled(cases.filter(({ errorAt }) => errorAt === 'read')))('%s', async (_, each) => {
  const { config } = await start(each);

  expect(() => config.get('a')).toThrow('The placeholders of the key "a" form a cycle.');
});

// Nacos refuses to store blank content.
test.each(titled(cases.filter(({ content }) => content === '')))('%s', async (_, each) => {
  expect(await parse(formatOf(each.dataId), each.content)).toEqual(each.expect);
});

test('names exactly the keys that Spring reads differently from what was typed', async () => {
  const found: Record<string, string[]> = {};
  const expected: Record<string, string[]> = {};
  for (const each of cases.filter(
    ({ id, errorAt }) => !errorAt && !ONLY_TEXT.includes(id) && !id.startsWith('format-'),
  )) {
    const departing = expectedOf(each).filter(([key, text]) => each.expect![key] !== text);
    expected[each.id] = [...new Set([...departing.map(([key]) => key), ...Object.keys(each.typed ?? {})])].sort();
    found[each.id] = (await keysSpringReadsDifferently(each.dataId, each.content, formatOf(each.dataId))).sort();
  }

  expect(found).toEqual(expected);
});
