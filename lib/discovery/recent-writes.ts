import { getOrCreate } from '../common/get-or-create.js';
import { type Instance, instanceId } from '../transport/protocol/instance.js';
import { byInstanceId, isSameInstance, normalize } from './instance-list.js';
import type { ServiceInfo } from './naming.options.js';

/** Nacos takes half a second to list a write, and a cluster takes longer. */
export const LISTING_DELAY_MS = 2000;

/** With no instance, it is a removal. */
export type InstanceWrite = readonly [instanceId: string, instance: Instance | undefined];

interface ServiceWrites {
  /** By instance id. */
  readonly writes: Map<string, InstanceWrite>;
  timer?: NodeJS.Timeout;
  merged?: { readonly base: ServiceInfo; readonly info: ServiceInfo };
}

/**
 * The app's own writes that Nacos has confirmed but does not list yet, so that lookups and calls can use them. A write is dropped
 * when a list shows it. If none does, as when an operator has set other values, the server's list wins after a short time.
 */
export class RecentWrites {
  private readonly services = new Map<string, ServiceWrites>();

  constructor(
    /** Reads a service's list again, since a poll or a push may not have come yet. */
    private readonly refresh: (id: string) => Promise<unknown>,
    /** Called when `applyTo` may give another result for the same list. */
    private readonly onChange: (id: string) => void,
  ) {}

  /** `listed` is the service's current list, if we have one. */
  record(id: string, writes: readonly InstanceWrite[], listed: readonly Instance[] | undefined): void {
    const entry: ServiceWrites = this.services.get(id) ?? { writes: new Map() };
    // After an earlier write that is not listed yet, a list that agrees is only older than both.
    const unlisted = writes.filter((write) => !listed || entry.writes.has(write[0]) || !shows(listed, write));
    if (unlisted.length === 0) return;
    for (const write of unlisted) entry.writes.set(write[0], write);
    entry.merged = undefined;
    this.services.set(id, entry);
    if (!entry.timer) this.planExpiry(id, entry);
    this.onChange(id);
  }

  onList(id: string, listed: readonly Instance[]): void {
    const writes = [...(this.services.get(id)?.writes.values() ?? [])];
    const shown = writes.filter((write) => shows(listed, write));
    this.drop(id, shown);
  }

  applyTo(id: string, base: ServiceInfo): ServiceInfo {
    const entry = this.services.get(id);
    if (!entry || base.source === 'fixed' || base.source === 'failover') return base;
    if (entry.merged?.base === base) return entry.merged.info;
    const others = base.instances.filter((instance) => !entry.writes.has(instanceId(instance)));
    const written = [...entry.writes.values()].flatMap(([, instance]) => instance ?? []);
    entry.merged = { base, info: Object.freeze({ ...base, instances: normalize([...others, ...written]) }) };
    return entry.merged.info;
  }

  close(): void {
    for (const { timer } of this.services.values()) clearTimeout(timer);
    this.services.clear();
  }

  private planExpiry(id: string, entry: ServiceWrites): void {
    const writesSoFar = [...entry.writes.values()];
    const expire = async (): Promise<void> => {
      await this.refresh(id).catch(() => undefined);
      this.drop(id, writesSoFar);
      this.onChange(id);
      if (this.services.get(id) === entry) this.planExpiry(id, entry);
    };
    entry.timer = setTimeout(() => void expire(), LISTING_DELAY_MS).unref();
  }

  /** A later write of the same instance stays. */
  private drop(id: string, writes: readonly InstanceWrite[]): void {
    const entry = this.services.get(id);
    if (!entry || writes.length === 0) return;
    for (const write of writes) if (entry.writes.get(write[0]) === write) entry.writes.delete(write[0]);
    entry.merged = undefined;
    if (entry.writes.size > 0) return;
    clearTimeout(entry.timer);
    this.services.delete(id);
  }
}

/** Many single writes may be checked against one list. */
const indexes = new WeakMap<readonly Instance[], ReadonlyMap<string, Instance>>();

function shows(listed: readonly Instance[], [id, instance]: InstanceWrite): boolean {
  const found = getOrCreate(indexes, listed, () => byInstanceId(listed)).get(id);
  return instance?.enabled ? found !== undefined && isSameInstance(found, instance) : found === undefined;
}
