import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';

const LOOK_EVERY_MS = 50;

/** Complains of an app that differs from the server for longer than the recovery time, and says `up` all the while. */
export class StatusWatchdog {
  private firstSeenAt = new Map<string, number>();

  constructor(
    private readonly recoveryMs: number,
    private readonly hiddenDifferences: () => Iterable<string>,
    private readonly complain: (complaint: string) => void,
  ) {
    const timer = setInterval(() => this.look(), LOOK_EVERY_MS);
    cleanup(() => clearInterval(timer));
  }

  /** Resolves when each difference has gone, has shown in a status, or has been complained of. */
  async untilNothingIsHidden() {
    await eventually(() => this.look() === 0, 10 * this.recoveryMs);
  }

  /** Gives how many differences are still within their time. */
  private look() {
    const now = performance.now();
    const before = this.firstSeenAt;
    this.firstSeenAt = new Map(Array.from(this.hiddenDifferences(), (each) => [each, before.get(each) ?? now]));
    for (const [difference, at] of this.firstSeenAt) {
      if (now - at <= this.recoveryMs) continue;
      this.complain(`its status is up, yet ${difference}`);
      this.firstSeenAt.set(difference, Infinity);
    }
    return [...this.firstSeenAt.values()].filter((at) => at !== Infinity).length;
  }
}
