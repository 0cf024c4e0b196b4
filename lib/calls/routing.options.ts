import type { AxiosRequestConfig } from 'axios';
import { checkInput, section } from '../common/option-schemas.js';
import { balancerEntries, type BalancerOptions } from '../discovery/balancer/balancer.options.js';
import { deadlineEntries, retryEntries, type RetryOptions } from '../discovery/balancer/call.options.js';

/** Which instances one call may go to, and how it is retried. */
export interface RoutingOptions extends BalancerOptions, RetryOptions {}

// oxlint-disable-next-line typescript/no-explicit-any -- As in axios.
export interface NacosRequestConfig<D = any> extends AxiosRequestConfig<D> {
  nacos?: RoutingOptions;
}

export interface NacosRequestInit extends RequestInit {
  nacos?: RoutingOptions & {
    /** For the whole call. 0 means none. Default: `naming.calls.timeoutMs`. */
    timeoutMs?: number;
  };
}

export const routingEntries: typeof balancerEntries & typeof retryEntries = { ...balancerEntries, ...retryEntries };

const routingSchema = section(routingEntries);
const requestOptionsSchema = section({ ...routingEntries, timeoutMs: deadlineEntries.timeoutMs });

export function checkRouting(given: unknown): RoutingOptions {
  return given ? checkInput(routingSchema, given, 'The nacos option') : {};
}

export function checkRequestOptions(given: unknown): NonNullable<NacosRequestInit['nacos']> {
  return given ? checkInput(requestOptionsSchema, given, 'The nacos option') : {};
}
