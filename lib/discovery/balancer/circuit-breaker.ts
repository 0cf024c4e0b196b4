import type { ProblemRegistry } from '../../common/problems.js';
import type { BreakerOptions } from './call.options.js';
import type { Outcome } from './failure.js';

export type BreakerState = 'closed' | 'open' | 'half-open';

/** Makes calls fail at once while most recent calls to a service have failed. */
export class CircuitBreaker {
  state: BreakerState = 'closed';
  /** Rises with each change of state, so that a call from before the change is not judged after it. */
  private period = 0;
  /** A ring of the latest calls, with 1 for each that failed. */
  private readonly latest: Uint8Array;
  private judged = 0;
  private failed = 0;
  private isTrialRunning = false;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly serviceId: string,
    private readonly settings: Required<BreakerOptions>,
    private readonly problems: ProblemRegistry,
  ) {
    this.latest = new Uint8Array(settings.calls);
  }

  /** Gives a permit to hand to `record`, or nothing if the call must not be made. */
  admit(): number | undefined {
    if (this.state === 'open' || this.isTrialRunning) return undefined;
    this.isTrialRunning = this.state === 'half-open';
    return this.period;
  }

  record(permit: number, outcome: Outcome): void {
    if (permit !== this.period) return;
    this.isTrialRunning = false;
    if (outcome === 'local') return;
    const hasFailed = outcome !== 'ok' && outcome !== 'rejected';
    if (this.state === 'half-open') return this.moveTo(hasFailed ? 'open' : 'closed');
    const { calls, failureRate } = this.settings;
    const slot = this.judged++ % calls;
    this.failed += Number(hasFailed) - this.latest[slot]!;
    this.latest[slot] = Number(hasFailed);
    if (hasFailed && this.judged >= calls && this.failed / calls >= failureRate) this.moveTo('open');
  }

  close(): void {
    this.period++;
    clearTimeout(this.timer);
    this.problems.resolve(this, 'calls');
  }

  private moveTo(state: BreakerState): void {
    const { calls, openMs } = this.settings;
    const subject = `The circuit breaker of ${this.serviceId}`;
    if (this.state === 'closed') {
      const cause = `${this.failed} of the last ${calls} calls failed`;
      const reason = `${subject} is open: ${cause}. Calls fail at once, with a trial every ${openMs / 1000} s.`;
      this.problems.report(this, { kind: 'calls', reason });
    }
    if (state === 'closed') this.problems.resolve(this, 'calls', `${subject} has closed.`);
    if (state === 'open') this.timer = setTimeout(() => this.moveTo('half-open'), openMs).unref();
    this.state = state;
    this.period++;
    this.judged = this.failed = 0;
    this.latest.fill(0);
  }
}
