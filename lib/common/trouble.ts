import type { Log } from './log.js';
import { hasCode, messageOf } from './nacos.error.js';

const QUIET_MS = 60_000;

/** Logs the failures of background work that keeps trying: one warning for a run of them, however long. */
export class Trouble {
  private lastSeenAt = -Infinity;

  constructor(
    private readonly log: Log,
    private readonly what: string,
  ) {}

  report(error: unknown): void {
    // The connection logs its own outages.
    if (hasCode(error, 'UNAVAILABLE', 'CLOSED')) return;
    const now = performance.now();
    if (now - this.lastSeenAt > QUIET_MS) this.log.warn(`${this.what}, and will be tried again: ${messageOf(error)}`);
    this.lastSeenAt = now;
  }
}
