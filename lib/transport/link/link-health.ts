// Two kinds of trouble that a health check does not show: sessions that end at once, and slow replies.
import { Backoff } from '../../common/backoff.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { IdleTimeout } from '../idle-timeout.js';
import { addressOf, type Server } from '../server-list/server.js';

/** A session that ends sooner than this was not a recovery. */
export const STABLE_AFTER_MS = 1000;
const SHORT_SESSIONS_TOLERATED = 2;

/** Notices a server that accepts each connection and drops it at once. That is an outage too, and gets a back-off. */
export class FlapDetector {
  private shortSessions = 0;

  constructor(private readonly backoff = new Backoff()) {}

  get isFlapping(): boolean {
    return this.shortSessions > SHORT_SESSIONS_TOLERATED;
  }

  /** Gives the pause before the next try. Even the first is jittered: all clients of a node lose it in one instant. */
  sessionEnded(ageMs: number): number {
    if (ageMs >= STABLE_AFTER_MS) {
      this.reset();
      return (Math.random() * STABLE_AFTER_MS) / 10;
    }
    this.shortSessions++;
    return this.isFlapping ? this.backoff.nextPauseMs() : (Math.random() * STABLE_AFTER_MS) / 2;
  }

  reset(): void {
    this.shortSessions = 0;
    this.backoff.reset();
  }
}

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
