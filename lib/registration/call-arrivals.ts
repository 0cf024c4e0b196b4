/** The shortest silence that counts as the end of the calls, unless `drainMs` is short too. */
const MIN_SILENCE_MS = 3000;

export interface Call {
  readonly arrivedAt: number;
}

/** Tells from the times of recent calls whether more are likely to come. */
export class CallArrivals {
  /** These can still turn out to be probes. */
  private readonly unanswered = new Set<Call>();
  private lastArrivalAt = -Infinity;
  private drainStartedAt = Infinity;
  private longestGapMs = 0;

  begin(): Call {
    const call = { arrivedAt: performance.now() };
    this.unanswered.add(call);
    return call;
  }

  /** A call that does not count leaves no trace. */
  end(call: Call, counts = true): void {
    this.unanswered.delete(call);
    if (!counts) return;
    this.longestGapMs = Math.max(this.longestGapMs, this.gapBefore(call.arrivedAt));
    this.lastArrivalAt = Math.max(this.lastArrivalAt, call.arrivedAt);
  }

  startMeasuringGaps(): void {
    this.drainStartedAt = performance.now();
  }

  /**
   * The calls have ended after a silence twice as long as the longest gap between them in this drain. So heavy traffic is
   * seen to stop within seconds, and a caller that is rarely heard from is still waited for, for up to `drainMs`.
   */
  areArriving(drainMs: number): boolean {
    let lastAt = this.lastArrivalAt;
    let gapMs = this.longestGapMs;
    for (const { arrivedAt } of this.unanswered) {
      gapMs = Math.max(gapMs, this.gapBefore(arrivedAt, lastAt));
      lastAt = Math.max(lastAt, arrivedAt);
    }
    const silenceMs = Math.min(drainMs, Math.max(2 * gapMs, Math.min(MIN_SILENCE_MS, drainMs / 2)));
    return performance.now() < lastAt + silenceMs;
  }

  private gapBefore(time: number, lastAt = this.lastArrivalAt): number {
    return time - Math.max(lastAt, this.drainStartedAt);
  }
}
