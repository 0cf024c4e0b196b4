import { BoundedMap } from '../../common/bounded-map.js';
import { getOrCreate } from '../../common/get-or-create.js';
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
  /** A call has timed out, and none has been answered since. */
  isSilent = false;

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
    health.isSilent = false;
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

/** The failures of one instance on one route, since that instance's last success. */
interface Tally {
  count: number;
  /** The instance's `successes` when the tally began. */
  readonly successes: number;
}

/** Paths come from outside, so only this many failing routes are remembered. */
const MAX_ROUTES = 100;

/**
 * Tells a bad instance from a bad route, such as a path that every instance answers with 503. While a route fails on one
 * instance only, its failures count against that instance. Once a second instance fails there too, they count against
 * none, until some other instance shows that the route works.
 */
export class RouteFailures {
  private readonly routes = new BoundedMap<string, Map<InstanceHealth, Tally>>(MAX_ROUTES);
  /** The calls that have failed since the last success. If they were for several routes, they count as one route. */
  private streak?: { readonly route: string; hasOtherRoutes: boolean };

  constructor(private readonly ejector: Ejector) {}

  get isEmpty(): boolean {
    return this.routes.size === 0 && !this.streak;
  }

  /** With a `count` of 0 it only notes that the route fails on this instance. */
  recordFailure(route: string, health: InstanceHealth, count: number, isCapped: boolean): void {
    const streak = (this.streak ??= { route, hasOtherRoutes: false });
    const isJoining = route !== streak.route && !this.routes.has(route);
    streak.hasOtherRoutes ||= isJoining;
    const tallies = getOrCreate(this.routes, isJoining ? streak.route : route, () => new Map<InstanceHealth, Tally>());
    if (tallies.size === 1 && !tallies.has(health)) {
      for (const [other, tally] of tallies) this.ejector.discountFailures(other, countSinceSuccess(other, tally));
    }
    tallies.set(health, { count: countSinceSuccess(health, tallies.get(health)) + count, successes: health.successes });
    if (count > 0 && tallies.size === 1) this.ejector.countFailures(health, count, isCapped);
  }

  recordSuccess(route: string, health: InstanceHealth): void {
    if (this.streak?.hasOtherRoutes) this.settle(this.streak.route, health);
    this.streak = undefined;
    this.settle(route, health);
  }

  /** Lets go of an instance that is no longer listed. */
  forget(health: InstanceHealth): void {
    for (const [route, tallies] of this.routes) if (tallies.has(health)) this.routes.delete(route);
  }

  private settle(route: string, health: InstanceHealth): void {
    const tallies = this.routes.get(route);
    this.routes.delete(route);
    // If this instance had failed too, the route has recovered, and that says nothing against the others.
    if (!tallies || tallies.size === 1 || tallies.has(health)) return;
    for (const [other, tally] of tallies) {
      if (countSinceSuccess(other, tally) > 0) this.ejector.countFailures(other, tally.count, true);
    }
  }
}

function countSinceSuccess(health: InstanceHealth, tally?: Tally): number {
  return tally?.successes === health.successes ? tally.count : 0;
}
