import { isObservable, Observable } from 'rxjs';
import { captureContext, detached } from './detached.js';

/** How the members that give an observable are named: `status$`, `watch` and `watchConfig`. */
const GIVES_OBSERVABLE = /\$$|^watch(?:$|[A-Z])/;

/** Makes every observable of an object that users get follow the rule in `detached.ts`, so that its class need not think of it. */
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
