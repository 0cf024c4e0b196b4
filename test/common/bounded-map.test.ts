import { BoundedMap } from '../../lib/common/bounded-map.js';

describe('BoundedMap', () => {
  it('pushes out the entry that was set longest ago, whatever was read', () => {
    const map = new BoundedMap(2).set('a', 1).set('b', 2).set('a', 3);
    map.get('b');
    map.set('c', 4);
    expect([...map]).toEqual([
      ['a', 3],
      ['c', 4],
    ]);
  });

  it('reports only the entries that it pushed out, once they are gone', () => {
    const evicted: unknown[] = [];
    const map: Map<string, number> = new BoundedMap(1, (value, key) => evicted.push([key, value, [...map.keys()]]));
    map.set('a', 1).set('a', 2).delete('a');
    map.set('b', 3).set('c', 4);
    expect(evicted).toEqual([['b', 3, ['c']]]);
  });
});
