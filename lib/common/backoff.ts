export interface PauseRange {
  readonly firstMs: number;
  readonly maxMs: number;
}

const OUTAGE_PAUSES: PauseRange = { firstMs: 100, maxMs: 10_000 };
/** A rejection ends only when a person acts, so frequent retries are useless. */
export const REJECTION_PAUSES: PauseRange = { firstMs: 1000, maxMs: 30_000 };
const SHARE_OF_FAILURE = 1 / 3;

/**
 * Pauses between tries. A pause grows with the length of the failure, not with the number of tries, so that recovery
 * takes at most a third as long as the outage did. Each is drawn from the upper half of its range to spread clients.
 */
export class Backoff {
  private failingSince?: number;

  constructor(
    private readonly range: PauseRange = OUTAGE_PAUSES,
    private readonly now: () => number = () => performance.now(),
  ) {}

  nextPauseMs(): number {
    const { firstMs, maxMs } = this.range;
    this.failingSince ??= this.now();
    const ceilingMs = Math.min(maxMs, firstMs + (this.now() - this.failingSince) * SHARE_OF_FAILURE);
    return (ceilingMs * (1 + Math.random())) / 2;
  }

  reset(): void {
    this.failingSince = undefined;
  }
}
