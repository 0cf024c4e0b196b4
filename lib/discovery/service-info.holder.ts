import { type Observable, Subject } from 'rxjs';
import type { ClientContext } from '../common/client-context.js';
import type { Connection } from '../common/connection.js';
import {
  type Instance,
  instanceId,
  parseInstances,
  parseServiceId,
  serviceId,
} from '../transport/protocol/instance.js';
import type { CacheFolder, RecordPath } from '../common/storage/cache-folder.js';
import type { ServiceUpdate } from '../transport/transport.js';
import { byInstanceId, isSameList, NO_INSTANCES, toSortedList } from './instance-list.js';
import { takesCalls } from './instance-rules.js';
import type { NamingSettings, ServiceInfo } from './naming.options.js';

interface HeldList {
  /** What the app gets: the server's list, and the kept instances. */
  instances: readonly Instance[];
  source: 'server' | 'cache';
  updatedAt: Date;
  /** As in the record on disk. */
  confirmedAt?: Date;
  /** The session on which the server last gave a list. */
  session: number;
  /** The ids of instances from before the reconnection that this session has not shown yet. */
  kept?: Set<string>;
  /** The server's last list has no usable instance, and `pushEmptyProtection` has turned it away. */
  isProtected?: boolean;
  /** Built once for each change, since every lookup asks for it. */
  info?: ServiceInfo;
}

const NO_SESSION = -1;
const DAY_MS = 24 * 3_600_000;
/** The addresses of an older list may belong to others by now, who would get our calls and their tokens. */
const MAX_SAVED_AGE_MS = 7 * DAY_MS;

/**
 * The last list of each service, in memory and on disk. After a reconnection, providers may still be registering again, so
 * for `reconnectGraceMs` an instance that the new list lacks is kept, unless this session saw it leave or it fails a call.
 */
export class ServiceInfoHolder {
  private readonly entries = new Map<string, HeldList>();
  private readonly changed = new Subject<string>();
  private wasEverDown = false;
  /** Set while the grace period lasts. */
  private grace?: NodeJS.Timeout;
  private isClosed = false;

  /** The id of each service that we heard of. Its `instances` are the same array unless they changed. */
  readonly changed$: Observable<string> = this.changed.asObservable();

  constructor(
    private readonly connection: Connection,
    private readonly settings: NamingSettings,
    private readonly cache: CacheFolder,
    private readonly context: ClientContext,
  ) {
    cache.lost$.subscribe(() => {
      for (const [id, { instances, confirmedAt }] of this.entries) {
        if (instances.length > 0) cache.save(this.recordPath(id), instances, confirmedAt);
      }
    });
    connection.state$.subscribe(({ state }) => {
      this.wasEverDown ||= state === 'disconnected';
      // What the lost session listed is out of date, so the next one decides about the kept instances.
      if (state !== 'connected') clearTimeout(this.grace);
    });
    connection.opened$.subscribe(() => {
      if (connection.sessionCount > 1 || this.wasEverDown) this.startGrace();
    });
  }

  get(id: string): ServiceInfo | undefined {
    const entry = this.entries.get(id);
    if (!entry) return undefined;
    const { state, sessionCount } = this.connection;
    const stale = state.state !== 'connected' || entry.session !== sessionCount || !!entry.kept || !!entry.isProtected;
    if (entry.info?.stale === stale) return entry.info;
    const { instances, source, updatedAt } = entry;
    const { group, name } = parseServiceId(id);
    return (entry.info = Object.freeze({ group, name, instances, source, stale, updatedAt }));
  }

  ids(): string[] {
    return [...this.entries.keys()];
  }

  /** Why the list has instances that the server's lacks, if it has. */
  describeDifference(id: string): string | undefined {
    const { isProtected, kept } = this.entries.get(id) ?? {};
    if (isProtected) {
      return `Nacos lists no usable instance of ${id}. Keeping the previous ones because pushEmptyProtection is on.`;
    }
    if (!kept) return undefined;
    const limit = `for up to ${Math.ceil(this.settings.reconnectGraceMs / 1000)} s`;
    return `Nacos lacks ${kept.size} of the instances of ${id}. Keeping the previous ones ${limit}, while they may be registering again.`;
  }

  accept({ service, instances }: ServiceUpdate): void {
    if (this.isClosed) return;
    const id = serviceId(service);
    const listed = byInstanceId(instances);
    const entry = this.entries.get(id);
    const kept = this.instancesToKeep(entry, listed);
    for (const [keptId, instance] of kept) listed.set(keptId, instance);
    this.store(id, toSortedList(listed), new Set(kept.keys()));
  }

