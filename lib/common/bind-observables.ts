import { isObservable, Observable, type Observer } from 'rxjs';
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
  if (!isObservable(source) || source instanceof BoundObservable) return source;
  return new BoundObservable((observer) => source.subscribe(observer));
}

/** Adds an observer to a source of values, and gives what takes it off again. */
type Attach<T> = (observer: Observer<T>) => { unsubscribe(observer: Observer<T>): void };

/** It follows the rule by itself. Where there are thousands, making one directly saves a subscription for each. */
export class BoundObservable<T> extends Observable<T> {
  constructor(attach: Attach<T>) {
    super((subscriber) => new Relay(attach, subscriber));
  }
}

/** Passes values on in the context in which it was made. A class, since closures would double the memory of a watch. */
class Relay<T> extends CapturedContext implements Observer<T> {
  private readonly source: ReturnType<Attach<T>>;

  constructor(
    attach: Attach<T>,
    private readonly subscriber: Observer<T>,
  ) {
    super();
    // The first subscriber starts work that the later ones share, and the last one ends it.
    this.source = detached(() => attach(this));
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
    detached(() => this.source.unsubscribe(this));
  }
}
