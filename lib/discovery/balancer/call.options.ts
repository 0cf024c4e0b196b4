import * as v from 'valibot';
import {
  accepting,
  callback,
  durationMs,
  flag,
  integerIn,
  listOf,
  numberIn,
  periodMs,
  section,
  text,
} from '../../common/option-schemas.js';
import type { Failure } from './failure.js';

/** The options that some entries of a schema take, each with its comment. */
export type OptionsFrom<Entries extends v.ObjectEntries> = v.InferInput<v.ObjectSchema<Entries, undefined>>;

/** These describe one connection or one body, so a copy would corrupt the next request. */
const NOT_FOR_COPYING = /^(?:host|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding|content-.*)$/;

const headerName = v.pipe(
  text,
  v.toLowerCase(),
  v.regex(/^[\w!#$%&'+.^`|~-]+$/, 'must be the name of one header'),
  v.check((name) => !NOT_FOR_COPYING.test(name), 'names a header that belongs to one request only'),
);

const retries = integerIn(0, 10);

const breakerSection = section({
  /** How many of the latest calls are judged. The breaker cannot open before that many were made. Default: 20. */
  calls: v.optional(integerIn(1, 10_000), 20),
  /** The share of them that must have failed, from 0.01 to 1. Default: 0.5. */
  failureRate: v.optional(numberIn(0.01, 1), 0.5),
  /** How long calls fail at once, before one is let through as a trial. Default: 5,000. */
  openMs: v.optional(periodMs, 5000),
});

const breakerSchema = v.pipe(
  v.unknown(),
  v.transform((input) => (input === true ? {} : input === false ? undefined : input)),
  v.optional(breakerSection),
);

export const callsSchema = section({
  /** For a whole call, retries included. 0 means none. A call's own timeout wins. Default: 10,000. */
  timeoutMs: v.optional(durationMs, 10_000),
  /** For one connection to open, after which another instance is tried. Default: 3,000. */
  connectTimeoutMs: v.optional(periodMs, 3000),
  /** How long an unused connection is kept. Keep it below the servers' own limit. Default: 4,000. */
  idleSocketMs: v.optional(periodMs, 4000),
  /** The most further tries of one call. Default: 2. */
  retries: v.optional(retries, 2),
  /** Headers to copy from the request being served to the calls that it makes. Default: none. */
  propagate: v.optional(accepting<readonly string[]>()(listOf(headerName)), []),
  /** Gives each service a circuit breaker. Default: `false`. */
  breaker: v.optional(accepting<boolean | BreakerOptions>()(breakerSchema)),
});

export const lanesSchema = section({
  /** The request header that names a lane, such as `x-lane`. */
  header: headerName,
  /** The key of the instances' metadata that names their lane, such as `lane`. */
  metadata: text,
});

export const retryEntries = {
  /** Default: `naming.calls.retries`. */
  retries: v.optional(retries),
  /** Whether the request may reach the service twice. Default: `true` for GET, HEAD, OPTIONS and QUERY, else `false`. */
  idempotent: v.optional(flag),
  /** For `consistent-hash`, or a strategy of your own. */
  key: v.optional(v.string('must be text')),
};

export const deadlineEntries = {
  /** For the whole call. 0 means none. Default: `naming.calls.timeoutMs`. */
  timeoutMs: v.optional(durationMs),
  /** Ends the call, which then fails with the signal's reason. */
  signal: v.optional(
    v.custom<AbortSignal>((input) => typeof (input as AbortSignal)?.aborted === 'boolean', 'must be an AbortSignal'),
  ),
};

export const balancerCallSchema = section({
  ...retryEntries,
  ...deadlineEntries,
  /** Says what an error of the attempt means. Return nothing to leave that to the default rules. */
  classify: v.optional(callback<(error: unknown) => Failure | undefined>()),
});

/** The defaults of all calls by service name. */
export interface CallOptions extends v.InferInput<typeof callsSchema> {}
export interface CallSettings extends v.InferOutput<typeof callsSchema> {}
export interface BreakerOptions extends v.InferInput<typeof breakerSection> {}
export interface LaneOptions extends v.InferInput<typeof lanesSchema> {}
export interface RetryOptions extends OptionsFrom<typeof retryEntries> {}
export interface DeadlineOptions extends OptionsFrom<typeof deadlineEntries> {}
export interface BalancerCallOptions extends v.InferInput<typeof balancerCallSchema> {}
