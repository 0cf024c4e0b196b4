import { type Observable, Subject } from 'rxjs';
import { hasCode, type NacosError } from '../common/nacos.error.js';
import type { ProblemRegistry, ProblemReport } from '../common/problems.js';
import { Reconciler } from '../common/reconciler.js';
import { parseServiceId } from '../transport/protocol/instance.js';
import type { NamingTransport } from '../transport/transport.js';

/** Who wants the lists of one service. */
interface Subscribers {
  watchers: number;
  /** Like watchers, but on the client's own behalf: they are not shown, and their failures are no problem. */
  observers: number;
  /** The server has answered a subscription for a watcher or a lookup, so updates are coming. */
  isLive: boolean;
}

/** Which services the app follows. Any number of watchers of one service share one subscription. */
export class Subscriptions {
  private readonly subscribersById = new Map<string, Subscribers>();
  private readonly reconciler: Reconciler<string>;
  private readonly changed = new Subject<string>();
  private readonly followed = new Set<string>();

  /** The services that a watcher or a lookup follows. */
  readonly ids: ReadonlySet<string> = this.followed;
  /** Call `confirm` after taking one, to start following. */
  readonly lookups: RecentLookups;
  /** Gives a service when the app starts or stops following it, and after each try to subscribe or unsubscribe. */
  readonly changed$: Observable<string> = this.changed.asObservable();

  constructor(
    private readonly transport: NamingTransport,
    problems: ProblemRegistry,
  ) {
    this.lookups = new RecentLookups(transport.isPolled ?? false, (id) => this.update(id, this.getOrCreate(id)));
    this.reconciler = new Reconciler(problems, {
      connection: transport.connection,
      sessionKeys: () => this.subscribersById.keys(),
      apply: (id) => this.apply(id),
      problemOf: (id, error) => this.describeProblem(id, error),
    });
    this.reconciler.settled$.subscribe((id) => this.changed.next(id));
  }

  getFailure(id: string): NacosError | undefined {
    return this.followed.has(id) ? this.reconciler.failureOf(id) : undefined;
  }

  isLive(id: string): boolean {
    return this.subscribersById.get(id)?.isLive ?? false;
  }

  /** Follows the service until the returned function is called. Call `confirm` to start. */
  watch(id: string): () => void {
    return this.addSubscriber(id, 'watchers');
  }

  /** Keeps the server's lists coming, at once and until the returned function is called. */
  observe(id: string): () => void {
    const release = this.addSubscriber(id, 'observers');
    this.reconciler.schedule(id);
    return release;
  }

  /** Resolves when the server's list has been delivered. After a failure the tries go on. */
  confirm(id: string): Promise<void> {
    return this.reconciler.run(id);
  }

  /** Drops the services that are no longer looked up, and reads the other lists again in case a push was lost. */
  async resync(): Promise<void> {
    const ids = [...this.subscribersById.keys()];
    this.lookups.dropUnused();
    if (this.transport.connection.state.state !== 'connected') return;
    await Promise.allSettled(ids.map((id) => this.reconciler.run(id)));
  }

  close(): void {
    this.reconciler.close();
    this.changed.complete();
  }

  private getOrCreate(id: string): Subscribers {
    let subscribers = this.subscribersById.get(id);
    if (!subscribers) this.subscribersById.set(id, (subscribers = { watchers: 0, observers: 0, isLive: false }));
    return subscribers;
  }

  private addSubscriber(id: string, role: 'watchers' | 'observers'): () => void {
    const subscribers = this.getOrCreate(id);
    subscribers[role]++;
    this.update(id, subscribers);
    return () => {
      subscribers[role]--;
      this.update(id, subscribers);
    };
  }

  private update(id: string, subscribers: Subscribers): void {
    const isFollowed = subscribers.watchers > 0 || this.lookups.has(id);
    const wasFollowed = this.followed.has(id);
    if (isFollowed) this.followed.add(id);
    else this.followed.delete(id);
    subscribers.isLive &&= isFollowed;
    const isUnwanted = !isFollowed && subscribers.observers === 0;
    if (isUnwanted) this.subscribersById.delete(id);
    // At once, even after a rejection, since this run ends the retries and their problem.
    if (isUnwanted || (wasFollowed && !isFollowed)) this.reconciler.run(id).catch(() => undefined);
    if (isFollowed !== wasFollowed) this.changed.next(id);
  }

  private async apply(id: string): Promise<number | void> {
    const service = parseServiceId(id);
    const subscribers = this.subscribersById.get(id);
    try {
      if (!subscribers) return await this.transport.unsubscribe(service);
      const wasFollowed = this.followed.has(id);
      const pollAfterMs = await this.transport.subscribe(service);
      subscribers.isLive = wasFollowed && this.followed.has(id);
      return pollAfterMs;
    } catch (error) {
      // A subscription that outlives us costs only pushes that we ignore, and an observer can do without.
      if (this.followed.has(id) || !hasCode(error, 'FORBIDDEN', 'INVALID_ARGUMENT', 'NOT_SUPPORTED')) throw error;
    }
  }

  private describeProblem(id: string, { message }: NacosError): ProblemReport | undefined {
    return this.followed.has(id) ? { kind: 'stale-instances', reason: `Cannot follow ${id}. ${message}` } : undefined;
  }
}

/** Two, so that a service is kept for at least one whole polling period. */
const KEPT_RESYNCS = 2;
const MAX_PUSHED = 10_000;
/** Each costs Nacos a request every few seconds. */
const MAX_POLLED = 300;
/** Names can come from outside, and those of no service must not use up the room. */
const MAX_EMPTY = 100;

/** The services that the app follows only because it has looked them up lately. */
class RecentLookups {
  private readonly services = new Map<string, { resyncsLeft: number }>();
  /** Those whose first lookup gave no instance, oldest first. */
  private readonly empty = new Set<string>();
  private readonly limit: number;

  constructor(
    isPolled: boolean,
    private readonly onChange: (id: string) => void,
  ) {
    this.limit = isPolled ? MAX_POLLED : MAX_PUSHED;
  }

  has(id: string): boolean {
    return this.services.has(id);
  }

  /** Gives `false` if the service is not among them. */
  renew(id: string): boolean {
    const entry = this.services.get(id);
    if (entry) entry.resyncsLeft = KEPT_RESYNCS;
    return entry !== undefined;
  }

  /** At the limit it does nothing. Dropping an older service would make each lookup cost three requests instead of one. */
  add(id: string): void {
    if (this.renew(id) || this.services.size >= this.limit) return;
    this.services.set(id, { resyncsLeft: KEPT_RESYNCS });
    this.onChange(id);
  }

  markEmpty(id: string): void {
    if (this.services.has(id)) this.empty.add(id);
    if (this.empty.size > MAX_EMPTY) this.drop(this.empty.values().next().value!);
  }

  drop(id: string): void {
    this.empty.delete(id);
    if (this.services.delete(id)) this.onChange(id);
  }

  /** Call it once each polling period. */
  dropUnused(): void {
    for (const [id, entry] of this.services) if (--entry.resyncsLeft === 0) this.drop(id);
  }
}
