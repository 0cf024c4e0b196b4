import * as v from 'valibot';
import { accepting, callback, durationMs, flag, listOf, periodMs, section } from '../common/option-schemas.js';
import type { ProcessAnswer } from './answers.js';

export interface RolloutProgress {
  /** From 1. */
  readonly step: number;
  /** A step has the first four. In `prove`, its processes show that they still live. */
  readonly phase: 'apply' | 'bake' | 'check' | 'prove' | 'promote' | 'take-back';
  readonly processes: readonly ProcessAnswer[];
  /** Until the bake ends, or another phase gives up. */
  readonly leftMs: number;
}

export interface RolloutResult {
  /** `stopped`: the text was taken back. `unconfirmed`: it is the base, but not every process has applied it. */
  readonly outcome: 'promoted' | 'stopped' | 'unconfirmed';
  readonly md5: string;
  /** Why it is not `promoted`. */
  readonly reason?: string;
  /** The answers that decided the outcome. */
  readonly processes: readonly ProcessAnswer[];
}

const step = v.custom<number | string>(
  (input) => /^(?:[1-9]\d*|(?:[1-9]\d?|100)%)$/.test(String(input)),
  'must be a number of addresses, or a share from 1% to 100%',
);

export const rolloutSchema = section({
  /** Default: the client's. */
  namespace: v.optional(v.string('must be text')),
  /** Default: the client's. */
  group: v.optional(v.string('must be text')),
  /** How many addresses have the text after each step, such as `[1, '25%']`. Default: one step, with one for each app. */
  steps: v.optional(accepting<readonly (number | string)[]>()(v.pipe(listOf(step), v.nonEmpty('must have a step')))),
  /** How long the processes of a step must run with the text. Default: 30,000. */
  bakeMs: v.optional(durationMs, 30_000),
  /** The limit of each other wait, also of `check`. Default: 60,000. */
  timeoutMs: v.optional(periodMs, 60_000),
  /** Called after each bake. Anything but `true` stops the rollout. `signal` aborts when its answer no longer counts. */
  check: v.optional(callback<(addresses: readonly string[], signal: AbortSignal) => boolean | Promise<boolean>>()),
  /** Also a text that does not parse. Default: `false`. */
  force: v.optional(flag),
  /** Called several times a second. */
  onProgress: v.optional(callback<(progress: RolloutProgress) => void>()),
  /** Stops the rollout, and takes the text back unless it has been promoted. */
  signal: v.optional(v.instance(AbortSignal, 'must be an AbortSignal')),
});

export interface RolloutOptions extends v.InferInput<typeof rolloutSchema> {}

export type RolloutSettings = v.InferOutput<typeof rolloutSchema>;
