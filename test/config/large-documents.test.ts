import { expect, jest, test } from '@jest/globals';
import fc from 'fast-check';
import { type Format, parseDocument } from '../../lib/config/formats/parse-document.js';
import { cutIntoPieces } from '../../lib/config/formats/yaml-pieces.js';
import { parse, textsOf } from './support.js';

const lines = (count: number, line: (n: number) => string, glue = '') =>
  Array.from({ length: count }, (_, n) => line(n)).join(glue);
const KEYS = 12_000;

test.each<[Format, string]>([
  ['yaml', `a:\n${lines(KEYS, (n) => `  k${n}: 值${n}\n`)}`],
  ['properties', lines(KEYS, (n) => `a.k${n}=值${n}\n`)],
  ['json', `{"a": {${lines(KEYS, (n) => `"k${n}": "值${n}"`, ',')}}}`],
  ['xml', `<a>${lines(KEYS, (n) => `<k${n}>值${n}</k${n}>`)}</a>`],
])('a large document in %s is parsed in steps, with other work between them', async (format, content) => {
  await parse(format, '');
  let hasTurned = false;
  // On a fast machine the whole parse may end before the first pause is due.
  let nowMs = 0;
  const clock = jest.spyOn(performance, 'now').mockImplementation(() => (nowMs += 5));
  setImmediate(() => (hasTurned = true));
  const tree = await parseDocument('', content, format, [], { pauses: true }).finally(() => clock.mockRestore());
  const texts = Object.entries(textsOf(tree));

  expect(hasTurned).toBe(true);
  expect([texts.length, texts.filter(([key, text], n) => key !== `a.k${n}` || text !== `值${n}`)]).toEqual([KEYS, []]);
});

test('YAML that is cut into pieces gives what it gives whole, or the same error', async () => {
  const LONG = 'x'.repeat(140_000);
  const rest = fc.constantFrom(
    ':',
    ':',
    ':',
    ': 1',
    `: ${LONG}`,
    `: ${LONG}`,
    `: "${LONG}`,
    ': end"',
    ': |',
    ': &r [1]',
    ': *r',
    `: [${LONG},`,
    ': 1]',
    ` ${LONG}`,
  );
  const entry = fc
    .tuple(fc.constantFrom('', '', '  ', '  ', '    ', ' ', '- ', '# '), fc.constantFrom(...'abcdefgh'.split('')), rest)
    .map((words) => words.join(''));
  const document = fc.array(fc.oneof({ weight: 12, arbitrary: entry }, fc.constantFrom('---', '')), {
    minLength: 2,
    maxLength: 6,
  });
  const nested = [`a:`, `  b:`, `    c: ${LONG}`, `    d: ${LONG}`, `  e: ${LONG}`, 'f: 1'];
  const outcomeOf = (text: string) =>
    parse('yaml', text).then(
      (texts) => JSON.stringify(texts).replaceAll(LONG, 'long'),
      ({ message }) => message,
    );
  expect(cutIntoPieces(nested.join('\n')).map(({ sharedLevels }) => sharedLevels)).toEqual([0, 2, 1, 0]);

  await fc.assert(
    fc.asyncProperty(document, async (entries) => {
      // A text with `<<` anywhere in it is never cut.
      expect(await outcomeOf(`# ..\n${entries.join('\n')}`)).toBe(await outcomeOf(`# <<\n${entries.join('\n')}`));
    }),
    {
      seed: 8848,
      numRuns: 25,
      examples: [
        [['  a:', 'e:', `    a: ${LONG}`]],
        [nested],
        [[...nested, 'a: 2']],
        [nested.with(4, `  b: ${LONG}`)],
        [nested.with(3, `   d: 1`)],
      ],
    },
  );
});
