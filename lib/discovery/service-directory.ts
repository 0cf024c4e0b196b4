import { map, merge, Observable, startWith, Subject } from 'rxjs';
import type { ClientContext } from '../common/client-context.js';
import { detached } from '../common/detached.js';
import { closedError, hasCode, isOutage } from '../common/nacos.error.js';
import { type Instance, instanceId, parseServiceId, serviceId } from '../transport/protocol/instance.js';
import type { CacheFolder } from '../common/storage/cache-folder.js';
import type { NamingTransport } from '../transport/transport.js';
import { FailoverBackups } from './failover/failover-backups.js';
import { FailoverReactor } from './failover/failover.reactor.js';
import type { NamingSettings, ServiceInfo } from './naming.options.js';
import { RecentLookups } from './recent-lookups.js';
import { type InstanceWrite, RecentWrites } from './recent-writes.js';
import { ServiceInfoHolder } from './service-info.holder.js';
import { Subscriptions } from './subscriptions.js';

/** Answers "which instances?" from the best source there is: the options, an operator's file, the server, then the last copy. */
export class ServiceDirectory {
  readonly failover: FailoverReactor;
  readonly backups: FailoverBackups;
  readonly subscriptions: Subscriptions;
  private readonly lookups: RecentLookups;
  private readonly holder: ServiceInfoHolder;
  private readonly recentWrites = new RecentWrites(
    async (id) => this.subscriptions.isLive(id) && this.confirm(id),
    (id) => this.subscriptions.isLive(id) && this.tellWatchers(id),
  );
  /** The latest query of each service. Once that has ended, an earlier one's reply is out of date. */
  private readonly latestQueries = new Map<string, unknown>();
  private readonly untilClosed = new Subject<never>();
  private isClosed = false;

  constructor(
    private readonly transport: NamingTransport,
    private readonly settings: NamingSettings,
    cache: CacheFolder,
    private readonly context: ClientContext,
  ) {
    // Before the subscriptions, so that it learns of a new session before their replies come.
    this.holder = new ServiceInfoHolder(transport.connection, settings, cache, context);
    this.subscriptions = new Subscriptions(transport, context.problems);
    this.lookups = new RecentLookups(this.subscriptions, transport.isPolled);
    this.failover = new FailoverReactor(cache.root, settings, context);
    this.backups = new FailoverBackups(this.failover.folder, this.holder, cache, settings.backupMs);
    transport.updates$.subscribe(({ service, instances }) => {
      if (!this.isClosed && this.subscriptions.ids.has(serviceId(service)))
        this.holder.accept(serviceId(service), instances);
    });
    this.holder.changed$.subscribe((id) => this.recentWrites.onList(id, this.holder.get(id)!.instances));
    merge(this.holder.changed$, this.failover.changed$).subscribe((id) => this.onListChanged(id));
    this.subscriptions.changed$.subscribe((id) => {
      if (this.subscriptions.ids.has(id)) return;
      context.problems.resolve(id, 'stale-instances');
      this.holder.forgetIfEmpty(id);
    });
  }

  /** The fixed services, and those being followed. `info` is missing while no list has come. */
  subscribed(): { id: string; info?: ServiceInfo; failure?: string }[] {
    return [...this.settings.fixedServices.keys(), ...this.subscriptions.ids.keys()].map((id) => ({
      id,
      info: this.current(id),
      failure: this.subscriptions.getFailure(id)?.message,
    }));
  }

  /** What `lookUp` with `subscribe` would give, if that needs no wait. */
  peek(id: string): ServiceInfo | undefined {
    const isCurrent = this.lookups.renew(id) ? this.subscriptions.isLive(id) : this.settings.fixedServices.has(id);
    const info = isCurrent && !this.isClosed ? this.current(id) : undefined;
    return info && this.recentWrites.applyTo(id, info);
  }

  /** With `subscribe`, it follows the service for a while, and adds the app's own writes. Without, it asks the server. */
  async lookUp(id: string, subscribe: boolean): Promise<ServiceInfo> {
    if (!subscribe) return this.find(id, 'ask');
    let info: ServiceInfo | undefined;
    try {
      info = this.recentWrites.applyTo(id, await detached(() => this.find(id, 'follow')));
      return info;
    } finally {
      // After a failure too, or the names of a whole outage would be subscribed to at its end.
      if (!info?.instances.length) this.lookups.markEmpty(id);
    }
  }

  /** The first list of a service that the caller follows. It fails where `follow` would wait. */
  async load(id: string): Promise<ServiceInfo> {
    return this.recentWrites.applyTo(id, await this.find(id, 'load'));
  }

  recordWrites(id: string, writes: readonly InstanceWrite[]): void {
    if (this.isClosed) return;
    const removedIds = writes.filter(([, instance]) => !instance).map(([ownId]) => ownId);
    this.holder.dropKept(id, removedIds);
    this.recentWrites.record(id, writes, this.subscriptions.isLive(id) ? this.holder.get(id)?.instances : undefined);
  }

  /** As `followListed`, with the app's own writes. */
  follow(id: string): Observable<ServiceInfo> {
    return this.followListed(id).pipe(map((info) => this.recentWrites.applyTo(id, info)));
  }

