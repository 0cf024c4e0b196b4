import { setImmediate } from 'node:timers';
import { setTimeout as delay } from 'node:timers/promises';

/** Waits, but no longer than until the signal aborts. It never rejects. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => undefined);
}

/** Calls `listener` when the signal aborts, or at once if it has. Gives the function that stops listening. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) listener();
  else signal.addEventListener('abort', listener);
  return () => signal.removeEventListener('abort', listener);
}

const FIRST_REPEAT_MS = 40;
const LONGEST_REPEAT_MS = 1000;

interface Patience<T> {
  /** It stops when its pauses, which double, add up to this. */
  readonly forMs: number;
  readonly firstPauseMs?: number;
  /** It also stops when this aborts. */
  readonly signal: AbortSignal;
  readonly until?: (result: T) => boolean;
  readonly onError?: (error: unknown) => boolean;
}

/**
 * For a state of the server that passes in moments, while a caller waits. It repeats `work` until a result passes `until`,
 * and after each error that passes `onError`. It gives the last result or error.
 */
export async function repeat<T>(work: () => Promise<T>, patience: Patience<T>): Promise<T> {
  const { forMs, firstPauseMs = FIRST_REPEAT_MS, signal, until, onError } = patience;
  for (let pauseMs = firstPauseMs, pausedMs = 0; ; pauseMs = Math.min(2 * pauseMs, LONGEST_REPEAT_MS)) {
    const isLast = pausedMs >= forMs || signal.aborted;
    try {
      const result = await work();
      if (isLast || !until || until(result)) return result;
    } catch (error) {
      if (isLast || !onError?.(error)) throw error;
    }
    // Spread, so that requests which were turned away together do not come back together.
    await pause(pauseMs * (0.75 + Math.random() / 2), signal);
    pausedMs += pauseMs;
  }
}

/** Nacos confirms a write before its reads show it. We wait this long for them. */
export const WRITE_SHOWS_WITHIN_MS = 3000;

/** Reads until the answer shows a write, or the time for that is up. It gives the last answer. */
export function waitUntilShown<T>(
  read: () => Promise<T>,
  signal: AbortSignal,
  isShown: (answer: T) => boolean = Boolean,
): Promise<T> {
  return repeat(read, { forMs: WRITE_SHOWS_WITHIN_MS, signal, until: isShown });
}

/** Gives the result of `work`, or of `onTimeout` when that takes too long. The work itself goes on. */
export async function withTimeout<T>(work: Promise<T>, timeoutMs: number, onTimeout: () => T): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<void>((resolve) => (timer = setTimeout(resolve, timeoutMs)));
  try {
    return await Promise.race([work, timeout.then(onTimeout)]);
  } finally {
    clearTimeout(timer);
  }
}

/** Resolves once the event loop has polled the sockets. After a busy spell, timers fire before it has. */
export function afterSocketPoll(): Promise<void> {
  return new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
}

export interface Deferred<T> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T) => void;
  readonly reject: (error: unknown) => void;
}

/** `Promise.withResolvers`, which Node 20 lacks. */
export function deferred<T = void>(): Deferred<T> {
  let resolve!: Deferred<T>['resolve'];
  let reject!: Deferred<T>['reject'];
  const promise = new Promise<T>((...settlers) => ([resolve, reject] = settlers));
  return { promise, resolve, reject };
}
