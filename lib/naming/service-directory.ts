import { filter, merge, Observable } from 'rxjs';
import type { ClientContext } from '../common/client-context.js';
import { closedError, hasCode, isOutage } from '../common/nacos.error.js';
import { Trouble } from '../common/trouble.js';
import { parseServiceId } from '../protocol/instance.js';
import type { CacheFolder } from '../storage/cache-folder.js';
import type { NamingTransport } from '../transport/transport.js';
import { FailoverBackups } from './failover/failover-backups.js';
import { FailoverReactor } from './failover/failover.reactor.js';
import type { NamingSettings, ServiceInfo } from './naming.options.js';
import { ServiceInfoHolder } from './service-info.holder.js';
import { Subscriptions } from './subscriptions.js';

/** Answers "which instances?" from the best source there is: an operator's file, the server, then the last copy. */
export class ServiceDirectory {
  readonly failover: FailoverReactor;
  readonly backups: FailoverBackups;
  /** The id of each service whose answer may have changed. */
  readonly changed$: Observable<string>;
  private readonly holder: ServiceInfoHolder;
  private readonly subscriptions: Subscriptions;
  private readonly trouble: Trouble;
  /** The latest query of each service. Once that has ended, an earlier one's reply is out of date. */
  private readonly latestQueries = new Map<string, object>();
  private closed = false;

  constructor(
    private readonly transport: NamingTransport,
    private readonly settings: NamingSettings,
    cache: CacheFolder,
    context: ClientContext,
  ) {
    const { log } = context;
    // Before the subscriptions, so that it learns of a new session before their replies come.
    this.holder = new ServiceInfoHolder(transport.connection, settings, cache, log);
    this.subscriptions = new Subscriptions(transport, log);
    this.failover = new FailoverReactor(cache.root, settings, context);
    this.backups = new FailoverBackups(this.failover.folder, this.holder, cache, settings.backupMs);
    this.trouble = new Trouble(log, 'Subscribing to a service failed');
    this.changed$ = merge(this.holder.changed$, this.failover.changed$);
    transport.updates$.subscribe((update) => this.holder.accept(update));
  }

  /** The services being followed. `info` is missing while no list has come. */
  subscribed(): { id: string; info?: ServiceInfo; failure?: string }[] {
    return this.subscriptions
      .ids()
      .map((id) => ({ id, info: this.current(id), failure: this.subscriptions.failureOf(id) }));
  }

  get subscribedCount(): number {
    return this.subscriptions.count;
  }

  get subscribedChanged$(): Observable<void> {
    return this.subscriptions.changed$;
  }

  async lookUp(id: string, subscribe: boolean): Promise<ServiceInfo> {
    if (this.closed) throw closedError();
    if (!this.failover.isStarted) await this.startFailover();
    if (subscribe) this.subscriptions.lease(id);
    const isLive = this.subscriptions.isLive(id);
    const known = isLive ? this.current(id) : this.failover.get(id);
    if (known && (isLive || !this.subscriptions.has(id))) return known;

    const fresh = this.subscriptions.has(id) ? this.confirm(id) : this.query(id);
    // An early answer leaves it running with nobody waiting.
    fresh.catch(() => undefined);
    const early = known ?? (this.prefersCopy() && (await this.copyOf(id)));
    try {
      return early || (await fresh);
    } catch (error) {
      const copy = isOutage(error) && (await this.copyOf(id));
      if (!copy) throw error;
      return Object.freeze({ ...copy, stale: true });
    }
  }

  /** The answer now, once there is one, and again whenever it may have changed. It completes when the app closes. */
  follow(id: string): Observable<ServiceInfo> {
    return new Observable((subscriber) => {
      if (this.closed) return subscriber.complete();
      subscriber.add(this.subscriptions.hold(id));
      subscriber.add(() => this.subscriptions.has(id) || this.holder.forgetIfEmpty(id));
      const emit = (): void => {
        const info = this.current(id);
        if (info) subscriber.next(info);
      };
      const own$ = this.changed$.pipe(filter((changedId) => changedId === id));
      subscriber.add(own$.subscribe({ next: emit, complete: () => subscriber.complete() }));
      // What an earlier lookup left in memory may be long out of date, so it is shown only if the server fails.
      if (this.subscriptions.isLive(id)) emit();
      else this.lookUp(id, false).then(emit, (error: unknown) => this.trouble.report(error));
    });
  }

  resync(): Promise<void> {
    return this.subscriptions.resync();
  }

  close(): void {
    this.closed = true;
    this.subscriptions.close();
    this.holder.close();
    this.failover.close();
    this.backups.close();
  }

  private startFailover(): Promise<void> {
    this.backups.start();
    return this.failover.start();
  }

  private current(id: string): ServiceInfo | undefined {
    return this.failover.get(id) ?? this.holder.get(id);
  }

  /** Whether to answer from a copy without waiting for the server to fail. */
  private prefersCopy(): boolean {
    const { state } = this.transport.connection.state;
    return state === 'disconnected' || (state !== 'connected' && this.settings.loadCacheAtStart);
  }

  private async copyOf(id: string): Promise<ServiceInfo | undefined> {
    await this.holder.loadSaved(id);
    return this.current(id);
  }

  private async confirm(id: string): Promise<ServiceInfo> {
    await this.unlessRefused(id, this.subscriptions.confirm(id));
    // The last watcher may have left before the subscription was sent.
    return (this.subscriptions.isLive(id) && this.current(id)) || this.query(id);
  }

  private async query(id: string): Promise<ServiceInfo> {
    const service = parseServiceId(id);
    const ticket = {};
    this.latestQueries.set(id, ticket);
    try {
      const instances = await this.unlessRefused(id, this.transport.query(service));
      const isOvertaken = this.subscriptions.isLive(id) || !this.latestQueries.has(id);
      if (!isOvertaken || !this.holder.get(id)) this.holder.accept({ service, instances });
      const info = this.current(id);
      if (!this.subscriptions.has(id)) this.holder.forgetIfEmpty(id);
      if (!info) throw closedError();
      return info;
    } finally {
      if (this.latestQueries.get(id) === ticket) this.latestQueries.delete(id);
    }
  }

  private async unlessRefused<T>(id: string, request: Promise<T>): Promise<T> {
    try {
      return await request;
    } catch (error) {
      if (hasCode(error, 'FORBIDDEN') && !this.subscriptions.isLive(id)) this.holder.forget(id);
      throw error;
    }
  }
}
