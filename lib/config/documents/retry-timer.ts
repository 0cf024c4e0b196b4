import { Backoff } from '../../common/backoff.js';

/** Trouble that comes back after this long is new trouble, and starts again from a short pause. */
const FORGET_AFTER_MS = 30_000;

/** At most one pending retry, with pauses that grow while the trouble lasts. */
export class RetryTimer {
  private readonly backoff = new Backoff();
  private timer?: NodeJS.Timeout;
  private lastScheduledAt = 0;

  get pending(): boolean {
    return this.timer !== undefined;
  }

  schedule(retry: () => void): void {
    if (performance.now() - this.lastScheduledAt > FORGET_AFTER_MS) this.backoff.reset();
    this.lastScheduledAt = performance.now();
    this.cancel();
    this.timer = setTimeout(() => {
      this.timer = undefined;
      retry();
    }, this.backoff.nextPauseMs());
  }

  cancel(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  reset(): void {
    this.cancel();
    this.backoff.reset();
  }
}
