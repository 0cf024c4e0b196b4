import { expect, test } from '@jest/globals';
import dotenv from 'dotenv';
import fc from 'fast-check';
import { formatOf, formatOfFile, parseParts } from '../../lib/config/formats/parse-document.js';
import { failureOf, parse } from './support.js';
import { liveValuesOf } from './values-support.js';
import { setEnv } from '../support/cleanup.js';

test.each([
  ['A=1', '1'],
  ['\ufeff\r\n# note\r\n  export A = two words  \r\n', 'two words'],
  ['A=', ''],
  ['A= # note', ''],
  ['A=p#1 # note', 'p'],
  ['A="p #1" # note', 'p #1'],
  ['A="one\\ntwo \\"2\\" C:\\dir"', 'one\ntwo \\"2\\" C:\\dir'],
  ["A='one\\ntwo'", 'one\\ntwo'],
  ['A="one\ntwo"\n', 'one\ntwo'],
  ['A=`it\'s "so"`', 'it\'s "so"'],
  ['A: 1', '1'],
  ['A=1\nA=a=b', 'a=b'],
  ['A="{"a":1}"', '{"a":1}'],
  ['A="Shop" <a@example.com>', '"Shop" <a@example.com>'],
  ['A="C:\\dir\\"', 'C:\\dir\\'],
])('%j gives %j', async (content, text) => {
  expect(await parse('env', content)).toEqual({ A: text });
  expect(dotenv.parse(content)).toEqual({ A: text });
});

test.each([
  ['A=1\ns3cr3t\n', 'line 2, column 1: expected NAME=value'],
  ['A=1\nB="s3cr3t\nC=2', 'line 2, column 3: the quote is not closed'],
  ['A="s3cr3t\nB="2"', 'line 1, column 3: the quote is not closed'],
  ['db:\n  password: s3cr3t', 'line 1, column 1: expected NAME=value'],
  ['A＝s3cr3t', 'full-width sign'],
  ['```sh\nA=s3cr3t\n```', 'line 1, column 1: this is a Markdown code fence'],
])('%j fails at its place', async (content, cause) => {
  const { message } = await failureOf(parse('env', content));

  expect(message).toContain(cause);
  expect(message).not.toContain('cr3t');
});

test("a file that parses has dotenv's values", async () => {
  const value = fc.string({ unit: fc.constantFrom(...'an1 #"\'`\\=$'.split('')), maxLength: 8 });
  const line = fc.tuple(fc.constantFrom('A=', 'B = ', 'export C=', 'D: x', '# '), value).map((parts) => parts.join(''));
  let parsed = 0;
  const agrees = fc.asyncProperty(fc.array(line, { maxLength: 3 }), async (lines) => {
    const values = await parse('env', lines.join('\n')).catch(() => undefined);
    if (values && ++parsed) expect(values).toEqual(dotenv.parse(lines.join('\n')));
  });

  await fc.assert(agrees, { seed: 1, numRuns: 3000 });
  expect(parsed).toBeGreaterThan(1500);
});

test('a value that a # cuts gets a warning with its key', async () => {
  const warnings: string[] = [];
  await parseParts('The file', 'JWT=s3#cr3t\nB=1 # note\nC="a#b"#note\nD=#fff', 'env', {
    warn: (line) => warnings.push(line),
  });

  expect(warnings).toEqual([expect.stringContaining('"JWT"'), expect.stringContaining('"D"')]);
  expect(warnings.join()).not.toContain('cr3t');
});

const expand = async (value: string) => {
  setEnv({ SET: 'v', EMPTY: '' });
  return (await liveValuesOf({ 'a.yaml': 'max-wait: 5', '.env': `A=${value}` })).live.get('A');
};

test.each(
  Object.entries({
    '${SET:-d} ${EMPTY:-d} ${UNSET:-d}': 'v d d',
    '${SET-d}|${EMPTY-d}|${UNSET-http://db:5432}': 'v||http://db:5432',
    '${SET:+--tls}|${EMPTY:+x}|${EMPTY+x}|${UNSET+x}': '--tls||x|',
    '${SET:?no}|${EMPTY?no}|${EMPTY:=d}': 'v||d',
    '${UNSET:-${EMPTY:-${SET}}}': 'v',
    '${UNSET:d} ${max-wait}': 'd 5',
    "'${UNSET:-d}'": '${UNSET:-d}',
  }),
)('%s gives %s', async (value, expected) => {
  expect(await expand(value)).toBe(expected);
});

test.each(['${UNSET:?must be set}', '${EMPTY:?}', '${UNSET?}', '${unset-http://db}', '${SET%v}'])(
  '%s fails',
  async (value) => {
    await expect(expand(value)).rejects.toThrow('resolves to nothing');
  },
);

test('only a local file is known as .env by its name', () => {
  const names = ['.env', 'conf/.env.local', 'prod.ENV', '.env.yaml', 'a.env/notes', 'a.yml'];

  expect(names.map(formatOfFile)).toEqual(['env', 'env', 'env', 'yaml', undefined, 'yaml']);
  expect(formatOf('orders.env', 'properties')).toBe('properties');
});