  /** The answer now, once there is one, and again whenever it may have changed. It completes when the app closes. */
  followListed(id: string): Observable<ServiceInfo> {
    return new Observable((subscriber) => {
      if (this.isClosed) return subscriber.complete();
      const fixed = this.settings.fixedServices.get(id);
      if (fixed) return this.untilClosed.pipe(startWith(fixed)).subscribe(subscriber);
      subscriber.add(this.subscriptions.watch(id, subscriber));
      const emit = (): void => {
        const info = this.current(id);
        if (info) subscriber.next(info);
      };
      // What an earlier lookup left in memory may be long out of date, so it is shown only if the server fails.
      if (this.subscriptions.isLive(id)) emit();
      // The subscriptions report a failure, and try again.
      else this.load(id).then(emit, () => undefined);
    });
  }

  /** The instance has failed a call. If it was only kept after a reconnection, it goes. */
  reportFailure(id: string, instance: Instance): void {
    this.holder.dropKept(id, [instanceId(instance)]);
  }

  /** Drops the services that are no longer looked up, and reads the other lists again. */
  resync(): Promise<void> {
    // Its requests start a moment later, and so also end the subscriptions that are dropped now.
    const resynced = this.subscriptions.resync();
    this.lookups.dropUnused();
    return resynced;
  }

  close(): void {
    this.isClosed = true;
    this.untilClosed.complete();
    for (const part of [this.subscriptions, this.holder, this.recentWrites, this.backups]) part.close();
  }

  private async find(id: string, mode: 'ask' | 'follow' | 'load'): Promise<ServiceInfo> {
    if (this.isClosed) throw closedError();
    const fixed = this.settings.fixedServices.get(id);
    if (fixed) return fixed;
    this.backups.start();
    await this.failover.start();
    if (mode === 'follow') this.lookups.add(id);
    const usesMemory = mode !== 'ask' && this.subscriptions.isLive(id);
    const isFollowed = this.subscriptions.ids.has(id);
    const known = usesMemory ? this.current(id) : this.failover.get(id);
    if (known && (usesMemory || !isFollowed)) return known;

    const fresh = isFollowed ? this.confirm(id) : this.query(id);
    // An early answer leaves it running with nobody waiting.
    fresh.catch(() => undefined);
    const { state } = this.transport.connection.state;
    const prefersCopy = state === 'disconnected' || (state !== 'connected' && this.settings.loadCacheAtStart);
    const early = known ?? (prefersCopy && (await this.loadCopy(id)));
    try {
      return early || (await fresh);
    } catch (error) {
      const copy = isOutage(error) && (await this.loadCopy(id));
      if (!copy) throw error;
      return asStale(copy);
    }
  }

  private current(id: string): ServiceInfo | undefined {
    const replacement = this.settings.fixedServices.get(id) ?? this.failover.get(id);
    if (replacement) return replacement;
    const info = this.holder.get(id);
    return info && this.subscriptions.getFailure(id) ? asStale(info) : info;
  }

  private onListChanged(id: string): void {
    const reason = this.subscriptions.ids.has(id) && this.holder.describeDifference(id);
    if (reason) this.context.problems.report(id, { kind: 'stale-instances', reason });
    else this.context.problems.resolve(id, 'stale-instances');
    this.tellWatchers(id);
  }

  private tellWatchers(id: string): void {
    // A copy, since a watcher may add another.
    for (const watcher of Array.from(this.subscriptions.ids.get(id) ?? [])) {
      const info = this.current(id);
      if (info) watcher.next?.(info);
    }
  }

  private async loadCopy(id: string): Promise<ServiceInfo | undefined> {
    await this.holder.loadSaved(id);
    return this.current(id);
  }

  private async confirm(id: string): Promise<ServiceInfo> {
    await this.subscriptions.confirm(id).catch((error: unknown) => this.forgetIfRejected(id, error));
    // The last watcher may have left before the subscription was sent.
    return (this.subscriptions.isLive(id) && this.current(id)) || this.query(id);
  }

  private async query(id: string): Promise<ServiceInfo> {
    const reply = this.transport.query(parseServiceId(id));
    this.latestQueries.set(id, reply);
    try {
      const instances = await reply.catch((error: unknown) => this.forgetIfRejected(id, error));
      if (this.isClosed) throw closedError();
      const isOvertaken = this.subscriptions.isLive(id) || !this.latestQueries.has(id);
      if (!isOvertaken || !this.holder.get(id)) this.holder.accept(id, instances);
      return this.current(id)!;
    } finally {
      if (this.latestQueries.get(id) === reply) this.latestQueries.delete(id);
      if (!this.subscriptions.ids.has(id)) this.holder.forgetIfEmpty(id);
    }
  }

  private forgetIfRejected(id: string, error: unknown): never {
    if (isOutage(error) || this.subscriptions.isLive(id)) throw error;
    // The caller gets the error, and the next lookup asks again.
    this.lookups.drop(id);
    if (hasCode(error, 'FORBIDDEN')) this.holder.forget(id);
    throw error;
  }
}

function asStale(info: ServiceInfo): ServiceInfo {
  return info.stale ? info : Object.freeze({ ...info, stale: true });
}
