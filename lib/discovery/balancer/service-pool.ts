import type { Subscription } from 'rxjs';
import { closedError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { authorityOf, type Instance } from '../../transport/protocol/instance.js';
import { takesCalls } from '../instance-rules.js';
import type { ServiceDirectory } from '../service-directory.js';
import type { BalancerSettings } from './balancer.options.js';
import { CircuitBreaker } from './circuit-breaker.js';
import { type Ejection, Ejector, InstanceHealth, RouteFailures } from './ejector.js';
import { isInstanceFailure, type Outcome } from './failure.js';

/** `ignored` is for a call that says nothing of the instance, such as a cancelled one. */
export type CallOutcome = 'ok' | 'failed' | 'ignored';

/** One request to one instance. */
export interface Try {
  readonly instance: Instance;
  readonly health: InstanceHealth;
  readonly ejectionAtStart?: Ejection;
  /** Missing while it is in flight. */
  outcome?: Outcome;
}

const RETRIES_PER_CALL = 0.2;
const RETRIES_AT_FIRST = 50;
const MAX_SAVED_RETRIES = 1000;

/** The instances of one service and the results of our calls to them, shared by all its balancers. */
export class ServicePool {
  private listed?: readonly Instance[];
  /** Instances that differ only in their cluster share one entry. */
  private byAddress = new Map<string, InstanceHealth>();
  private readonly following: Subscription;
  private readonly ejector: Ejector;
  private readonly routes: RouteFailures;
  /** Keeps retries from multiplying the load on a service that is failing. Each call earns a part of one. */
  private retryBudget = RETRIES_AT_FIRST;

  /** Told when the instances to choose from may have changed. */
  readonly selections = new Set<{ invalidate(): void }>();
  readonly ejected: ReadonlySet<InstanceHealth>;
  readonly breaker?: CircuitBreaker;
  /** Whether the service has had an instance. Until then its name may be anything that came from outside. */
  isKnown = false;

  constructor(
    readonly id: string,
    private readonly directory: ServiceDirectory,
    { balancing, calls }: BalancerSettings,
    problems: ProblemRegistry,
  ) {
    this.ejector = new Ejector(id, balancing, problems, () => this.invalidate());
    this.ejected = this.ejector.ejected;
    this.routes = new RouteFailures(this.ejector);
    this.breaker = calls.breaker && new CircuitBreaker(id, calls.breaker, problems);
    this.following = directory.follow(id).subscribe(({ instances }) => this.accept(instances));
  }

  get isLoaded(): boolean {
    return this.listed !== undefined;
  }

  get instances(): readonly Instance[] {
    if (this.following.closed) throw closedError();
    return this.listed ?? [];
  }

  /** Waits for the first list. Unlike following, it fails when Nacos refuses or is down with no copy here. */
  async load(): Promise<void> {
    if (this.listed) return;
    const { instances } = await this.directory.load(this.id);
    if (!this.listed) this.accept(instances);
  }

  readonly inFlightAt = (instance: Instance): number => this.findHealth(instance)?.inFlight ?? 0;

  findHealth(instance: Instance): InstanceHealth | undefined {
    return this.byAddress.get(authorityOf(instance));
  }

  earnRetry(): void {
    this.retryBudget = Math.min(MAX_SAVED_RETRIES, this.retryBudget + RETRIES_PER_CALL);
  }

  spendRetry(): boolean {
    if (this.retryBudget < 1) return false;
    this.retryBudget--;
    return true;
  }

  begin(instance: Instance): Try {
    const health = this.findHealth(instance) ?? new InstanceHealth('', false);
    health.inFlight++;
    return { instance, health, ejectionAtStart: health.ejection, outcome: undefined };
  }

  end(attempt: Try, outcome: Outcome): void {
    if (attempt.outcome) return;
    attempt.outcome = outcome;
    attempt.health.inFlight--;
    attempt.health.isSilent ||= outcome === 'timeout';
    if (isInstanceFailure(outcome)) this.directory.reportFailure(this.id, attempt.instance);
  }

  /** For calls that the user makes, and gives the outcome of. */
  track(instance: Instance): (outcome: CallOutcome) => void {
    const attempt = this.begin(instance);
    return (outcome) => {
      if (attempt.outcome) return;
      this.end(attempt, outcome === 'failed' ? 'broken' : 'local');
      if (outcome === 'failed') this.countFailure(attempt, false);
      if (outcome === 'ok' && isCurrent(attempt)) this.ejector.countSuccess(attempt.health);
    };
  }

  /** Counts all the tries of one call for or against their instances. `route` is read only around a failure. */
  recordCall(tries: readonly Try[], called: { readonly route: string }): void {
    const last = tries.at(-1);
    if (!last || last.outcome === 'local') return;
    if (isInstanceFailure(last.outcome!)) return this.recordFailedCall(tries, called.route);
    if (!this.routes.isEmpty) this.routes.recordSuccess(called.route, last.health);
    for (const earlier of tries) if (earlier !== last) this.countFailure(earlier, causesCappedEjection(earlier));
    if (!isCurrent(last)) return;
    // An ejected instance is called only when the others are out too. Alone, it would now get all the load.
    if (last.health.ejection && tries.length === 1) for (const health of this.ejected) this.ejector.readmit(health);
    this.ejector.countSuccess(last.health);
  }

  close(): void {
    this.following.unsubscribe();
    this.accept([]);
    this.breaker?.close();
  }

  private recordFailedCall(tries: readonly Try[], route: string): void {
    const first = tries[0]!;
    if (tries.length === 1 && first.outcome === 'unsent') return this.countFailure(first, false);
    // A failure that every tried instance gave counts against none.
    const count = tries.every(({ health }) => health === first.health) && isCurrent(first) ? 1 : 0;
    for (const attempt of count === 1 ? [first] : tries) {
      if (attempt.outcome !== 'unsent')
        this.routes.recordFailure(route, attempt.health, count, causesCappedEjection(attempt));
    }
  }

  private countFailure(attempt: Try, isCapped: boolean): void {
    if (isCurrent(attempt)) this.ejector.countFailures(attempt.health, 1, isCapped);
  }

  private accept(instances: readonly Instance[]): void {
    if (instances === this.listed) return;
    this.listed = instances;
    this.isKnown ||= instances.length > 0;
    this.ejector.usableCount = instances.filter(takesCalls).length;
    const before = this.byAddress;
    const addresses = instances.map(authorityOf);
    this.byAddress = new Map(addresses.map((address) => [address, before.get(address) ?? new InstanceHealth(address)]));
    for (const [address, health] of before) {
      if (this.byAddress.has(address)) continue;
      health.isListed = false;
      this.ejector.readmit(health);
      this.routes.forget(health);
    }
    this.invalidate();
  }

  private invalidate(): void {
    for (const selection of this.selections) selection.invalidate();
  }
}

/** A try that began before its instance was ejected says nothing new about it. */
function isCurrent({ health, ejectionAtStart }: Try): boolean {
  return !health.ejection || health.ejection === ejectionAtStart;
}

function causesCappedEjection({ outcome }: Try): boolean {
  return outcome === 'unavailable' || outcome === 'timeout';
}
