import { AsyncResource } from 'node:async_hooks';

/** Made when the package loads, before the app serves any request. */
const startUp = new AsyncResource('nacos-nest');

/**
 * Starts work that outlives the request that happened to cause it, such as a connection or a subscription. Otherwise its
 * callbacks would run in that request's async context for ever, with that request's headers and trace.
 */
export function detached<T>(work: () => T): T {
  return startUp.runInAsyncScope(work);
}
