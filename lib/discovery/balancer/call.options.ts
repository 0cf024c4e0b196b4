import * as v from 'valibot';
import {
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

/** The defaults of all calls by service name. */
export interface CallOptions {
  /** For a whole call, retries included. 0 means none. A call's own timeout wins. Default: 10,000. */
  timeoutMs?: number;
  /** For one connection to open, after which another instance is tried. Default: 3,000. */
  connectTimeoutMs?: number;
  /** How long an unused connection is kept. Keep it below the servers' own limit. Default: 4,000. */
  idleSocketMs?: number;
  /** The most further tries of one call. Default: 2. */
  retries?: number;
  /** Headers to copy from the request being served to the calls that it makes. Default: none. */
  propagate?: readonly string[];
  /** Gives each service a circuit breaker. Default: `false`. */
  breaker?: boolean | BreakerOptions;
}

export interface BreakerOptions {
  /** How many of the latest calls are judged. The breaker cannot open before that many were made. Default: 20. */
  calls?: number;
  /** The share of them that must have failed, from 0.01 to 1. Default: 0.5. */
  failureRate?: number;
  /** How long calls fail at once, before one is let through as a trial. Default: 5,000. */
  openMs?: number;
}

export interface LaneOptions {
  /** The request header that names a lane, such as `x-lane`. */
  header: string;
  /** The key of the instances' metadata that names their lane, such as `lane`. */
  metadata: string;
}

/** What any single call may set. */
export interface RetryOptions {
  /** Default: `naming.calls.retries`. */
  retries?: number;
  /** Whether the request may reach the service twice. Default: `true` for GET, HEAD, OPTIONS and QUERY, else `false`. */
  idempotent?: boolean;
  /** For `consistent-hash`, or a strategy of your own. */
  key?: string;
}

export interface DeadlineOptions {
  /** For the whole call. 0 means none. Default: `naming.calls.timeoutMs`. */
  timeoutMs?: number;
  /** Ends the call, which then fails with the signal's reason. */
  signal?: AbortSignal;
}

export interface BalancerCallOptions extends RetryOptions, DeadlineOptions {
  /** Says what an error of the attempt means. Return nothing to leave that to the default rules. */
  classify?: (error: unknown) => Failure | undefined;
}

/** These describe one connection or one body, so a copy would corrupt the next request. */
const NOT_FOR_COPYING = /^(?:host|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding|content-.*)$/;

const headerName = v.pipe(
  text,
  v.toLowerCase(),
  v.regex(/^[\w!#$%&'+.^`|~-]+$/, 'must be the name of one header'),
  v.check((name) => !NOT_FOR_COPYING.test(name), 'names a header that belongs to one request only'),
);

const retries = integerIn(0, 10);

const breakerSchema = v.pipe(
  v.unknown(),
  v.transform((input) => (input === true ? {} : input === false ? undefined : input)),
  v.optional(
    section({
      calls: v.optional(integerIn(1, 10_000), 20),
      failureRate: v.optional(numberIn(0.01, 1), 0.5),
      openMs: v.optional(periodMs, 5000),
    }),
  ),
);

export const callsSchema = section({
  timeoutMs: v.optional(durationMs, 10_000),
  connectTimeoutMs: v.optional(periodMs, 3000),
  idleSocketMs: v.optional(periodMs, 4000),
  retries: v.optional(retries, 2),
  propagate: v.optional(listOf(headerName), []),
  breaker: v.optional(breakerSchema),
});

export type CallSettings = v.InferOutput<typeof callsSchema>;

export const lanesSchema = section({ header: headerName, metadata: text });

export const retryEntries = {
  retries: v.optional(retries),
  idempotent: v.optional(flag),
  key: v.optional(v.string('must be text')),
};

export const deadlineEntries = {
  timeoutMs: v.optional(durationMs),
  signal: v.optional(
    v.custom<AbortSignal>((input) => typeof (input as AbortSignal)?.aborted === 'boolean', 'must be an AbortSignal'),
  ),
};

export const balancerCallSchema = section({
  ...retryEntries,
  ...deadlineEntries,
  classify: v.optional(callback<NonNullable<BalancerCallOptions['classify']>>()),
});