  /** Drops an instance at once if it was only kept. */
  dropKept(id: string, instance: Instance): void {
    const entry = this.entries.get(id);
    const unwanted = entry?.kept && instanceId(instance);
    if (!unwanted || !entry.kept!.delete(unwanted)) return;
    const rest = entry.instances.filter((each) => instanceId(each) !== unwanted);
    this.store(id, Object.freeze(rest), entry.kept!, entry.session);
  }

  /** Brings in the copy on disk, unless it is too old, or the server's list is here by then. */
  async loadSaved(id: string): Promise<void> {
    if (this.entries.has(id)) return;
    const saved = await this.cache.load<Instance[]>(this.recordPath(id));
    if (!saved || this.entries.has(id)) return;
    const { savedAt, confirmedAt, value } = saved;
    if (confirmedAt && Date.now() - confirmedAt.getTime() > MAX_SAVED_AGE_MS) {
      const age = `Nacos last confirmed them over a week ago, at ${confirmedAt.toISOString()}`;
      return this.context.problems.warnOnce(`Not using the saved instances of ${id}: ${age}.`);
    }
    // An earlier release saved whatever the server had sent.
    const instances = Object.freeze(parseInstances(value));
    this.entries.set(id, { instances, source: 'cache', updatedAt: savedAt, confirmedAt, session: NO_SESSION });
    this.context.log.warn(`Using the instances of ${id} as saved at ${savedAt.toISOString()}, until Nacos answers.`);
    this.changed.next(id);
  }

  /** Drops all copies, for a service that we may no longer read. */
  forget(id: string): void {
    this.entries.delete(id);
    this.cache.remove(this.recordPath(id));
  }

  /** Lookups by names from outside would otherwise grow the map without end. */
  forgetIfEmpty(id: string): void {
    if (this.entries.get(id)?.instances.length === 0) this.entries.delete(id);
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.grace);
    this.changed.complete();
  }

  private instancesToKeep(entry: HeldList | undefined, listed: ReadonlyMap<string, Instance>): Map<string, Instance> {
    const isFirstOfSession = entry?.session !== this.connection.sessionCount;
    if (!entry || !this.grace || !(isFirstOfSession || entry.kept)) return new Map();
    const previous = [...byInstanceId(entry.instances)];
    return new Map(previous.filter(([id]) => !listed.has(id) && (isFirstOfSession || entry.kept!.has(id))));
  }

  private startGrace(): void {
    clearTimeout(this.grace);
    const { reconnectGraceMs } = this.settings;
    this.grace = reconnectGraceMs > 0 ? setTimeout(() => this.endGrace(), reconnectGraceMs).unref() : undefined;
  }

  private endGrace(): void {
    this.grace = undefined;
    for (const [id, { kept, instances, session }] of this.entries) {
      if (!kept || session !== this.connection.sessionCount) continue;
      this.store(id, Object.freeze(instances.filter((instance) => !kept.has(instanceId(instance)))), new Set());
    }
  }

  private store(
    id: string,
    instances: readonly Instance[],
    kept: Set<string>,
    session = this.connection.sessionCount,
  ): void {
    const known = this.entries.get(id);
    const entry: HeldList = known ?? { instances: NO_INSTANCES, source: 'server', updatedAt: new Date(), session };
    const { pushEmptyProtection } = this.settings;
    entry.isProtected = pushEmptyProtection && !instances.some(takesCalls) && entry.instances.some(takesCalls);
    entry.kept = kept.size > 0 && !entry.isProtected ? kept : undefined;
    entry.session = session;
    const isChanged = !entry.isProtected && (known?.source !== 'server' || !isSameList(entry.instances, instances));
    if (isChanged) Object.assign(entry, { instances, source: 'server', updatedAt: new Date(), info: undefined });
    const isConfirmed = !entry.isProtected && !entry.kept && session === this.connection.sessionCount;
    // A list that stays the same is saved once a day, to renew its date.
    const isDateOld = Date.now() - (entry.confirmedAt?.getTime() ?? 0) > DAY_MS;
    if (isChanged || (isConfirmed && isDateOld)) {
      if (isConfirmed) entry.confirmedAt = new Date();
      if (instances.length > 0 || known) this.cache.save(this.recordPath(id), instances, entry.confirmedAt);
      else this.cache.remove(this.recordPath(id));
    }
    this.entries.set(id, entry);
    this.changed.next(id);
  }

  private recordPath(id: string): RecordPath {
    return ['services', this.settings.namespace, id];
  }
}
