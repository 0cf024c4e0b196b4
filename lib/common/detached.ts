import { AsyncResource } from 'node:async_hooks';

// The rule for async contexts, which hold a request's headers, lane and trace: a subscriber runs in the context in which
// it subscribed, and whatever else the client calls runs in none.

type RunInContext = <T>(work: () => T) => T;

const RESOURCE_TYPE = 'nacos-nest';

/** Gives a function that runs work in the context of this call, whoever calls it. */
export function captureContext(): RunInContext {
  const captured = new AsyncResource(RESOURCE_TYPE);
  // Before Node 24, `AsyncLocalStorage.run` writes to the running resource. So the work gets a copy to write to.
  return (work) => captured.runInAsyncScope(() => new AsyncResource(RESOURCE_TYPE).runInAsyncScope(work));
}

/**
 * Runs work in no request's context: that in which the package was loaded. It is for work that requests share, or that
 * outlives the one that happened to cause it, such as a connection or a queue.
 */
export const detached: RunInContext = captureContext();

/** The same function, which always runs detached. */
export function detachCallback<Args extends unknown[], T>(callback: (...args: Args) => T): (...args: Args) => T {
  return (...args) => detached(() => callback(...args));
}
