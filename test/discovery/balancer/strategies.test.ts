import { afterEach, describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import type { BalancingStrategy, NamingOptions } from '../../../lib/index.js';
import { startApp } from '../../support/app.js';
import { tally } from './tally.js';

/** A balancer over instances with these weights. The first has port 1. */
async function openBalancer(strategy: BalancingStrategy, weights: number[]) {
  const stock = weights.map((weight, index) => ({ ip: '127.0.0.1', port: 1 + index, weight }));
  const { naming } = await startApp({ enabled: false, naming: { services: { stock } } });
  return naming.balancer('stock', { strategy });
}

/** Gives the index of each picked instance. */
async function openPicker(...given: Parameters<typeof openBalancer>) {
  const balancer = await openBalancer(...given);
  return () => balancer.pick().port - 1;
}

const sum = (numbers: number[]) => numbers.reduce((total, one) => total + one, 0);
const SEEDED = { seed: 6, numRuns: 20 };
const { random } = Math;

afterEach(() => void (Math.random = random));

describe('weighted-random', () => {
  it('gives each instance its share of all possible draws', async () => {
    const weights = fc.array(
      fc.integer({ min: 1, max: 1_000_000 }).map((hundredths) => hundredths / 100),
      { minLength: 1, maxLength: 12 },
    );
    const DRAWS = 5000;
    const property = fc.asyncProperty(weights, async (given) => {
      const pick = await openPicker('weighted-random', given);
      let draw = 0;
      Math.random = () => (draw++ + 0.5) / DRAWS;
      const counts = tally(DRAWS, pick);
      Math.random = random;
      given.forEach((weight, index) =>
        expect(Math.abs((counts.get(index) ?? 0) - (DRAWS * weight) / sum(given))).toBeLessThanOrEqual(given.length),
      );
    });
    await fc.assert(property, SEEDED);
  });

  it.each([1, 3, 1000])('gives an instance for the lowest and the highest draw among %d', async (count) => {
    const pick = await openPicker(
      'weighted-random',
      Array.from({ length: count }, (_, index) => 0.1 + (index % 7)),
    );
    for (const draw of [0, 1 - 2 ** -53]) {
      Math.random = () => draw;
      expect(pick()).toBeLessThan(count);
    }
  });
});

describe('round-robin', () => {
  it('gives exact shares in any one round', async () => {
    const property = fc.asyncProperty(
      fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1, maxLength: 12 }),
      async (turns) => {
        const pick = await openPicker(
          'round-robin',
          turns.map((each) => each / 10),
        );
        const counts = tally(sum(turns), pick);
        expect(turns.map((_, index) => counts.get(index))).toEqual(turns);
      },
    );
    await fc.assert(property, SEEDED);
  });

  it('spreads the turns of a heavy instance', async () => {
    const orderOf = async (weights: number[]) => {
      const pick = await openPicker('round-robin', weights);
      return Array.from({ length: 50 }, pick).join('');
    };
    expect(await orderOf([5, 1, 1])).not.toMatch(/0000|12|21/);
    expect(await orderOf([4, 1, 1, 1, 1])).not.toMatch(/00|[1-4]{2}/);
  });

  it('leaves nobody out when the weights are far apart', async () => {
    const pick = await openPicker('round-robin', [10_000, 5000.01, 0.01]);
    const counts = tally(16_400, pick);
    expect(counts.get(0)! / counts.get(1)!).toBeCloseTo(2, 1);
    expect(counts.get(2)).toBeLessThanOrEqual(2);
  });
});

