import { Subject } from 'rxjs';
import type { ClientContext } from '../common/client-context.js';
import type { Connection } from '../common/connection.js';
import { type Instance, instanceId, parseInstances } from '../transport/protocol/instance.js';
import type { CacheFolder, RecordPath } from '../common/storage/cache-folder.js';
import { buildInfo, byInstanceId, isSameList, normalize } from './instance-list.js';
import { takesCalls } from './instance-rules.js';
import type { NamingSettings, ServiceInfo } from './naming.options.js';

interface HeldList {
  /** What the app gets: the listed instances, and the kept ones. Built once for each change, since every lookup asks for it. */
  info: ServiceInfo;
  /** The server's last list, as it came. */
  readonly listed: readonly Instance[];
  /** By id: the instances from before the reconnection that this session has not shown yet. */
  readonly kept: Map<string, Instance>;
  /** The session on which the server last gave a list. */
  readonly session: number;
  /** As in the record on disk. */
  readonly confirmedAt?: Date;
  /** The server's last list has no usable instance, and `pushEmptyProtection` has turned it away. */
  readonly isProtected?: boolean;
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
  private wasEverDown = false;
  /** Set while the grace period lasts. */
  private grace?: NodeJS.Timeout;

  /** The id of each service that we heard of. Its `instances` are the same array unless they changed. */
  readonly changed$ = new Subject<string>();

  constructor(
    private readonly connection: Connection,
    private readonly settings: NamingSettings,
    private readonly cache: CacheFolder,
    private readonly context: ClientContext,
  ) {
    cache.lost$.subscribe(() => {
      for (const [id, { info, confirmedAt }] of this.entries) {
        if (info.instances.length > 0) cache.save(this.recordPath(id), info.instances, confirmedAt);
      }
    });
    connection.state$.subscribe(({ state }) => {
      this.wasEverDown ||= state === 'disconnected';
      // What the lost session listed is out of date, so the next one decides about the kept instances.
      if (state !== 'connected') clearTimeout(this.grace);
    });
    connection.opened$.subscribe(() => {
      clearTimeout(this.grace);
      const hasGrace = settings.reconnectGraceMs > 0 && (connection.sessionCount > 1 || this.wasEverDown);
      this.grace = hasGrace ? setTimeout(() => this.endGrace(), settings.reconnectGraceMs).unref() : undefined;
    });
  }

  get(id: string): ServiceInfo | undefined {
    const entry = this.entries.get(id);
    if (!entry) return undefined;
    const { state, sessionCount } = this.connection;
    const differs = entry.kept.size > 0 || entry.isProtected === true;
    const stale = state.state !== 'connected' || entry.session !== sessionCount || differs;
    if (entry.info.stale !== stale) entry.info = Object.freeze({ ...entry.info, stale });
    return entry.info;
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
    if (!kept?.size) return undefined;
    const limit = `for up to ${Math.ceil(this.settings.reconnectGraceMs / 1000)} s`;
    return `Nacos lacks ${kept.size} of the instances of ${id}. Keeping the previous ones ${limit}, while they may be registering again.`;
  }

  accept(id: string, listed: readonly Instance[]): void {
    const entry = this.entries.get(id);
    const session = this.connection.sessionCount;
    // Most polls and queries bring nothing new, and a comparison costs far less than sorting.
    if (entry && !this.get(id)!.stale && isSameList(entry.listed, listed))
      return this.store(id, entry, entry.info.instances);
    let kept = new Map<string, Instance>();
    if (entry && this.grace) kept = entry.session === session ? entry.kept : byInstanceId(entry.info.instances);
    if (kept.size > 0) for (const instance of listed) if (instance.enabled) kept.delete(instanceId(instance));
    this.store(id, { listed, kept, session });
  }

  /** Drops these instances at once, if they were only kept. */
  dropKept(id: string, instanceIds: readonly string[]): void {
    const entry = this.entries.get(id);
    if (entry && instanceIds.filter((each) => entry.kept.delete(each)).length > 0) this.store(id, entry);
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
    const info = buildInfo(id, instances, 'cache', savedAt);
    this.entries.set(id, { info, listed: instances, kept: new Map(), confirmedAt, session: NO_SESSION });
    this.context.log.warn(`Using the instances of ${id} as saved at ${savedAt.toISOString()}, until Nacos answers.`);
    this.changed$.next(id);
  }

  /** Drops all copies, for a service that we may no longer read. */
  forget(id: string): void {
    this.entries.delete(id);
    this.cache.remove(this.recordPath(id));
  }

  /** Lookups by names from outside would otherwise grow the map without end. */
  forgetIfEmpty(id: string): void {
    if (this.entries.get(id)?.info.instances.length === 0) this.entries.delete(id);
  }

  close(): void {
    clearTimeout(this.grace);
  }

  private endGrace(): void {
    this.grace = undefined;
    for (const [id, { listed, kept, session }] of this.entries) {
      if (kept.size > 0 && session === this.connection.sessionCount)
        this.store(id, { listed, kept: new Map(), session });
    }
  }

  private store(
    id: string,
    { listed, kept, session }: Pick<HeldList, 'listed' | 'kept' | 'session'>,
    instances = normalize([...listed, ...kept.values()]),
  ): void {
    const known = this.entries.get(id);
    const isProtected =
      this.settings.pushEmptyProtection && !instances.some(takesCalls) && known?.info.instances.some(takesCalls);
    const isChanged = !isProtected && (known?.info.source !== 'server' || !isSameList(known.info.instances, instances));
    const isConfirmed = !isProtected && kept.size === 0 && session === this.connection.sessionCount;
    let confirmedAt = known?.confirmedAt;
    // A list that stays the same is saved once a day, to renew its date.
    if (isChanged || (isConfirmed && Date.now() - (confirmedAt?.getTime() ?? 0) > DAY_MS)) {
      if (isConfirmed) confirmedAt = new Date();
      if (instances.length > 0 || known) this.cache.save(this.recordPath(id), instances, confirmedAt);
      else this.cache.remove(this.recordPath(id));
    }
    const info = isChanged ? buildInfo(id, instances, 'server') : known!.info;
    this.entries.set(id, { info, listed, kept: isProtected ? new Map() : kept, session, confirmedAt, isProtected });
    this.changed$.next(id);
  }

  private recordPath(id: string): RecordPath {
    return ['services', this.settings.namespace, id];
  }
}
