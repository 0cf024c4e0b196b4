import { afterEach, describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { strategyOf } from '../../lib/discovery/balancer/strategies.js';
import { type Instance, toInstance } from '../../lib/transport/protocol/instance.js';
import { tally } from './tally.js';

const weighted = (weights: number[]) => weights.map((weight, port) => toInstance({ ip: '127.0.0.1', port, weight }));
const sum = (numbers: number[]) => numbers.reduce((total, one) => total + one, 0);
const idle = () => 0;
const SEEDED = { seed: 6, numRuns: 40 };
const { random } = Math;

afterEach(() => void (Math.random = random));

describe('weighted-random', () => {
  it('gives each instance its share of all possible draws', () => {
    const weights = fc.array(
      fc.integer({ min: 1, max: 1_000_000 }).map((hundredths) => hundredths / 100),
      { minLength: 1, maxLength: 12 },
    );
    const DRAWS = 5000;
    const property = fc.property(weights, (given) => {
      const pick = strategyOf('weighted-random')(weighted(given), idle);
      let draw = 0;
      Math.random = () => (draw++ + 0.5) / DRAWS;
      const counts = tally(DRAWS, () => pick().port);
      given.forEach((weight, port) =>
        expect(Math.abs((counts.get(port) ?? 0) - (DRAWS * weight) / sum(given))).toBeLessThanOrEqual(given.length),
      );
    });
    fc.assert(property, SEEDED);
  });

  it.each([0, 1 - 2 ** -53])('gives an instance for the draw %d', (draw) => {
    Math.random = () => draw;
    for (const count of [1, 3, 1000]) {
      const instances = weighted(Array.from({ length: count }, (_, index) => 0.1 + (index % 7)));
      expect(instances).toContain(strategyOf('weighted-random')(instances, idle)());
    }
  });
});

describe('round-robin', () => {
  it('gives exact shares in any one round', () => {
    const property = fc.property(
      fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1, maxLength: 12 }),
      (turns) => {
        const pick = strategyOf('round-robin')(weighted(turns.map((each) => each / 10)), idle);
        const counts = tally(sum(turns), () => pick().port);
        expect(turns.map((_, port) => counts.get(port))).toEqual(turns);
      },
    );
    fc.assert(property, SEEDED);
  });

  it('spreads the turns of a heavy instance', () => {
    const orderOf = (weights: number[]) => {
      const pick = strategyOf('round-robin')(weighted(weights), idle);
      return Array.from({ length: 50 }, () => pick().port).join('');
    };
    expect(orderOf([5, 1, 1])).not.toMatch(/0000|12|21/);
    expect(orderOf([4, 1, 1, 1, 1])).not.toMatch(/00|[1-4]{2}/);
  });

  it('leaves nobody out when the weights are far apart', () => {
    const pick = strategyOf('round-robin')(weighted([10_000, 5000.01, 0.01]), idle);
    const counts = tally(16_400, () => pick().port);
    expect(counts.get(0)! / counts.get(1)!).toBeCloseTo(2, 1);
    expect(counts.get(2)).toBeLessThanOrEqual(2);
  });
});

describe('least-in-flight', () => {
  function load(weights: number[], calls: number, stuck: number[] = []) {
    const inFlight = weights.map((_, port) => stuck[port] ?? 0);
    const pick = strategyOf('least-in-flight')(weighted(weights), ({ port }) => inFlight[port]);
    for (let call = 0; call < calls; call++) inFlight[pick().port]++;
    return inFlight;
  }

  it('avoids an instance on which calls pile up', () => {
    expect(load([1, 1], 50, [100])).toEqual([100, 50]);
    expect(load([1, 1, 1], 50, [0, 100])[1]).toBe(100);
  });

  it('shares calls out by weight, and spares a light canary', () => {
    expect(Math.abs(load([1, 3], 400)[0] - 100)).toBeLessThanOrEqual(2);
    expect(load([1, 1000], 100)[0]).toBeLessThanOrEqual(6);
    expect(load([1], 3)).toEqual([3]);
  });
});

it.each(['weighted-random', 'round-robin', 'least-in-flight'] as const)(
  '%s looks at no more than two instances a pick',
  (name) => {
    let reads = 0;
    const watched = <T extends object>(target: T) =>
      new Proxy(target, { get: (...args) => (reads++, Reflect.get(...args)) });
    const instances = weighted(Array.from({ length: 1000 }, (_, index) => 1 + (index % 3))).map((one): Instance =>
      watched({ ...one }),
    );
    const pick = strategyOf(name)(watched(instances), idle);
    reads = 0;
    tally(100, () => void pick());
    expect(reads).toBeLessThanOrEqual(200);
  },
);
