import { MAX_TIMER_MS } from '../../common/option-schemas.js';
import type { ProblemRegistry } from '../../common/problems.js';
import type { BalancingOptions } from './balancer.options.js';

/** What our own calls have shown of one address. */
export class InstanceHealth {
  inFlight = 0;
  successes = 0;
  failuresInARow = 0;
  ejectionsInARow = 0;
  ejection?: Ejection;

  constructor(
    readonly address: string,
    public isListed = true,
  ) {}
}

export interface Ejection {
  readonly until: Date;
  /** It followed statuses or timeouts. Such ejections take out at most half of the instances. */
  readonly isCapped: boolean;
  /** A timer ends the ejection, so that a pick never reads the clock. */
  readonly timer: NodeJS.Timeout;
}

const MAX_DOUBLINGS = 3;

/** Leaves out, for a while, the instances of one service that fail several times in a row. */
export class Ejector {
  readonly ejected = new Set<InstanceHealth>();
  /** How many instances take calls. */
  usableCount = 0;

  constructor(
    private readonly serviceId: string,
    private readonly settings: Required<BalancingOptions>,
    private readonly problems: ProblemRegistry,
    private readonly onChange: () => void,
  ) {}

  countSuccess(health: InstanceHealth): void {
    health.successes++;
    health.failuresInARow = health.ejectionsInARow = 0;
    this.readmit(health);
  }

  countFailures(health: InstanceHealth, count: number, isCapped: boolean): void {
    const { ejectAfterFailures } = this.settings;
    health.failuresInARow += count;
    if (ejectAfterFailures === 0 || health.failuresInARow < ejectAfterFailures) return;
    if (health.ejection || !health.isListed) return;
    if (!isCapped || 2 * (this.ejected.size + 1) <= this.usableCount) this.eject(health, isCapped);
  }

  /** For failures that turned out not to be the instance's fault. */
  discountFailures(health: InstanceHealth, count: number): void {
    health.failuresInARow = Math.max(0, health.failuresInARow - count);
    if (!health.ejection || health.failuresInARow >= this.settings.ejectAfterFailures) return;
    health.ejectionsInARow--;
    this.readmit(health);
  }

  readmit(health: InstanceHealth): void {
    if (!health.ejection) return;
    clearTimeout(health.ejection.timer);
    health.ejection = undefined;
    this.ejected.delete(health);
    this.problems.resolve(health, 'calls');
    this.onChange();
  }

  readmitAll(): void {
    for (const health of this.ejected) this.readmit(health);
  }

  private eject(health: InstanceHealth, isCapped: boolean): void {
    const doublings = Math.min(health.ejectionsInARow++, MAX_DOUBLINGS);
    const forMs = Math.min(MAX_TIMER_MS, this.settings.ejectionMs * 2 ** doublings);
    const timer = setTimeout(() => this.readmit(health), forMs).unref();
    health.ejection = { until: new Date(Date.now() + forMs), isCapped, timer };
    this.ejected.add(health);
    const cause = `${health.failuresInARow} calls in a row to ${this.serviceId} at ${health.address} failed`;
    this.problems.report(health, {
      kind: 'calls',
      reason: `${cause}. It gets none for ${forMs / 1000} s, unless no other instance can.`,
      level: health.ejectionsInARow === 1 ? 'warn' : 'debug',
    });
    this.onChange();
  }
}
