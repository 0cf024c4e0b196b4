import fc from 'fast-check';

/** The first is also a layer of each app's merged config. */
export const DOCUMENTS = ['shared.properties', 'a.properties', 'b.properties'];
export const SERVICES = ['orders', 'stock'];
export const CLIENTS = ['grpc', 'http', 'grpc', 'http'] as const;

export const FAULTS = [
  'cut',
  'refuse',
  'silence',
  'half-close',
  'slow',
  'stall',
  'revoke',
  'reset',
  'restart',
  'slow-start',
  'forbid',
  'trickle',
  'freeze',
] as const;

const WEIGHTS = {
  publish: 4,
  remove: 2,
  register: 4,
  deregister: 3,
  'watch-document': 2,
  'unwatch-document': 1,
  'watch-service': 2,
  'unwatch-service': 1,
  restore: 8,
  ...(Object.fromEntries(FAULTS.map((fault) => [fault, 1])) as Record<(typeof FAULTS)[number], number>),
};

const step = fc.record({
  kind: fc.constantFrom(
    ...Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array<keyof typeof WEIGHTS>(weight).fill(kind as never)),
  ),
  client: fc.nat(CLIENTS.length - 1),
  document: fc.constantFrom(...DOCUMENTS),
  service: fc.constantFrom(...SERVICES),
  /** Which of its two ports the client registers. */
  slot: fc.nat(1),
  /** Whether the write is made on the server, as from the console. */
  byOperator: fc.boolean(),
  pauseMs: fc.constantFrom(0, 0, 0, 1, 3, 10, 30, 100),
});

export type Step = typeof step extends fc.Arbitrary<infer T> ? T : never;

/** A seed fixes the steps. How they interleave with the network differs from run to run. */
export function stepsOf(seed: number): Step[] {
  return fc.sample(step, { seed, numRuns: 40, unbiased: true });
}
