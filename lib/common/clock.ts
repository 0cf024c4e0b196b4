/** The time by which things run out. */
export interface Clock {
  /** Milliseconds that never go back. They stand still while the machine sleeps. */
  now(): number;
  /** Milliseconds since 1970. They can be set back. */
  timeOfDay(): number;
  /** Gives the function that cancels the timer. */
  after(delayMs: number, action: () => void): () => void;
  /** Like `after`, but it repeats, and does not keep the process alive. */
  every(periodMs: number, action: () => void): () => void;
}

export const SYSTEM_CLOCK: Clock = {
  now: () => performance.now(),
  timeOfDay: () => Date.now(),
  after(delayMs, action) {
    const timer = setTimeout(action, delayMs);
    return () => clearTimeout(timer);
  },
  every(periodMs, action) {
    const timer = setInterval(action, periodMs).unref();
    return () => clearInterval(timer);
  },
};
