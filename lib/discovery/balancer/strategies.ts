import { hash } from 'node:crypto';
import { detachCallback } from '../../common/detached.js';
import { authorityOf, type Instance } from '../../transport/protocol/instance.js';

/** Chooses one instance. `key` is whatever the caller gave to `pick`. */
export type Picker = (key?: string) => Instance;

/** Called whenever the instances to choose from have changed. The list is never empty. */
export type CustomStrategy = (instances: readonly Instance[], inFlightAt: (instance: Instance) => number) => Picker;

export type BalancingStrategy = keyof typeof STRATEGIES | CustomStrategy;

/** The options take these names. A strategy prepares when the list changes, so that a pick is cheap. */
export const STRATEGIES = {
  'weighted-random': weightedRandom,
  'round-robin': roundRobin,
  'least-in-flight': leastInFlight,
  'consistent-hash': consistentHash,
} satisfies Record<string, CustomStrategy>;

/** Past this, the weights of a round are scaled down. */
const MAX_TURNS = 16_384;
/** Nacos keeps no weight between 0 and 0.01. */
const TURNS_PER_WEIGHT = 100;
/** The fractions of its multiples are evenly spread, however many are taken. */
const GOLDEN_RATIO = 1.618_033_988_75;

export function resolveStrategy(strategy: BalancingStrategy): CustomStrategy {
  // All calls share the picker that a strategy builds, whichever of them asked for it.
  return typeof strategy === 'function' ? detachCallback(strategy) : STRATEGIES[strategy];
}

/** Lays the weights end to end, and finds a random point among them. An index of equal slices says where to start looking. */
export function weightedRandom(instances: readonly Instance[]): Picker {
  const count = instances.length;
  let total = 0;
  const ends = instances.map(({ weight }) => (total += weight));
  let first = 0;
  const starts = instances.map((_, slice) => (first = search(first, slice / count)));
  function search(from: number, share: number): number {
    let index = from;
    while (index < count - 1 && ends[index]! <= share * total) index++;
    return index;
  }
  return () => {
    const share = Math.random();
    return instances[search(starts[Math.floor(share * count)]!, share)]!;
  };
}

/** Each instance gets its exact share of a round, with its turns spread evenly over it. */
export function roundRobin(instances: readonly Instance[]): Picker {
  const round = countTurns(instances)
    .flatMap((turns, index) => {
      const offset = (index * GOLDEN_RATIO) % 1;
      return Array.from({ length: turns }, (_, turn) => ({ at: (turn + offset) / turns, instance: instances[index]! }));
    })
    .sort((a, b) => a.at - b.at)
    .map(({ instance }) => instance);
  // Callers that got the same push must not all start at the same instance.
  let next = Math.floor(Math.random() * round.length);
  return () => round[(next = next + 1 === round.length ? 0 : next + 1)]!;
}

function countTurns(instances: readonly Instance[]): number[] {
  const whole = instances.map(({ weight }) => Math.max(1, Math.round(weight * TURNS_PER_WEIGHT)));
  const total = whole.reduce((sum, turns) => sum + turns, 0);
  const unit = Math.max(whole.reduce(greatestDivisor), total / Math.max(MAX_TURNS, 16 * instances.length));
  return whole.map((turns) => Math.max(1, Math.round(turns / unit)));
}

function greatestDivisor(a: number, b: number): number {
  return b === 0 ? a : greatestDivisor(b, a % b);
}

/** Draws one by weight, and takes a rival instead if that would still be no busier for its weight. */
function leastInFlight(instances: readonly Instance[], inFlightAt: (instance: Instance) => number): Picker {
  const draw = weightedRandom(instances);
  const [spare, ...others] = instances as [Instance, ...Instance[]];
  return () => {
    const drawn = draw();
    const other = others[(Math.random() * others.length) | 0] ?? spare;
    const rival = other === drawn ? spare : other;
    return (inFlightAt(rival) + 1) * drawn.weight <= inFlightAt(drawn) * rival.weight ? rival : drawn;
  };
}

/**
 * Rendezvous hashing: each instance draws a cost from the key and its own address, and the cheapest wins. Unlike a ring, it
 * keeps to any weights and has no table to build. Processes on different releases must agree, so never change the hash.
 */
function consistentHash(instances: readonly Instance[]): Picker {
  const pickAny = weightedRandom(instances);
  const seeds = instances.map((instance) => hashText(authorityOf(instance)));
  const weights = instances.map(({ weight }) => weight);
  return (key) => {
    if (key == null) return pickAny();
    const keyHash = hashText(String(key));
    let best = 0;
    let lowestCost = Infinity;
    for (let index = 0; index < seeds.length; index++) {
      const draw = (mixBits(keyHash ^ seeds[index]!) >>> 0) / 2 ** 32;
      // The logarithm is never less than the draw, so most instances are ruled out without it.
      if (draw >= lowestCost * weights[index]!) continue;
      const cost = -Math.log1p(-draw) / weights[index]!;
      if (cost >= lowestCost) continue;
      best = index;
      lowestCost = cost;
    }
    return instances[best]!;
  };
}

/** The first 32 bits. A digest costs less as text than as a buffer. */
function hashText(text: string): number {
  return Number.parseInt(hash('sha256', text).slice(0, 8), 16) | 0;
}

/** The last step of MurmurHash3: each bit of the input affects all bits of the output. */
function mixBits(input: number): number {
  const once = Math.imul(input ^ (input >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
