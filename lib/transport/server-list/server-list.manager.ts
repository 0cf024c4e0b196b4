import { BehaviorSubject, firstValueFrom, type Observable, Subject } from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import { closedError, messageOf, NacosError } from '../../common/nacos.error.js';
import type { ProblemKind } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import type { ServerSource } from './server-sources.js';
import { addressOf, type Server } from './server.js';

export interface ServerListChange {
  readonly added: readonly Server[];
  readonly removed: readonly Server[];
  /** The whole list after the change. */
  readonly servers: readonly Server[];
}

/** @internal */
export interface ServerListOptions {
  /** For a source that cannot be read. Default: `server-list`. */
  readonly problemKind?: ProblemKind;
  /** Used in place of what `setHealthy` was told. Call `updateHealthy` when its answers change. */
  readonly isHealthy?: (address: string) => boolean;
}

/** The reconciler's only key. */
const LIST = 'list';
const MAX_SERVERS_SHOWN = 20;
const NONE: readonly Server[] = Object.freeze([]);

/** A list of servers that follows its source, and a view of which ones answer. */
export class ServerListManager {
  private readonly servers = new BehaviorSubject(NONE);
  private readonly healthy = new BehaviorSubject(NONE);
  private readonly changes = new Subject<ServerListChange>();
  private readonly reads: Reconciler<typeof LIST>;
  private readonly unhealthyAddresses = new Set<string>();
  private readonly closing = new AbortController();
  // Updated before the subjects emit, so that a subscriber to one list never reads an older state of the other.
  private listed = NONE;
  private listedHealthy = NONE;
  private failedStartTries = 0;

  /** The list now, then each change of its members. A new order is no change. */
  readonly servers$: Observable<readonly Server[]> = this.servers.asObservable();
  /** The servers that answer. A Nacos node counts as healthy until it fails; a replica, not until it reports. */
  readonly healthyServers$: Observable<readonly Server[]> = this.healthy.asObservable();
  readonly changes$: Observable<ServerListChange> = this.changes.asObservable();

  /** @internal */
  constructor(
    private readonly source: ServerSource,
    private readonly context: ClientContext,
    private readonly options: ServerListOptions = {},
  ) {
    this.reads = new Reconciler(context.problems, {
      apply: () => this.read(),
      outagePauses: { firstMs: 500, maxMs: 30_000 },
      problemOf: (_list, { message }) => {
        // With no list to keep, the start fails and says why.
        if (this.listed.length === 0) return undefined;
        const kind = options.problemKind ?? 'server-list';
        return { kind, level: 'warn', quietMs: 0, reason: `${message} Keeping the last one.` };
      },
      recoveryOf: () => `The server list from ${source.description} is readable again.`,
    });
  }

  getServers(): readonly Server[] {
    return this.listed;
  }

  getHealthyServers(): readonly Server[] {
    return this.listedHealthy;
  }

  /** @internal */
  async start(): Promise<void> {
    await this.refresh();
    while (this.listed.length === 0) {
      if (this.closing.signal.aborted) throw closedError();
      if (this.hasNoTryLeft) throw new NacosError('UNAVAILABLE', this.reads.failureOf(LIST)!.message);
      await firstValueFrom(this.reads.settled$, { defaultValue: LIST });
    }
  }

  /** @internal A failure is reported, and tried again. */
  async refresh(): Promise<void> {
    if (this.source.isFixed && this.listed.length > 0) return;
    await this.reads.run(LIST).catch(() => undefined);
  }

  /** @internal */
  accept(list: readonly Server[]): void {
    const before = this.getServers();
    const added = missingFrom(before, list);
    const removed = missingFrom(list, before);
    if (added.length + removed.length === 0) return;

    const servers = Object.freeze([...list]);
    for (const server of removed) this.unhealthyAddresses.delete(addressOf(server));
    if (before.length > 0)
      this.context.log.log(`The list from ${this.source.description} is now ${describeServers(servers)}.`);
    this.listed = servers;
    this.findHealthy();
    this.servers.next(servers);
    this.updateHealthy();
    this.changes.next(Object.freeze({ added, removed, servers }));
  }

  /** @internal */
  setHealthy(server: Server, isHealthy: boolean): void {
    const address = addressOf(server);
    const wasHealthy = !this.unhealthyAddresses.has(address);
    if (isHealthy === wasHealthy) return;
    if (isHealthy) this.unhealthyAddresses.delete(address);
    else if (this.getServers().some((listed) => addressOf(listed) === address)) this.unhealthyAddresses.add(address);
    this.updateHealthy();
  }

  /** @internal */
  updateHealthy(): void {
    this.findHealthy();
    if (this.listedHealthy !== this.healthy.value) this.healthy.next(this.listedHealthy);
  }

  /** @internal */
  close(): void {
    this.closing.abort();
    this.reads.close();
    for (const subject of [this.servers, this.healthy, this.changes]) subject.complete();
  }

  private get hasNoTryLeft(): boolean {
    return this.failedStartTries >= (this.source.startTries ?? 1);
  }

  private async read(): Promise<void> {
    try {
      const servers = await this.source.read(this.closing.signal);
      this.closing.signal.throwIfAborted();
      if (servers.length === 0) throw new Error('the list is empty');
      const before = this.listed;
      this.accept(servers);
      if (this.listed !== before) this.source.save?.(this.listed);
    } catch (error) {
      if (this.listed.length === 0) await this.countFailedStart();
      const message = `Cannot get the server list from ${this.source.description}: ${messageOf(error).replace(/\.$/, '')}.`;
      // An address server may be back in a moment. A wrong file stays wrong until someone edits it.
      throw new NacosError(this.source.startTries ? 'UNAVAILABLE' : 'INVALID_OPTIONS', message);
    }
  }

  private async countFailedStart(): Promise<void> {
    this.failedStartTries++;
    const saved = this.hasNoTryLeft && (await this.source.loadSaved?.());
    if (saved) this.accept(saved);
  }

  private findHealthy(): void {
    const { isHealthy = (address) => !this.unhealthyAddresses.has(address) } = this.options;
    const healthy = this.listed.filter((server) => isHealthy(addressOf(server)));
    if (healthy.length !== this.listedHealthy.length || missingFrom(this.listedHealthy, healthy).length > 0) {
      this.listedHealthy = Object.freeze(healthy);
    }
  }
}

/** A server that is now reached by another scheme or path counts as another. */
function missingFrom(list: readonly Server[], candidates: readonly Server[]): readonly Server[] {
  const identity = (server: Server): string => `${server.secure} ${addressOf(server)} ${server.contextPath}`;
  const listed = new Set(list.map(identity));
  return Object.freeze(candidates.filter((server) => !listed.has(identity(server))));
}

/** For a log line, so of bounded length. */
export function describeServers(servers: readonly Server[]): string {
  const more = servers.length - MAX_SERVERS_SHOWN;
  return servers.slice(0, MAX_SERVERS_SHOWN).map(addressOf).join(', ') + (more > 0 ? ` and ${more} more` : '');
}
