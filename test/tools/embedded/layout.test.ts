import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { posix } from 'node:path';
import { dataIdOfFile, isLeftover, pathFor, scopeOfFolder } from '../../../tools/embedded/folder/layout.js';
import { documentId } from '../../../lib/transport/protocol/document.js';

const pieces = [
  'a',
  'A',
  'é',
  'É',
  '报',
  '.',
  ':',
  '-',
  'con',
  'NUL',
  'com1',
  '.bak',
  '.SWP',
  '4913',
  '___jb_tmp___',
  'DEFAULT_GROUP',
];
const name = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 3 }).map((parts) => parts.join(''));
const key = fc.record({
  dataId: name,
  group: name,
  namespace: fc.constantFrom('public', 'PUBLIC', 'dev', 'Dev', 'con', 'a___jb_old___'),
});

it('gives every document a path of its own that any system takes and that reads back as the document', () => {
  const keys = fc.uniqueArray(key, { selector: documentId, maxLength: 40, size: 'max' });
  fc.assert(
    fc.property(keys, (all) => {
      const spellings = new Map<string, string>();
      for (const one of all) {
        const path = pathFor(one, (wanted) => spellings.get(wanted.toLowerCase()));
        const steps = path.split('/');
        for (let step = path; step !== '.'; step = posix.dirname(step)) {
          expect(spellings.get(step.toLowerCase()) ?? step).toBe(step);
          spellings.set(step.toLowerCase(), step);
        }
        expect(
          steps.filter((step) => isLeftover(step) || /[^\wéÉ报.%=-]|\.$|^(con|nul|com1)(\.|$)/i.test(step)),
        ).toEqual([]);
        expect({ dataId: dataIdOfFile(steps.pop()!), ...scopeOfFolder(steps.join('/')) }).toEqual({ ...one });
      }
    }),
    { seed: 1, numRuns: 150 },
  );
});
