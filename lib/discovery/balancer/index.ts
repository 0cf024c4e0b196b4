export type { Attempt, Balancer } from './balancer.js';
export type { BalancerOptions, BalancingOptions } from './balancer.options.js';
export { CallContext } from './call-context.js';
export type { BalancerCallOptions, BreakerOptions, CallOptions, LaneOptions } from './call.options.js';
export type { BreakerState } from './circuit-breaker.js';
export type { Failure } from './failure.js';
export { ServiceCallError } from './service-call.error.js';
export type { CallOutcome } from './service-pool.js';
export type { BalancingStrategy, CustomStrategy } from './strategies.js';
