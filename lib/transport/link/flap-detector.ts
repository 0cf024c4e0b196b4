import { Backoff } from '../../common/backoff.js';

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
