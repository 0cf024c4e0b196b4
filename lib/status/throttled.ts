import { Observable } from 'rxjs';

/** However busy the sources are, computing takes about a twentieth of the time at most. */
const REST_PER_WORK = 20;
/** A process that was paused in the middle of it must not fall silent for long. */
const MAX_REST_MS = 2000;

/** Gives `compute()` at once for each `urgent$` event, and soon, once for many, after `routine$` events. */
export function throttled<T>(
  urgent$: Observable<unknown>,
  routine$: Observable<unknown>,
  compute: () => T,
): Observable<T> {
  return new Observable((subscriber) => {
    let timer: NodeJS.Timeout | undefined;
    let restsUntil = 0;
    const emit = (): void => {
      clearTimeout(timer);
      timer = undefined;
      const startedAt = performance.now();
      const value = compute();
      restsUntil = performance.now() + Math.min(MAX_REST_MS, REST_PER_WORK * (performance.now() - startedAt));
      subscriber.next(value);
    };
    const emitSoon = (): void => {
      timer ??= setTimeout(emit, Math.max(0, restsUntil - performance.now()));
    };
    subscriber.add(() => clearTimeout(timer));
    subscriber.add(routine$.subscribe(emitSoon));
    subscriber.add(urgent$.subscribe(emit));
  });
}
