import { expect, test } from '@jest/globals';
import { startChild } from '../support/child.js';
import { nacosWith } from './support.js';

const KEYS = 'LIMIT_EXCEEDED: 300,000 keys after aliases expand.';
const MAPS = 'LIMIT_EXCEEDED: 50,000 maps and lists.';
const DEPTH = 'LIMIT_EXCEEDED: 100 levels of nesting.';
const EXPANSION = 'LIMIT_EXCEEDED: 20 MiB for all values after aliases and placeholders expand.';

const OUTCOMES = {
  'size.yaml': 'LIMIT_EXCEEDED: 10 MiB for a document.',
  'aliases.yaml': KEYS,
  'empty-aliases.yaml': KEYS,
  'long-aliases.yaml': EXPANSION,
  'merges.yaml': KEYS,
  'own-alias.yaml': DEPTH,
  'items.yaml': KEYS,
  'maps.yaml': KEYS,
  'items.json': KEYS,
  'maps.json': MAPS,
  'paths.properties': MAPS,
  'wide.properties': 'LIMIT_EXCEEDED: 50,000 keys in one map.',
  'deep.yaml': DEPTH,
  'deep.json': DEPTH,
  'deep.xml': DEPTH,
  'deep.properties': DEPTH,
  'placeholders.yaml': 'LIMIT_EXCEEDED: 10 MiB for one value after placeholders expand.',
  'wide-placeholders.yaml': EXPANSION,
  'deep-placeholders.yaml': DEPTH,
  'within-empty-placeholders.yaml': 'accepted',
  'within-keys.yaml': 'accepted',
  'within-unclosed.yaml': 'accepted',
  'within-depth.json': 'accepted',
  'within-depth.yaml': 'accepted',
};

async function outcomesUnder(heapMb: number, only = '') {
  const nacos = await nacosWith(Object.fromEntries(Object.keys(OUTCOMES).map((dataId) => [dataId, 'stand-in'])));
  const child = startChild('test/apps/config-limits.ts', {
    env: { NACOS_SERVER_ADDR: nacos.serverAddr, ONLY: only },
    nodeArgs: [`--max-old-space-size=${heapMb}`],
  });
  expect(await child.exited).toEqual({ code: 0, signal: null });
  return JSON.parse(child.stdout);
}

test('documents past a limit are refused under a 256 MB heap, and the process ends by itself', async () => {
  expect(await outcomesUnder(256)).toEqual(OUTCOMES);
}, 120_000);

test('edits of the largest documents within the limits apply under a 256 MB heap', async () => {
  const child = startChild('test/apps/config-large-edits.ts', {
    nodeArgs: ['--max-old-space-size=256'],
  });

  expect(await child.exited).toEqual({ code: 0, signal: null });
  expect(child.stdout.match(/ applied$/gm)).toHaveLength(10);
}, 240_000);

test('an alias bomb of a few lines is refused before it is expanded', async () => {
  expect(await outcomesUnder(48, '^(empty-)?aliases')).toEqual({ 'aliases.yaml': KEYS, 'empty-aliases.yaml': KEYS });
});
