import { expect, test } from '@jest/globals';
import { History } from '../../../tools/memory/history.js';

test('the history drops its oldest changes, by count and by size', () => {
  const history = new History();
  const [busy, large] = ['busy', 'large'].map((dataId) => ({ dataId, group: 'G', namespace: 'public' }));
  for (let n = 0; n < 1005; n++) history.add({ key: busy!, author: {}, before: { content: `${n}`, type: 'text' } });
  expect([history.list(busy!).length, history.list(busy!).at(-1)?.before?.content]).toEqual([1000, '5']);
  const before = { content: 'x'.repeat(10 * 1024 * 1024), type: 'text' };
  for (let n = 0; n < 5; n++) history.add({ key: large!, author: {}, before });
  expect([history.list(busy!).length, history.list(large!).length]).toEqual([0, 3]);
  expect(history.get(busy!, history.list(large!)[0]!.id)).toBeUndefined();
});
