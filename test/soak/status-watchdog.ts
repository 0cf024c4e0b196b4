import { setTimeout as delay } from 'node:timers/promises';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import type { Referee } from './referee.js';

const LOOK_EVERY_MS = 50;

/** Complains of an app that differs from the server for longer than the recovery time, and says `up` all the while. */
export class StatusWatchdog {
  private firstSeenAt = new Map<string, number>();
  private isClosed = false;

  constructor(
    private readonly recoveryMs: number,
    private readonly referee: Referee,
    private readonly hiddenDifferences: () => Iterable<string>,
  ) {
    const looking = this.keepLooking();
    cleanup(async () => {
      this.isClosed = true;
      await looking;
    });
  }

  /** Resolves when each difference has gone, has shown in a status, or has been complained of. */
  async untilNothingIsHidden() {
    await eventually(async () => (await this.look()) === 0, 10 * this.recoveryMs);
  }

  private async keepLooking() {
    while (!this.isClosed) {
      await this.look();
      await delay(LOOK_EVERY_MS * this.referee.server.slowness);
    }
  }

  /** Gives how many differences are still within their time. */
  private async look() {
    await this.referee.server.refresh();
    const now = performance.now();
    const before = this.firstSeenAt;
    this.firstSeenAt = new Map(Array.from(this.hiddenDifferences(), (each) => [each, before.get(each) ?? now]));
    for (const [difference, at] of this.firstSeenAt) {
      if (now - at <= this.recoveryMs) continue;
      this.referee.complain(`its status is up, yet ${difference}`);
      this.firstSeenAt.set(difference, Infinity);
    }
    return [...this.firstSeenAt.values()].filter((at) => at !== Infinity).length;
  }
}
