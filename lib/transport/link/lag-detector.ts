import type { ProblemRegistry } from '../../common/problems.js';
import { addressOf, type Server } from '../server-list/server.js';
import { IdleTimeout } from '../idle-timeout.js';

const LATE_AFTER_TIMEOUTS = 3;
const LOG_AT_MOST_EVERY_MS = 60_000;

/**
 * A request does not time out while bytes still arrive. So on a very slow link nothing fails, and yet the app is behind
 * the server, which may even have closed the connection already. This reports such a link as a problem.
 */
export class LagDetector {
  private readonly lateAfterMs: number;
  private lateRequests = 0;

  constructor(
    private readonly problems: ProblemRegistry,
    requestTimeoutMs: number,
  ) {
    this.lateAfterMs = LATE_AFTER_TIMEOUTS * requestTimeoutMs;
  }

  async watch<T>(reply: Promise<T>, server: Server): Promise<T> {
    let isLate = false;
    const timeout = new IdleTimeout(this.lateAfterMs, () => {
      isLate = true;
      this.lateRequests++;
      const reason =
        `The link to Nacos at ${addressOf(server)} is slow: a reply has taken more than ${this.lateAfterMs} ms. ` +
        'Values and instances may be out of date.';
      this.problems.report(this, { kind: 'connection', reason, quietMs: LOG_AT_MOST_EVERY_MS });
    });
    try {
      return await reply;
    } finally {
      timeout.stop();
      if (isLate && --this.lateRequests === 0) this.problems.resolve(this, 'connection');
    }
  }
}
