import { filter, map, merge, Observable, type Subscriber } from 'rxjs';
import type { ClientContext } from '../common/client-context.js';
import { detached } from '../common/detached.js';
import { closedError, hasCode, isOutage } from '../common/nacos.error.js';
import { type Instance, parseServiceId, serviceId } from '../transport/protocol/instance.js';
import type { CacheFolder } from '../common/storage/cache-folder.js';
import type { NamingTransport } from '../transport/transport.js';
import { FailoverBackups, FailoverReactor } from './failover/failover.reactor.js';
import type { NamingSettings, ServiceInfo } from './naming.options.js';
import { RecentWrites } from './recent-writes.js';
import type { ConfirmedWrite } from './registry/instance-writes.js';
import { ServiceInfoHolder } from './service-info.holder.js';
import { Subscriptions } from './subscriptions.js';

/** Answers "which instances?" from the best source there is: the options, an operator's file, the server, then the last copy. */
export class ServiceDirectory {
  readonly failover: FailoverReactor;
  readonly backups: FailoverBackups;
  readonly subscriptions: Subscriptions;
  private readonly holder: ServiceInfoHolder;
  private readonly recentWrites = new RecentWrites(
    async (id) => this.subscriptions.isLive(id) && this.confirm(id),
    (id) => this.subscriptions.isLive(id) && this.tellWatchers(id),
  );
  /** By service, so that an update costs the same however many other services are watched. */
  private readonly watchers = new Map<string, Set<Subscriber<ServiceInfo>>>();
  /** The latest query of each service. Once that has ended, an earlier one's reply is out of date. */
  private readonly latestQueries = new Map<string, object>();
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
    this.failover = new FailoverReactor(cache.root, settings, context);
    this.backups = new FailoverBackups(this.failover.folder, this.holder, cache, settings.backupMs);
    transport.updates$.subscribe((update) => {
      if (this.subscriptions.ids.has(serviceId(update.service))) this.holder.accept(update);
    });
    this.holder.changed$.subscribe((id) => this.recentWrites.onList(id, this.holder.get(id)!.instances));
    merge(this.holder.changed$, this.failover.changed$).subscribe((id) => this.onListChanged(id));
    this.subscriptions.changed$.subscribe((id) => this.subscriptions.ids.has(id) || this.onUnfollowed(id));
  }

  /** The fixed services, and those being followed. `info` is missing while no list has come. */
  subscribed(): { id: string; info?: ServiceInfo; failure?: string }[] {
    return [...this.settings.fixedServices.keys(), ...this.subscriptions.ids].map((id) => ({
      id,
      info: this.current(id),
      failure: this.subscriptions.getFailure(id)?.message,
    }));
  }

  /** What `lookUp` with `subscribe` would give, if that needs no wait. */
  peek(id: string): ServiceInfo | undefined {
    const { subscriptions } = this;
    const isCurrent = subscriptions.lookups.renew(id) ? subscriptions.isLive(id) : this.settings.fixedServices.has(id);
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
      if (!info?.instances.length) this.subscriptions.lookups.markEmpty(id);
    }
  }

  /** The first list of a service that the caller follows. It fails where `follow` would wait. */
  async load(id: string): Promise<ServiceInfo> {
    return this.recentWrites.applyTo(id, await this.find(id, 'load'));
  }

  recordWrite(write: ConfirmedWrite): void {
    const id = serviceId(write.service);
    this.recentWrites.record(write, this.subscriptions.isLive(id) ? this.holder.get(id)?.instances : undefined);
  }

  /** As `followListed`, with the app's own writes. */
  follow(id: string): Observable<ServiceInfo> {
    return this.followListed(id).pipe(map((info) => this.recentWrites.applyTo(id, info)));
  }

  /** The answer now, once there is one, and again whenever it may have changed. It completes when the app closes. */
  followListed(id: string): Observable<ServiceInfo> {
    return new Observable((subscriber) => {
      if (this.isClosed) return subscriber.complete();
      const watchers = this.watchers.get(id) ?? new Set();
      this.watchers.set(id, watchers.add(subscriber));
      subscriber.add(() => watchers.delete(subscriber) && watchers.size === 0 && this.watchers.delete(id));
      const fixed = this.settings.fixedServices.get(id);
      if (fixed) return subscriber.next(fixed);
      subscriber.add(this.subscriptions.watch(id));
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

  /** The server's own lists of a service, for the client's use. They show in no status, and are neither kept nor saved. */
  observe(id: string): Observable<readonly Instance[]> {
    const lists$ = this.transport.updates$.pipe(
      filter(({ service }) => serviceId(service) === id),
      map(({ instances }) => instances),
    );
    return new Observable((subscriber) => {
      subscriber.add(lists$.subscribe(subscriber));
      return this.subscriptions.observe(id);
    });
  }

  /** The instance has failed a call, or has been deregistered. If it was only kept after a reconnection, it goes. */
  reportFailure(id: string, instance: Instance): void {
    this.holder.dropKept(id, instance);
  }

  close(): void {
    this.isClosed = true;
    for (const part of [this.subscriptions, this.holder, this.recentWrites, this.failover, this.backups]) part.close();
    for (const watchers of this.watchers.values()) for (const watcher of watchers) watcher.complete();
  }

  private async find(id: string, mode: 'ask' | 'follow' | 'load'): Promise<ServiceInfo> {
    if (this.isClosed) throw closedError();
    const fixed = this.settings.fixedServices.get(id);
    if (fixed) return fixed;
    if (!this.failover.isStarted) {
      this.backups.start();
      await this.failover.start();
    }
    if (mode === 'follow') this.subscriptions.lookups.add(id);
    const usesMemory = mode !== 'ask' && this.subscriptions.isLive(id);
    const isFollowed = this.subscriptions.ids.has(id);
    const known = usesMemory ? this.current(id) : this.failover.get(id);
    if (known && (usesMemory || !isFollowed)) return known;

    const fresh = isFollowed ? this.confirm(id) : this.query(id);
    // An early answer leaves it running with nobody waiting.
    fresh.catch(() => undefined);
    const early = known ?? (this.prefersCopy() && (await this.loadCopy(id)));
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
    for (const watcher of Array.from(this.watchers.get(id) ?? [])) {
      const info = this.current(id);
      if (info) watcher.next(info);
    }
  }

  private onUnfollowed(id: string): void {
    this.context.problems.resolve(id, 'stale-instances');
    this.holder.forgetIfEmpty(id);
  }

  /** Whether to answer from a copy without waiting for the server to fail. */
  private prefersCopy(): boolean {
    const { state } = this.transport.connection.state;
    return state === 'disconnected' || (state !== 'connected' && this.settings.loadCacheAtStart);
  }

  private async loadCopy(id: string): Promise<ServiceInfo | undefined> {
    await this.holder.loadSaved(id);
    return this.current(id);
  }

  private async confirm(id: string): Promise<ServiceInfo> {
    await this.forgetIfRejected(id, this.subscriptions.confirm(id));
    // The last watcher may have left before the subscription was sent.
    return (this.subscriptions.isLive(id) && this.current(id)) || this.query(id);
  }

  private async query(id: string): Promise<ServiceInfo> {
    const service = parseServiceId(id);
    const ticket = {};
    this.latestQueries.set(id, ticket);
    try {
      const instances = await this.forgetIfRejected(id, this.transport.query(service));
      const isOvertaken = this.subscriptions.isLive(id) || !this.latestQueries.has(id);
      if (!isOvertaken || !this.holder.get(id)) this.holder.accept({ service, instances });
      const info = this.current(id);
      if (!this.subscriptions.ids.has(id)) this.holder.forgetIfEmpty(id);
      if (!info) throw closedError();
      return info;
    } finally {
      if (this.latestQueries.get(id) === ticket) this.latestQueries.delete(id);
    }
  }

  private async forgetIfRejected<T>(id: string, request: Promise<T>): Promise<T> {
    try {
      return await request;
    } catch (error) {
      if (isOutage(error) || this.subscriptions.isLive(id)) throw error;
      // The caller gets the error, and the next lookup asks again.
      this.subscriptions.lookups.drop(id);
      if (hasCode(error, 'FORBIDDEN')) this.holder.forget(id);
      throw error;
    }
  }
}

function asStale(info: ServiceInfo): ServiceInfo {
  return info.stale ? info : Object.freeze({ ...info, stale: true });
}
