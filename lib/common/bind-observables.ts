import { isObservable, Observable, type Observer, type Unsubscribable } from 'rxjs';
import { CapturedContext, detached } from './detached.js';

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
  return isObservable(source) ? new Observable((subscriber) => new Relay(source, subscriber)) : source;
}

/** Passes values on in the context in which it was made. A class, since closures would double the memory of a watch. */
class Relay<T> extends CapturedContext implements Observer<T>, Unsubscribable {
  private readonly subscription: Unsubscribable;

  constructor(
    source: Observable<T>,
    private readonly subscriber: Observer<T>,
  ) {
    super();
    // The first subscriber starts work that the later ones share, and the last one ends it.
    this.subscription = detached(() => source.subscribe(this));
  }

  next(value: T): void {
    this.run(() => this.subscriber.next(value));
  }

  error(error: unknown): void {
    this.run(() => this.subscriber.error(error));
  }

  complete(): void {
    this.run(() => this.subscriber.complete());
  }

  unsubscribe(): void {
    detached(() => this.subscription.unsubscribe());
  }
}
