import { AsyncResource } from 'node:async_hooks';

// The rule for async contexts, which hold a request's headers, lane and trace: a subscriber runs in the context in which
// it subscribed, and whatever else the client calls runs in none.

const RESOURCE_TYPE = 'nacos-nest';

/** Runs work in the context in which it was made, whoever calls it. */
export class CapturedContext extends AsyncResource {
  constructor() {
    super(RESOURCE_TYPE);
  }

  run<T>(work: () => T): T {
    // Before Node 24, `AsyncLocalStorage.run` writes to the running resource. So the work gets a copy to write to.
    return this.runInAsyncScope(() => new AsyncResource(RESOURCE_TYPE).runInAsyncScope(work));
  }
}

const atLoad = new CapturedContext();

/**
 * Runs work in no request's context: that in which the package was loaded. It is for work that requests share, or that
 * outlives the one that happened to cause it, such as a connection or a queue.
 */
export function detached<T>(work: () => T): T {
  return atLoad.run(work);
}

/** The same function, which always runs detached. */
export function detachCallback<Args extends unknown[], T>(callback: (...args: Args) => T): (...args: Args) => T {
  return (...args) => detached(() => callback(...args));
}
