import type { Log } from '../common/log.js';
import { closedError } from '../common/nacos.error.js';
import type { Instance } from '../protocol/instance.js';
import type { InstanceFilter } from '../naming/naming.options.js';
import type { ServiceDirectory } from '../naming/service-directory.js';
import { Balancer } from './balancer.js';
import type { BalancerOptions, BalancingOptions, CustomStrategy, Picker } from './balancer.options.js';
import { eligible, nearest } from './candidates.js';
import { Selection } from './selection.js';
import { ServicePool } from './service-pool.js';
import { weightedRandom } from './strategies.js';

interface Entry {
  readonly key: string;
  readonly selection: Selection;
  holders: number;
  usedSinceSweep: boolean;
}

/** Names and filters can come from outside, so only this many are remembered with no balancer open. */
export const MAX_IDLE_SELECTIONS = 500;

/** Shares state between equal balancers, and keeps it for a while after the last has closed. */
export class Balancers {
  private readonly pools = new Map<string, { readonly pool: ServicePool; selections: number }>();
  private readonly entries = new Map<string, Entry>();
  /** Least recently used first. */
  private readonly idle = new Set<Entry>();
  private readonly strategyIds = new WeakMap<CustomStrategy, number>();
  private readonly unfiltered = new WeakMap<readonly Instance[], Picker>();
  private strategyCount = 0;
  private closed = false;

  constructor(
    private readonly directory: ServiceDirectory,
    private readonly settings: { readonly cluster?: string; readonly balancing: Required<BalancingOptions> },
    private readonly log: Log,
  ) {}

  /** Its pool may not be loaded yet. */
  open(id: string, { clusters, metadata, strategy = this.settings.balancing.strategy }: BalancerOptions): Balancer {
    if (this.closed) throw closedError();
    const filterKey = clusters || metadata ? JSON.stringify([clusters, metadata]) : '';
    const key = `${id} ${typeof strategy === 'function' ? this.idOf(strategy) : strategy} ${filterKey}`;
    let entry = this.entries.get(key);
    if (!entry) {
      const selection = new Selection(this.joinPool(id), { clusters, metadata }, strategy, this.settings.cluster);
      this.entries.set(key, (entry = { key, selection, holders: 0, usedSinceSweep: true }));
    }
    entry.holders++;
    this.idle.delete(entry);
    return new Balancer(entry.selection, () => this.release(entry));
  }

  /** By weight, from a list that the caller has looked up. */
  pickOnce(id: string, listed: readonly Instance[], filter: InstanceFilter): Instance {
    const build = (): Picker => weightedRandom(nearest(eligible(id, listed, filter), this.settings.cluster));
    if (filter.clusters ?? filter.metadata) return build()();
    if (!this.unfiltered.has(listed)) this.unfiltered.set(listed, build());
    return this.unfiltered.get(listed)!();
  }

  /** Drops what has had no balancer open since the last sweep. */
  sweep(): void {
    for (const entry of this.idle) {
      if (!entry.usedSinceSweep) this.drop(entry);
      entry.usedSinceSweep = false;
    }
  }

  close(): void {
    this.closed = true;
    for (const entry of this.entries.values()) this.drop(entry);
  }

  private release(entry: Entry): void {
    if (--entry.holders > 0 || this.closed) return;
    // Nacos refused it or is down. The next caller asks again.
    if (!entry.selection.pool.isLoaded) return this.drop(entry);
    entry.usedSinceSweep = true;
    this.idle.add(entry);
    if (this.idle.size > MAX_IDLE_SELECTIONS) this.drop(this.idle.values().next().value!);
  }

  private joinPool(id: string): ServicePool {
    const shared = this.pools.get(id) ?? {
      pool: new ServicePool(id, this.directory, this.settings.balancing, this.log),
      selections: 0,
    };
    this.pools.set(id, shared);
    shared.selections++;
    return shared.pool;
  }

  private drop(entry: Entry): void {
    const { pool } = entry.selection;
    entry.selection.close();
    this.entries.delete(entry.key);
    this.idle.delete(entry);
    if (--this.pools.get(pool.id)!.selections > 0) return;
    this.pools.delete(pool.id);
    pool.close();
  }

  private idOf(strategy: CustomStrategy): number {
    if (!this.strategyIds.has(strategy)) this.strategyIds.set(strategy, this.strategyCount++);
    return this.strategyIds.get(strategy)!;
  }
}
