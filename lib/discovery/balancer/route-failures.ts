import type { Ejector, InstanceHealth } from './ejector.js';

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
  private readonly routes = new Map<string, Map<InstanceHealth, Tally>>();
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
    const tallies = this.getOrCreateTallies(isJoining ? streak.route : route);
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

  private getOrCreateTallies(route: string): Map<InstanceHealth, Tally> {
    let tallies = this.routes.get(route);
    if (!tallies) this.routes.set(route, (tallies = new Map<InstanceHealth, Tally>()));
    if (this.routes.size > MAX_ROUTES) this.routes.delete(this.routes.keys().next().value!);
    return tallies;
  }
}

function countSinceSuccess(health: InstanceHealth, tally?: Tally): number {
  return tally?.successes === health.successes ? tally.count : 0;
}
