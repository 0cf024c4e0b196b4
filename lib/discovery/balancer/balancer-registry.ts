import type { ClientContext } from '../../common/client-context.js';
import { detached } from '../../common/detached.js';
import { getOrCreate } from '../../common/get-or-create.js';
import { closedError } from '../../common/nacos.error.js';
import type { Instance } from '../../transport/protocol/instance.js';
import { FilterCache } from '../filter-cache.js';
import { buildFilterKey } from '../instance-rules.js';
import type { InstanceFilter } from '../naming.options.js';
import type { ServiceDirectory } from '../service-directory.js';
import type { BalancerOptions, BalancerSettings } from './balancer.options.js';
import type { CallContext } from './call-context.js';
import { eligible, findLaneKey, Lanes, nearest, NO_LANE, type Tiers } from './candidates.js';
import { Selection, type SelectionRegistry } from './selection.js';
import { ServicePool } from './service-pool.js';
import { type CustomStrategy, type Picker, weightedRandom } from './strategies.js';

/** Names and filters can come from outside, so only this many are remembered with no balancer open. */
const MAX_IDLE_SELECTIONS = 500;

/** Shares state between equal balancers, and keeps it for a while after the last has closed. */
export class BalancerRegistry implements SelectionRegistry {
  private readonly poolsById = new Map<string, ServicePool>();
  private readonly selections = new Map<string, Selection>();
  /** Least recently used first. */
  private readonly idle = new Set<Selection>();
  private readonly strategyIds = new WeakMap<CustomStrategy, number>();
  private readonly lanesOfLookups = new FilterCache<Lanes>();
  private strategyCount = 0;
  private closed = false;

  onCallEnd?: SelectionRegistry['onCallEnd'];

  constructor(
    private readonly directory: ServiceDirectory,
    readonly settings: BalancerSettings,
    private readonly client: Pick<ClientContext, 'problems'>,
    readonly context: CallContext,
  ) {}

  /** The services that are being called, or were lately. */
  get pools(): readonly ServicePool[] {
    return [...this.poolsById.values()];
  }

  /** What a balancer or a call picks from. Its pool may not be loaded yet. */
  select(id: string, options: BalancerOptions, isForHttp = false): Selection {
    if (this.closed) throw closedError();
    const { clusters, metadata, strategy = this.settings.balancing.strategy } = options;
    const strategyId =
      typeof strategy === 'function' ? getOrCreate(this.strategyIds, strategy, () => this.strategyCount++) : strategy;
    const key = `${id} ${isForHttp} ${strategyId} ${buildFilterKey(options)}`;
    const known = this.selections.get(key);
    if (known) return known;
    const createPool = (): ServicePool => new ServicePool(id, this.directory, this.settings, this.client.problems);
    const pool = getOrCreate(this.poolsById, id, () => detached(createPool));
    const selection = new Selection(this, key, pool, { clusters, metadata }, strategy, isForHttp);
    this.selections.set(key, selection);
    this.idle.add(selection);
    return selection;
  }

  /** By weight, from a list that the caller has looked up. */
  pickOnce(id: string, listed: readonly Instance[], filter: InstanceFilter): Instance {
    const lanes = this.lanesOfLookups.get(listed, filter, () => {
      const buildPicker = ([first]: Tiers): Picker => weightedRandom(nearest(first!, this.settings.cluster));
      return new Lanes(id, eligible(id, listed, filter), findLaneKey(this.settings.lanes, filter), buildPicker);
    });
    return lanes.getPicker(this.context.lane ?? NO_LANE)();
  }

  hold(selection: Selection): void {
    if (selection.holders++ === 0) this.idle.delete(selection);
  }

  release(selection: Selection): void {
    if (--selection.holders > 0 || this.closed) return;
    // Nacos refused the lookup or is down. The next caller asks again.
    if (!selection.pool.isLoaded && !selection.skipsFirstLoad) return this.drop(selection);
    selection.wasUsedSinceSweep = true;
    this.idle.add(selection);
    if (this.idle.size > MAX_IDLE_SELECTIONS) this.drop(this.idle.values().next().value!);
  }

  /** Drops what has had no balancer open since the last sweep. */
  sweep(): void {
    for (const selection of this.idle) {
      if (!selection.wasUsedSinceSweep) this.drop(selection);
      selection.wasUsedSinceSweep = false;
    }
  }

  close(): void {
    this.closed = true;
    for (const selection of this.selections.values()) this.drop(selection);
  }

  private drop(selection: Selection): void {
    const { pool } = selection;
    selection.invalidate();
    pool.selections.delete(selection);
    this.selections.delete(selection.key);
    this.idle.delete(selection);
    if (pool.selections.size > 0) return;
    this.poolsById.delete(pool.id);
    pool.close();
  }
}
