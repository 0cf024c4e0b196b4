import type { ProblemRegistry } from '../../common/problems.js';
import type { BreakerOptions } from './call.options.js';
import type { Outcome } from './failure.js';

export type BreakerState = 'closed' | 'open' | 'half-open';

/** Makes calls fail at once while most recent calls to a service have failed. */
export class CircuitBreaker {
  state: BreakerState = 'closed';
  /** Rises with each change of state, so that a call from before the change is not judged after it. */
  private period = 0;
  /** For each of the latest calls, whether it failed. */
  private latest: boolean[] = [];
  private isTrialRunning = false;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly serviceId: string,
    private readonly settings: Required<BreakerOptions>,
    private readonly problems: ProblemRegistry,
  ) {}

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
    const { calls, failureRate, openMs } = this.settings;
    if (this.latest.push(hasFailed) > calls) this.latest.shift();
    if (!hasFailed || this.latest.length < calls) return;
    const failed = this.latest.filter(Boolean).length;
    if (failed / calls < failureRate) return;
    const cause = `The circuit breaker of ${this.serviceId} is open: ${failed} of the last ${calls} calls failed`;
    this.problems.report(this, {
      kind: 'calls',
      reason: `${cause}. Calls fail at once, with a trial every ${openMs / 1000} s.`,
    });
    this.moveTo('open');
  }

  close(): void {
    this.period++;
    clearTimeout(this.timer);
    this.problems.resolve(this, 'calls');
  }

  private moveTo(state: BreakerState): void {
    if (state === 'closed')
      this.problems.resolve(this, 'calls', `The circuit breaker of ${this.serviceId} has closed.`);
    if (state === 'open') this.timer = setTimeout(() => this.moveTo('half-open'), this.settings.openMs).unref();
    this.state = state;
    this.period++;
    this.latest = [];
  }
}
