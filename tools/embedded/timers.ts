import { MAX_TIMER_MS } from '../../lib/common/option-schemas.js';
import type { Cancel } from '../memory/watchers.js';

/** Timers that end together with their owner. */
export class Timers {
  private readonly pending = new Set<Cancel>();
  private closed = false;

  /** With no delay it runs in this turn of the event loop, not after the millisecond that a timer takes. */
  after(delayMs: number, action: () => void): Cancel {
    if (this.closed) return () => {};
    const fire = (): void => {
      this.pending.delete(cancel);
      action();
    };
    const timer = delayMs > 0 ? setTimeout(fire, Math.min(delayMs, MAX_TIMER_MS)) : undefined;
    const immediate = timer ? undefined : setImmediate(fire);
    const cancel = (): void => {
      this.pending.delete(cancel);
      clearTimeout(timer);
      clearImmediate(immediate);
    };
    this.pending.add(cancel);
    return cancel;
  }

  close(): void {
    this.closed = true;
    for (const cancel of this.pending) cancel();
  }
}
