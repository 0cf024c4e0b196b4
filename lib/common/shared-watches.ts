import { isDeepStrictEqual } from 'node:util';
import { Observable, ReplaySubject } from 'rxjs';
import { hasCode, isOutage } from './nacos.error.js';
import type { ProblemRegistry } from './problems.js';
import { type DesiredState, Reconciler } from './reconciler.js';

export interface WatchSource<T> extends Pick<DesiredState<string>, 'connection' | 'problemOf'> {
  /** Asks the server, and gives the value to `emit`. The result is the time until it is called again, if it must be. */
  refresh(key: string, emit: (value: T) => void): Promise<number | void>;
  /** Called when nobody watches the key any more. */
  release(key: string): Promise<void> | void;
  /** Whether the error ends a watch even after it has given a value. */
  isFatal?(error: unknown): boolean;
}

interface Watch<T> {
  readonly values: ReplaySubject<T>;
  last?: { value: T };
  subscriberCount: number;
}

/**
 * Values that the reconciler keeps fresh, each shared by all who watch its key. A rejection before the first value ends
 * the watch. A later one is a problem, and is tried again: an error would end a process that has no handler for it.
 */
export class SharedWatches<T> {
  private readonly watches = new Map<string, Watch<T>>();
  private readonly reconciler: Reconciler<string>;
  private isClosed = false;

  constructor(
    problems: ProblemRegistry,
    private readonly source: WatchSource<T>,
  ) {
    this.reconciler = new Reconciler(problems, {
      connection: source.connection,
      sessionKeys: () => this.keys(),
      apply: (key) => this.apply(key),
      problemOf: (key, error) => (this.watches.has(key) ? source.problemOf?.(key, error) : undefined),
    });
  }

  keys(): string[] {
    return [...this.watches.keys()];
  }

  /** The value once it is known, and then each different one. It completes when the client closes. */
  watch(key: string): Observable<T> {
    return new Observable((subscriber) => {
      if (this.isClosed) return subscriber.complete();
      const watch = this.watches.get(key) ?? { values: new ReplaySubject<T>(1), subscriberCount: 0 };
      this.watches.set(key, watch);
      if (watch.subscriberCount++ === 0) this.refresh(key);
      subscriber.add(() => --watch.subscriberCount === 0 && this.forget(key, watch));
      return watch.values.subscribe(subscriber);
    });
  }

  refresh(key: string): void {
    // The reconciler reports a failure, and tries again.
    this.reconciler.run(key).catch(() => undefined);
  }

  close(): void {
    this.isClosed = true;
    this.reconciler.close();
    for (const { values } of this.watches.values()) values.complete();
  }

  private async apply(key: string): Promise<number | void> {
    const watch = this.watches.get(key);
    if (!watch) return this.source.release(key);
    try {
      return await this.source.refresh(key, (value) => {
        if (watch.last && isDeepStrictEqual(watch.last.value, value)) return;
        watch.last = { value };
        watch.values.next(value);
      });
    } catch (error) {
      const isFirstRejection = !watch.last && !isOutage(error) && !hasCode(error, 'CLOSED');
      if (!isFirstRejection && !this.source.isFatal?.(error)) throw error;
      // First, so that a subscriber that tries again gets a new watch.
      this.forget(key, watch);
      watch.values.error(error);
    }
  }

  private forget(key: string, watch: Watch<T>): void {
    if (this.watches.get(key) !== watch) return;
    this.watches.delete(key);
    this.refresh(key);
  }
}
