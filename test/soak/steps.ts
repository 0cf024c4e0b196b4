import { createHash } from 'node:crypto';
import fc from 'fast-check';

export const TRANSPORTS = ['grpc', 'http', 'grpc', 'http'] as const;

const STEPS_PER_SEED = 60;
const WEIGHTS = { fault: 13, restore: 8, action: 29 };
const anyNumber = fc.nat(2 ** 30);

const step = fc.record({
  kind: fc.constantFrom(
    ...Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array<keyof typeof WEIGHTS>(weight).fill(kind as never)),
  ),
  /** Which of the faults, or of the actions, it is. */
  which: anyNumber,
  app: fc.nat(TRANSPORTS.length - 1),
  /** Each fault and action gives these two a meaning of its own. */
  choice: anyNumber,
  coin: fc.boolean(),
  pauseMs: fc.constantFrom(0, 0, 0, 1, 3, 10, 30, 100),
});

export type Step = typeof step extends fc.Arbitrary<infer T> ? T : never;

/** A seed fixes the steps. How they interleave with the network differs from run to run. */
export function stepsOf(seed: number): Step[] {
  return fc.sample(step, { seed, numRuns: STEPS_PER_SEED, unbiased: true });
}

/** A random half. With all features at once, the traffic of one would often repair what another has lost. */
export function someOf<T>(features: T[], seed: number): T[] {
  const bytes = createHash('sha256').update(String(seed)).digest();
  return features.filter((_, index) => bytes[index] % 2 === 0 || index === seed % features.length);
}

export function pick<T>(choices: readonly T[], { choice }: Step): T {
  return choices[choice % choices.length];
}
