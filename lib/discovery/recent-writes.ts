import { type Instance, instanceId, serviceId } from '../transport/protocol/instance.js';
import { byInstanceId, findInstance, isSameInstance, toSortedList } from './instance-list.js';
import type { ServiceInfo } from './naming.options.js';
import type { ConfirmedWrite } from './registry/instance-writes.js';

/** Nacos takes half a second to list a write, and a cluster takes longer. */
export const LISTING_DELAY_MS = 2000;

interface UnlistedWrite {
  /** What the list should show. `undefined` if it should lack the instance. */
  readonly instance?: Instance;
  readonly confirmedAt: number;
}

interface ServiceWrites {
  /** By instance id. */
  readonly writes: Map<string, UnlistedWrite>;
  timer?: NodeJS.Timeout;
  merged?: { readonly base: ServiceInfo; readonly info: ServiceInfo };
}

/**
 * The app's own writes that Nacos has confirmed but does not list yet, so that lookups and calls can use them. A write is dropped
 * when a list shows it. If none does, as when an operator has set other values, the server's list wins after a short time.
 */
export class RecentWrites {
  private readonly services = new Map<string, ServiceWrites>();
  private readonly unannounced = new Set<string>();
  private isClosed = false;

  constructor(
    /** Reads a service's list again, since a poll or a push may not have come yet. */
    private readonly refresh: (id: string) => Promise<unknown>,
    /** Called when `applyTo` may give another result for the same list. */
    private readonly onChange: (id: string) => void,
  ) {}

  /** `listed` is the service's current list, if we have one. */
  record({ service, instance, isRemoval }: ConfirmedWrite, listed: readonly Instance[] | undefined): void {
    if (this.isClosed) return;
    const id = serviceId(service);
    const ownId = instanceId(instance);
    const write = { instance: isRemoval || !instance.enabled ? undefined : instance, confirmedAt: performance.now() };
    const entry: ServiceWrites = this.services.get(id) ?? { writes: new Map() };
    // After an earlier write that is not listed yet, a list that agrees is only older than both.
    if (listed && !entry.writes.has(ownId) && shows(listed, ownId, write)) return;
    entry.writes.set(ownId, write);
    entry.merged = undefined;
    this.services.set(id, entry);
    if (!entry.timer) this.planExpiry(id, entry);
    // Once for all instances of a request, and still before its caller hears of the result.
    this.unannounced.add(id);
    void Promise.resolve().then(() => this.unannounced.delete(id) && this.onChange(id));
  }

  onList(id: string, listed: readonly Instance[]): void {
    this.drop(id, (ownId, write) => shows(listed, ownId, write));
  }

  applyTo(id: string, base: ServiceInfo): ServiceInfo {
    const entry = this.services.get(id);
    if (!entry || base.source === 'fixed' || base.source === 'failover') return base;
    if (entry.merged?.base.instances === base.instances && entry.merged.base.stale === base.stale) {
      return entry.merged.info;
    }
    const byId = byInstanceId(base.instances);
    for (const [ownId, { instance }] of entry.writes) {
      if (instance) byId.set(ownId, instance);
      else byId.delete(ownId);
    }
    entry.merged = { base, info: Object.freeze({ ...base, instances: toSortedList(byId) }) };
    return entry.merged.info;
  }

  close(): void {
    this.isClosed = true;
    for (const { timer } of this.services.values()) clearTimeout(timer);
    this.services.clear();
  }

  private planExpiry(id: string, entry: ServiceWrites): void {
    const plannedAt = performance.now();
    const expire = async (): Promise<void> => {
      await this.refresh(id).catch(() => undefined);
      this.drop(id, (_, { confirmedAt }) => confirmedAt <= plannedAt);
      this.onChange(id);
      if (this.services.get(id) === entry) this.planExpiry(id, entry);
    };
    entry.timer = setTimeout(() => void expire(), LISTING_DELAY_MS).unref();
  }

  private drop(id: string, isOver: (ownId: string, write: UnlistedWrite) => boolean): void {
    const entry = this.services.get(id);
    if (!entry) return;
    for (const [ownId, write] of entry.writes) {
      if (!isOver(ownId, write)) continue;
      entry.writes.delete(ownId);
      entry.merged = undefined;
    }
    if (entry.writes.size > 0) return;
    clearTimeout(entry.timer);
    this.services.delete(id);
  }
}

function shows(listed: readonly Instance[], ownId: string, { instance }: UnlistedWrite): boolean {
  const found = findInstance(listed, ownId);
  return found && instance ? isSameInstance(found, instance) : found === instance;
}
