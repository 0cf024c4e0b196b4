const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 10_000;
const SHARE_OF_OUTAGE = 1 / 3;

/**
 * Pauses between tries. A pause grows with the length of the trouble, not with the number of tries, so that recovery
 * takes at most a third as long as the outage did. Each is drawn from the upper half of its range to spread clients.
 */
export class Backoff {
  private failingSince?: number;

  constructor(private readonly now: () => number = () => performance.now()) {}

  nextPauseMs(): number {
    this.failingSince ??= this.now();
    const ceilingMs = Math.min(MAX_PAUSE_MS, FIRST_PAUSE_MS + (this.now() - this.failingSince) * SHARE_OF_OUTAGE);
    return (ceilingMs * (1 + Math.random())) / 2;
  }

  reset(): void {
    this.failingSince = undefined;
  }
}
