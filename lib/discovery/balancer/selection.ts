import { authorityOf, type Instance } from '../../transport/protocol/instance.js';
import { matching, takesCalls } from '../instance-rules.js';
import type { InstanceFilter } from '../naming.options.js';
import type { BalancerSettings } from './balancer.options.js';
import type { CallContext } from './call-context.js';
import { eligible, findLaneKey, keepHttpInstances, Lanes, nearest, preferring, type Tiers } from './candidates.js';
import type { CallResult } from './failure.js';
import type { ServicePool } from './service-pool.js';
import { type BalancingStrategy, type Picker, resolveStrategy, weightedRandom } from './strategies.js';

/** What all selections of one client share. */
export interface SelectionRegistry {
  readonly settings: BalancerSettings;
  readonly context: CallContext;
  /** `serviceId` is missing for a name that has never had an instance. */
  onCallEnd?: (serviceId: string | undefined, result: CallResult, durationMs: number, tries: number) => void;
  hold(selection: Selection): void;
  release(selection: Selection): void;
}

/** One filter and one strategy over a service. Equal balancers share one. */
export class Selection {
  /** Built by the first pick after a change, so that a burst of pushes costs one build. */
  private lanes?: Lanes;
  /** The picker of all calls when lanes are off. */
  private onlyPicker?: Picker;
  private readonly laneKey?: string;

  /** How many balancers and calls use it. */
  holders = 0;
  wasUsedSinceSweep = true;
  /** Set when the first list could not be had and a call went on without it. Later calls do not wait for it. */
  skipsFirstLoad = false;

  constructor(
    readonly registry: SelectionRegistry,
    readonly key: string,
    readonly pool: ServicePool,
    private readonly filter: InstanceFilter,
    private readonly strategy: BalancingStrategy,
    private readonly isForHttp: boolean,
  ) {
    this.laneKey = findLaneKey(registry.settings.lanes, filter);
    pool.selections.add(this);
  }

  pick(key: string | undefined, lane: string): Instance {
    return (this.onlyPicker ?? this.getPicker(lane))(key);
  }

  /** With `leavesCluster`, it prefers another cluster: the app's own may have failed as a whole. */
  pickAnother(
    tried: readonly Instance[],
    key: string | undefined,
    lane: string,
    leavesCluster = false,
  ): Instance | undefined {
    const addresses = new Set(tried.map(authorityOf));
    const isUntried = (instance: Instance): boolean => !addresses.has(authorityOf(instance));
    const cluster = this.preferredCluster;
    const isOnlyOwnTried = leavesCluster && tried.every(({ clusterName }) => clusterName === cluster);
    // In a large service one more draw nearly always does, and saves going through the whole list.
    const drawn = this.strategy === 'weighted-random' && !isOnlyOwnTried ? this.onlyPicker?.() : undefined;
    if (drawn && isUntried(drawn)) return drawn;
    if (!matching(this.instances, this.filter).some(takesCalls)) return undefined;
    const working = this.chooseWorking(this.currentLanes().getTiers(lane), isUntried);
    if (working.length === 0) return undefined;
    const best = isOnlyOwnTried ? preferring(working, (one) => one.clusterName !== cluster) : nearest(working, cluster);
    // The strategy may route by key, so it chooses here too. Do not build a round-robin table for a single retry.
    const strategy = this.strategy === 'round-robin' ? weightedRandom : resolveStrategy(this.strategy);
    return strategy(Object.freeze(best), this.pool.inFlightAt)(key);
  }

  invalidate(): void {
    this.lanes = this.onlyPicker = undefined;
  }

  private get instances(): readonly Instance[] {
    return this.isForHttp ? keepHttpInstances(this.pool.id, this.pool.instances) : this.pool.instances;
  }

  /** Callers in all clusters must send a key to the same instance. */
  private get preferredCluster(): string | undefined {
    return this.strategy === 'consistent-hash' ? undefined : this.registry.settings.cluster;
  }

  private getPicker(lane: string): Picker {
    const picker = this.currentLanes().getPicker(lane);
    if (this.laneKey === undefined) this.onlyPicker = picker;
    return picker;
  }

  private currentLanes(): Lanes {
    const { id, inFlightAt } = this.pool;
    return (this.lanes ??= new Lanes(id, eligible(id, this.instances, this.filter), this.laneKey, (tiers) => {
      const best = nearest(this.chooseWorking(tiers), this.preferredCluster);
      return resolveStrategy(this.strategy)(Object.freeze(best), inFlightAt);
    }));
  }

  /** The wanted instances of the first tier that has some which are not ejected. If all are ejected, they are used. */
  private chooseWorking(tiers: Tiers, isWanted: (instance: Instance) => boolean = () => true): readonly Instance[] {
    const choices = [...tiers.map((tier) => this.withoutEjected(tier)), ...tiers];
    return choices.map((choice) => choice.filter(isWanted)).find(({ length }) => length > 0) ?? [];
  }

  private withoutEjected(instances: readonly Instance[]): readonly Instance[] {
    if (this.pool.ejected.size === 0) return instances;
    // The pool limits ejections to half of the service. A filter or a lane may cover only a few of its instances.
    let cappedLeft = Math.floor(instances.length / 2);
    return instances.filter((instance) => {
      const ejection = this.pool.findHealth(instance)?.ejection;
      return !ejection || (ejection.isCapped && cappedLeft-- <= 0);
    });
  }
}
