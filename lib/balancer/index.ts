export type { Balancer } from './balancer.js';
export type { BalancerOptions, BalancingOptions, BalancingStrategy, CustomStrategy } from './balancer.options.js';
export type { CallOutcome } from './service-pool.js';
