import { expect, it } from '@jest/globals';
import { findInstance, isSameInstance, normalize, reuseUnchanged } from '../../lib/discovery/instance-list.js';
import { instanceId, toInstance } from '../../lib/transport/protocol/instance.js';

it('a new list keeps the object of each unchanged instance and of no other, for any two lists', () => {
  let seed = 7;
  const below = (limit: number) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
  const anyInstance = () =>
    toInstance({
      ip: ['10.0.0.1', '10.0.0.10', '::1'][below(3)],
      port: [8, 80, 9][below(3)],
      clusterName: ['a', 'B'][below(2)],
      metadata: [{}, { v: '1' }, { v: '2' }, { v: '1', w: '' }][below(4)] as Record<string, string>,
    });
  const anyList = () => normalize(Array.from({ length: below(25) }, anyInstance));
  let reusedCount = 0;
  for (let round = 0; round < 300; round++) {
    const [previous, next] = [anyList(), anyList()];
    const merged = reuseUnchanged(previous, next);
    expect(merged).toEqual(next);
    next.forEach((instance, index) => {
      const old = previous.find((each) => instanceId(each) === instanceId(instance));
      const isUnchanged = JSON.stringify(old) === JSON.stringify(instance);
      expect(findInstance(previous, instanceId(instance))).toBe(old);
      expect(old !== undefined && isSameInstance(old, instance)).toBe(isUnchanged);
      expect(merged[index]).toBe(isUnchanged ? old : instance);
      reusedCount += Number(isUnchanged);
    });
  }
  expect(reusedCount).toBeGreaterThan(100);
});

it('an instance keeps a metadata key named __proto__', () => {
  const { metadata } = toInstance({ ip: '::1', port: 1, metadata: JSON.parse('{"__proto__":"x"}') });
  expect(Object.entries(metadata)).toEqual([['__proto__', 'x']]);
});
