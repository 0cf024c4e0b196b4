import { setTimeout as delay } from 'node:timers/promises';
import type { Observable } from 'rxjs';

/** Repeats `check` until it passes, and gives its result. It fails by a throw, or by `false`, `null`, `0` or `''`. */
export async function eventually<T>(check: () => T | Promise<T>, timeoutMs = 20_000): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    try {
      const result = await check();
      if (!result && result !== undefined)
        throw new Error(`Still ${JSON.stringify(result)} after ${timeoutMs} ms: ${check.toString()}`);
      return result;
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await delay(15);
  }
}

/** Everything that an observable gives, as it comes. */
export function collect<T>(source: Observable<T>) {
  const seen = { values: [] as T[], completed: false, error: undefined as unknown, stop: () => {} };
  const subscription = source.subscribe({
    next: (value) => seen.values.push(value),
    error: (error) => (seen.error = error),
    complete: () => (seen.completed = true),
  });
  seen.stop = () => subscription.unsubscribe();
  return seen;
}
