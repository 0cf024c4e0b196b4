import type { Subscription } from 'rxjs';
import { authorityOf, type Instance } from '../protocol/instance.js';
import { matching, takesCalls } from '../naming/instance-rules.js';
import type { InstanceFilter } from '../naming/naming.options.js';
import type { BalancingStrategy, Picker } from './balancer.options.js';
import { eligible, nearest, preferring } from './candidates.js';
import type { ServicePool } from './service-pool.js';
import { strategyOf, weightedRandom } from './strategies.js';

/** One filter and one strategy over a service. */
export class Selection {
  /** Built by the first pick after a change, so that a burst of pushes costs one build. */
  private picker?: Picker;
  private readonly watching: Subscription;

  constructor(
    readonly pool: ServicePool,
    private readonly filter: InstanceFilter,
    private readonly strategy: BalancingStrategy,
    private readonly ownCluster: string | undefined,
  ) {
    this.watching = pool.changed$.subscribe(() => (this.picker = undefined));
  }

  pick(key?: string): Instance {
    return (this.picker ??= this.build())(key);
  }

  pickAnother(tried: readonly Instance[], key?: string): Instance | undefined {
    const addresses = new Set(tried.map(authorityOf));
    const matches = matching(this.pool.instances, this.filter);
    const untried = matches.filter((instance) => takesCalls(instance) && !addresses.has(authorityOf(instance)));
    if (untried.length === 0) return undefined;
    // A user's strategy may route, so it has its say here too. A round for one pick would be wasted.
    const strategy = typeof this.strategy === 'function' ? this.strategy : weightedRandom;
    return strategy(this.bestOf(untried), this.pool.inFlightAt)(key);
  }

  close(): void {
    this.watching.unsubscribe();
    this.picker = undefined;
  }

  private build(): Picker {
    const { id, instances, inFlightAt } = this.pool;
    return strategyOf(this.strategy)(this.bestOf(eligible(id, instances, this.filter)), inFlightAt);
  }

  private bestOf(instances: readonly Instance[]): readonly Instance[] {
    const working = preferring(instances, (instance) => !this.pool.isEjected(instance));
    return Object.freeze(nearest(working, this.ownCluster));
  }
}
