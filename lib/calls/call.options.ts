import type { AxiosRequestConfig } from 'axios';
import * as v from 'valibot';
import { durationMs, flag, integerIn, periodMs, section } from '../common/option-schemas.js';
import { balancerEntries, type BalancerOptions } from '../balancer/balancer.options.js';

/** The defaults of `NacosHttpService`. */
export interface CallOptions {
  /** For a whole call, retries included. 0 means none. A request's own `timeout` wins. Default: 10,000. */
  timeoutMs?: number;
  /** For one connection to open, after which another instance is tried. Default: 3,000. */
  connectTimeoutMs?: number;
  /** How long an unused connection is kept. Keep it below the servers' own limit. Default: 4,000. */
  idleSocketMs?: number;
  /** The most further tries of one call. Default: 2. */
  retries?: number;
}

export interface RoutingOptions extends BalancerOptions {
  /** Default: `naming.calls.retries`. */
  retries?: number;
  /** Whether the request may reach the service twice. Default: `true` for GET, HEAD, OPTIONS and QUERY. */
  idempotent?: boolean;
  /** Handed to a strategy of your own. */
  key?: string;
}

// oxlint-disable-next-line typescript/no-explicit-any -- As in axios.
export interface NacosRequestConfig<D = any> extends AxiosRequestConfig<D> {
  nacos?: RoutingOptions;
}

const retries = integerIn(0, 10);

export const callsSchema = section({
  timeoutMs: v.optional(durationMs, 10_000),
  connectTimeoutMs: v.optional(periodMs, 3000),
  idleSocketMs: v.optional(periodMs, 4000),
  retries: v.optional(retries, 2),
});

export const routingSchema = section({
  ...balancerEntries,
  retries: v.optional(retries),
  idempotent: v.optional(flag),
  key: v.optional(v.string('must be text')),
});
