import { AsyncResource } from 'node:async_hooks';
import { isObservable, Observable } from 'rxjs';

// The rule for async contexts, which hold a request's headers, lane and trace: a subscriber runs in the context in which
// it subscribed, and whatever else the client calls runs in none.

type RunInContext = <T>(work: () => T) => T;

const RESOURCE_TYPE = 'nacos-nest';
/** How the members that give an observable are named: `status$`, `watch` and `watchConfig`. */
const GIVES_OBSERVABLE = /\$$|^watch(?:$|[A-Z])/;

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

/** Makes every observable of an object that users get follow the rule, so that its class need not think of it. */
export function bindObservables<T extends object>(target: T): T {
  const prototype = Object.getPrototypeOf(target) as object;
  const members = { ...Object.getOwnPropertyDescriptors(prototype), ...Object.getOwnPropertyDescriptors(target) };
  for (const [name, member] of Object.entries<PropertyDescriptor>(members)) {
    if (GIVES_OBSERVABLE.test(name)) Object.defineProperty(target, name, bindMember(target, member));
  }
  return target;
}

function bindMember(target: object, member: PropertyDescriptor): PropertyDescriptor {
  if (member.get) return { ...member, get: () => bindResult(member.get!.call(target)) };
  const value: unknown = member.value;
  if (typeof value !== 'function') return { ...member, value: bindResult(value) };
  return { ...member, value: (...args: unknown[]) => bindResult(Reflect.apply(value, target, args)) };
}

function bindResult(source: unknown): unknown {
  if (!isObservable(source)) return source;
  return new Observable((subscriber) => {
    const asSubscriber = captureContext();
    // The first subscriber starts work that the later ones share, and the last one ends it.
    const subscription = detached(() =>
      source.subscribe({
        next: (value) => asSubscriber(() => subscriber.next(value)),
        error: (error: unknown) => asSubscriber(() => subscriber.error(error)),
        complete: () => asSubscriber(() => subscriber.complete()),
      }),
    );
    return () => detached(() => subscription.unsubscribe());
  });
}
