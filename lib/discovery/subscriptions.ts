import { Observable, type Observer, Subject } from 'rxjs';
import { hasCode, type NacosError } from '../common/nacos.error.js';
import type { ProblemRegistry } from '../common/problems.js';
import { Reconciler } from '../common/reconciler.js';
import { type Instance, parseServiceId, serviceId } from '../transport/protocol/instance.js';
import type { NamingTransport } from '../transport/transport.js';
import type { ServiceInfo } from './naming.options.js';

type Watcher = Partial<Observer<ServiceInfo>>;

/** Which services the client follows. All who follow one service share one subscription. */
export class Subscriptions {
  private readonly reconciler: Reconciler<string>;
  /** They follow a service on the client's own behalf: they are not shown, and their failures are no problem. */
  private readonly observers = new Map<string, Set<Observer<readonly Instance[]>>>();
  /** The watched services whose subscription the server has answered, so that updates are coming. */
  private readonly live = new Set<string>();

  /** Each service that the app follows, with its watchers. A recent lookup counts as one. */
  readonly ids = new Map<string, Set<Watcher>>();
  /** Gives a service when the app starts or stops following it, and after each try to subscribe or unsubscribe. */
  readonly changed$ = new Subject<string>();

  constructor(
    private readonly transport: NamingTransport,
    problems: ProblemRegistry,
  ) {
    this.reconciler = new Reconciler(problems, {
      connection: transport.connection,
      sessionKeys: () => this.listWanted(),
      apply: (id) => this.apply(id),
      problemOf: (id, { message }) =>
        this.ids.has(id) ? { kind: 'stale-instances', reason: `Cannot follow ${id}. ${message}` } : undefined,
    });
    this.reconciler.settled$.subscribe(this.changed$);
    transport.updates$.subscribe(({ service, instances }) => {
      for (const observer of this.observers.get(serviceId(service)) ?? []) observer.next(instances);
    });
  }

  getFailure(id: string): NacosError | undefined {
    return this.ids.has(id) ? this.reconciler.failureOf(id) : undefined;
  }

  isLive(id: string): boolean {
    return this.live.has(id);
  }

  /** Follows the service until the returned function is called. Call `confirm` to start. */
  watch(id: string, watcher: Watcher = {}): () => void {
    const watchers = this.ids.get(id) ?? new Set();
    this.ids.set(id, watchers.add(watcher));
    if (watchers.size === 1) this.changed$.next(id);
    return () => {
      if (!watchers.delete(watcher) || watchers.size > 0) return;
      this.ids.delete(id);
      this.live.delete(id);
      this.release(id);
      this.changed$.next(id);
    };
  }

  /** The server's own lists of a service, for the client's use. They are neither kept nor saved. */
  observe(id: string): Observable<readonly Instance[]> {
    return new Observable((observer) => {
      const observers = this.observers.get(id) ?? new Set();
      this.observers.set(id, observers.add(observer));
      this.reconciler.schedule(id);
      return () => {
        if (observers.delete(observer) && observers.size === 0) this.observers.delete(id);
        if (!this.isWanted(id)) this.release(id);
      };
    });
  }

  /** Resolves when the server's list has been delivered. After a failure the tries go on. */
  confirm(id: string): Promise<void> {
    return this.reconciler.run(id);
  }

  /** Reads the lists again, in case a push was lost. */
  async resync(): Promise<void> {
    if (this.transport.connection.state.state !== 'connected') return;
    await Promise.allSettled(this.listWanted().map((id) => this.reconciler.run(id)));
  }

  close(): void {
    this.reconciler.close();
    for (const watchers of this.ids.values()) for (const watcher of watchers) watcher.complete?.();
  }

  private isWanted(id: string): boolean {
    return this.ids.has(id) || this.observers.has(id);
  }

  private listWanted(): string[] {
    return [...new Set([...this.ids.keys(), ...this.observers.keys()])];
  }

  /** At once, even after a rejection, since this run ends the retries and their problem. */
  private release(id: string): void {
    this.reconciler.run(id).catch(() => undefined);
  }

  private async apply(id: string): Promise<number | void> {
    const service = parseServiceId(id);
    try {
      if (!this.isWanted(id)) return await this.transport.unsubscribe(service);
      const watchers = this.ids.get(id);
      const pollAfterMs = await this.transport.subscribe(service);
      if (watchers?.size) this.live.add(id);
      return pollAfterMs;
    } catch (error) {
      // A subscription that outlives us costs only pushes that we ignore, and an observer can do without.
      if (this.ids.has(id) || !hasCode(error, 'FORBIDDEN', 'INVALID_ARGUMENT', 'NOT_SUPPORTED')) throw error;
    }
  }
}
