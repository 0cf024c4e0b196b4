import { Observable } from 'rxjs';

/** However busy the sources are, computing takes about a twentieth of the time at most. */
const PAUSE_FACTOR = 20;
/** If the process stalls while it computes, the next value must still come soon. */
const MAX_PAUSE_MS = 2000;

/** Emits `compute()` at once for each `urgent$` event. A burst of `routine$` events gives one value, a little later. */
export function throttled<T>(
  urgent$: Observable<unknown>,
  routine$: Observable<unknown>,
  compute: () => T,
): Observable<T> {
  return new Observable((subscriber) => {
    let timer: NodeJS.Timeout | undefined;
    let pausedUntil = 0;
    const emit = (): void => {
      clearTimeout(timer);
      timer = undefined;
      const startedAt = performance.now();
      const value = compute();
      pausedUntil = performance.now() + Math.min(MAX_PAUSE_MS, PAUSE_FACTOR * (performance.now() - startedAt));
      subscriber.next(value);
    };
    const emitSoon = (): void => {
      timer ??= setTimeout(emit, Math.max(0, pausedUntil - performance.now()));
    };
    subscriber.add(() => clearTimeout(timer));
    subscriber.add(routine$.subscribe(emitSoon));
    subscriber.add(urgent$.subscribe(emit));
  });
}