describe('least-in-flight', () => {
  async function load(weights: number[], calls: number, stuck: number[] = []) {
    const balancer = await openBalancer('least-in-flight', weights);
    const inFlight = weights.map(() => 0);
    const begin = (port: number) => (inFlight[port - 1]++, balancer.track({ ip: '127.0.0.1', port } as never));
    stuck.forEach((count, index) => tally(count, () => begin(1 + index)));
    tally(calls, () => begin(balancer.pick().port));
    return inFlight;
  }

  it('avoids an instance on which calls pile up', async () => {
    expect(await load([1, 1], 50, [100])).toEqual([100, 50]);
    expect((await load([1, 1, 1], 50, [0, 100]))[1]).toBe(100);
  });

  it('shares calls out by weight, and spares a light canary', async () => {
    expect(Math.abs((await load([1, 3], 400))[0] - 100)).toBeLessThanOrEqual(2);
    expect((await load([1, 1000], 100))[0]).toBeLessThanOrEqual(6);
    expect(await load([1], 3)).toEqual([3]);
  });
});

describe('consistent-hash', () => {
  const KEYS = Array.from({ length: 4000 }, (_, index) => `user-${index}`);
  const instance = fc.record({
    ip: fc.constantFrom('127.0.0.1', '127.0.0.2'),
    port: fc.integer({ min: 8000, max: 8100 }),
    weight: fc.constantFrom(0.5, 1, 2.5, 10),
  });
  const lists = fc.uniqueArray(instance, { minLength: 2, maxLength: 12, selector: ({ port }) => port });
  const listPorts = (...ports: number[]) => ports.map((port) => ({ ip: '127.0.0.1', port }));

  async function openHashing(stock: object[], naming: NamingOptions = {}) {
    const app = await startApp({ enabled: false, naming: { ...naming, services: { stock: stock as never } } });
    const balancer = await app.naming.balancer('stock', { strategy: 'consistent-hash' });
    return { balancer, owners: () => KEYS.map((key) => balancer.pick(key).port) };
  }

  it('gives each instance its share of the keys, in any order of the list, and moves only those of a new one', async () => {
    const property = fc.asyncProperty(lists, async (list) => {
      const owners = (await openHashing(list)).owners();
      expect((await openHashing(list.toReversed())).owners()).toEqual(owners);
      for (const { port, weight } of list) {
        const share = (KEYS.length * weight) / sum(list.map((one) => one.weight));
        expect(Math.abs(owners.filter((owner) => owner === port).length - share)).toBeLessThan(4 * Math.sqrt(share));
      }
      const before = (await openHashing(list.slice(1))).owners();
      expect(new Set(owners.filter((owner, index) => owner !== before[index]))).toEqual(new Set([list[0].port]));
    });
    await fc.assert(property, SEEDED);
  });

  it('keeps its keys where they are from one release to the next', async () => {
    const { owners } = await openHashing(listPorts(1, 2, 3, 4, 5));
    expect(owners().slice(0, 20).join('')).toBe('15555135341532541451');
  });

  it('gives callers in different clusters the same instance', async () => {
    const list = listPorts(1, 2, 3, 4).map((one) => ({ ...one, clusterName: one.port > 2 ? 'east' : 'west' }));
    const [east, west] = [await openHashing(list, { cluster: 'east' }), await openHashing(list, { cluster: 'west' })];
    expect(east.owners()).toEqual(west.owners());
  });

  it('retries a key where it would go without the failed instance, and ejection moves no other key', async () => {
    const { balancer, owners } = await openHashing(listPorts(1, 2, 3, 4));
    const without = (await openHashing(listPorts(2, 3, 4))).owners();
    const refused = Object.assign(new Error('refused'), { syscall: 'connect' });
    const attempt = ({ port }) => (port === 1 ? Promise.reject(refused) : port);
    // They start together, so each key of the failed instance needs a retry.
    expect(await Promise.all(KEYS.map((key) => balancer.call(attempt, { key })))).toEqual(without);
    expect(owners()).toEqual(without);
  });

  it('spreads the calls that have no key', async () => {
    const { balancer } = await openHashing(listPorts(1, 2, 3));
    expect(tally(200, () => balancer.pick().port).size).toBe(3);
  });
});
