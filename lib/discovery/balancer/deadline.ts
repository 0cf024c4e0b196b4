import { afterSocketPoll } from '../../common/waiting.js';

/** A timer that fires this late shows that the event loop was blocked. */
const STALL_MS = 100;
/** So does an event loop that hardly waited for anything during the whole call. */
const MIN_IDLE_SHARE = 0.1;

/** The time limit of one call. It tells a slow service from a caller that was too busy to read the reply. */
export class Deadline {
  private readonly idleAtStart = performance.nodeTiming.idleTime;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly startedAt: number,
    private readonly timeoutMs: number,
    private readonly onExpiry: (wasStalled: boolean) => void,
  ) {
    this.timer = setTimeout(() => void this.expire(), timeoutMs);
  }

  get remainingMs(): number {
    return this.startedAt + this.timeoutMs - performance.now();
  }

  clear(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private async expire(): Promise<void> {
    const idleMs = performance.nodeTiming.idleTime - this.idleAtStart;
    const wasStalled = this.remainingMs < -STALL_MS || idleMs < MIN_IDLE_SHARE * this.timeoutMs;
    // The reply may be waiting in its socket.
    await afterSocketPoll();
    if (this.timer) this.onExpiry(wasStalled);
  }
}
