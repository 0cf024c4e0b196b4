import type { Instance } from '../../transport/protocol/instance.js';
import type { BalancingStrategy, CustomStrategy, Picker } from './balancer.options.js';

// Each strategy does its work when the list changes, so that a pick costs the same among 10 and 10,000.

/** Past this, the weights of a round are scaled down. */
const MAX_TURNS = 16_384;
/** Nacos keeps no weight between 0 and 0.01. */
const TURNS_PER_WEIGHT = 100;

export function strategyOf(strategy: BalancingStrategy): CustomStrategy {
  if (typeof strategy === 'function') return strategy;
  return { 'weighted-random': weightedRandom, 'round-robin': roundRobin, 'least-in-flight': leastInFlight }[strategy];
}

/** Walker's alias method: equally likely columns, each shared between its own instance and at most one other. */
export function weightedRandom(instances: readonly Instance[]): Picker {
  const count = instances.length;
  const total = instances.reduce((sum, { weight }) => sum + weight, 0);
  const heights = new Float64Array(count);
  // Own instance and alias side by side, in a copy, since V8 reads a frozen array more slowly.
  const columns: Instance[] = [];
  const short: number[] = [];
  const tall: number[] = [];
  for (let index = 0; index < count; index++) {
    const instance = instances[index]!;
    heights[index] = (instance.weight * count) / total;
    columns.push(instance, instance);
    (heights[index]! < 1 ? short : tall).push(index);
  }
  while (short.length > 0 && tall.length > 0) {
    const taker = short.pop()!;
    const giver = tall.at(-1)!;
    columns[2 * taker + 1] = instances[giver]!;
    heights[giver]! -= 1 - heights[taker]!;
    if (heights[giver]! < 1) short.push(tall.pop()!);
  }
  // A point in a column, plus its shift, lands on the own instance or the alias with no branch to mispredict.
  const shifts = heights.map((height, column) => column + 1 - Math.min(1, height));
  // Rounding can carry the very last point one further.
  columns.push(columns.at(-1)!);
  return () => {
    const point = Math.random() * count;
    return columns[(point + shifts[point | 0]!) | 0]!;
  };
}

/** Each instance gets its exact share of a round, with its turns spread evenly over it. */
function roundRobin(instances: readonly Instance[]): Picker {
  const alike = new Map<number, Instance[]>();
  turnsOf(instances).forEach((turns, index) => {
    if (!alike.has(turns)) alike.set(turns, []);
    alike.get(turns)!.push(instances[index]!);
  });
  const round = [...alike]
    .flatMap(([turns, peers]) => {
      const length = turns * peers.length;
      return Array.from({ length }, (_, turn) => ({
        at: (turn + 0.5) / length,
        instance: peers[turn % peers.length]!,
      }));
    })
    .sort((a, b) => a.at - b.at)
    .map(({ instance }) => instance);
  // Callers that got the same push must not all start at the same instance.
  let next = Math.floor(Math.random() * round.length);
  return () => round[(next = next + 1 === round.length ? 0 : next + 1)]!;
}

function turnsOf(instances: readonly Instance[]): number[] {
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
