import { BehaviorSubject, type Observable, Subject } from 'rxjs';
import type { Log } from '../common/log.js';
import { closedError, messageOf, NacosError } from '../common/nacos.error.js';
import { pause } from '../common/waiting.js';
import type { SavedServerList } from './saved-server-list.js';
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
  readonly saved?: SavedServerList;
  /** Replaces the verdicts given to `setHealthy`. Call `updateHealthy` when its answers change. */
  readonly isHealthy?: (address: string) => boolean;
}

const START_PAUSE_STEP_MS = 100;
const MAX_SERVERS_SHOWN = 20;
const NONE: readonly Server[] = Object.freeze([]);

/** A list of servers that follows its source, and a view of which ones answer. */
export class ServerListManager {
  private readonly servers = new BehaviorSubject(NONE);
  private readonly healthy = new BehaviorSubject(NONE);
  private readonly changes = new Subject<ServerListChange>();
  private readonly refreshed = new Subject<void>();
  private readonly silent = new Set<string>();
  private readonly closing = new AbortController();
  // Ahead of the subjects, so that a subscriber to one list never reads an older state of the other.
  private listed = NONE;
  private answering = NONE;
  private lastProblem?: string;

  /** The list now, then each change of its members. A new order is no change. */
  readonly servers$: Observable<readonly Server[]> = this.servers.asObservable();
  /** The servers that answer. A Nacos node counts as healthy until it fails; a replica, not until it reports. */
  readonly healthyServers$: Observable<readonly Server[]> = this.healthy.asObservable();
  readonly changes$: Observable<ServerListChange> = this.changes.asObservable();

  /** @internal */
  constructor(
    private readonly source: ServerSource,
    private readonly log: Log,
    private readonly options: ServerListOptions = {},
  ) {}

  getServers(): readonly Server[] {
    return this.listed;
  }

  getHealthyServers(): readonly Server[] {
    return this.answering;
  }

  /** @internal Why the last refresh was of no use, if it was not. */
  get problem(): string | undefined {
    return this.lastProblem;
  }

  /** @internal Fires when `problem` may have changed. */
  get refreshed$(): Observable<void> {
    return this.refreshed;
  }

  /** @internal */
  async start(): Promise<void> {
    for (let tries = 1; ; tries++) {
      try {
        return this.accept(await this.read());
      } catch (error) {
        if (this.closing.signal.aborted) throw closedError();
        if (tries >= (this.source.startTries ?? 1)) return this.startFromSaved(problemOf(error));
      }
      await pause(tries * START_PAUSE_STEP_MS, this.closing.signal);
    }
  }

  /** @internal */
  async refresh(): Promise<void> {
    try {
      const servers = await this.read();
      if (this.lastProblem) this.log.log(`The server list from ${this.source.description} is readable again.`);
      this.lastProblem = undefined;
      this.accept(servers);
    } catch (error) {
      if (!this.closing.signal.aborted) this.keepLastList(problemOf(error));
    }
    this.refreshed.next();
  }

  /** @internal */
  accept(list: readonly Server[]): void {
    const before = this.getServers();
    const added = missingFrom(before, list);
    const removed = missingFrom(list, before);
    if (added.length + removed.length === 0) return;

    const servers = Object.freeze([...list]);
    for (const server of removed) this.silent.delete(addressOf(server));
    if (!this.lastProblem) this.options.saved?.save(servers);
    if (before.length > 0) this.log.log(`The list from ${this.source.description} is now ${describeServers(servers)}.`);
    this.listed = servers;
    this.findHealthy();
    this.servers.next(servers);
    this.updateHealthy();
    this.changes.next(Object.freeze({ added, removed, servers }));
  }

  /** @internal */
  setHealthy(server: Server, answers: boolean): void {
    const address = addressOf(server);
    if (this.silent.has(address) !== answers) return;
    if (answers) this.silent.delete(address);
    else if (this.getServers().some((listed) => addressOf(listed) === address)) this.silent.add(address);
    this.updateHealthy();
  }

  /** @internal */
  updateHealthy(): void {
    this.findHealthy();
    if (this.answering !== this.healthy.value) this.healthy.next(this.answering);
  }

  /** @internal */
  close(): void {
    this.closing.abort();
    for (const subject of [this.servers, this.healthy, this.changes]) subject.complete();
  }

  private async read(): Promise<readonly Server[]> {
    const servers = await this.source.read(this.closing.signal);
    this.closing.signal.throwIfAborted();
    if (servers.length === 0) throw new Error('the list is empty');
    return servers;
  }

  private async startFromSaved(problem: string): Promise<void> {
    const servers = await this.options.saved?.load();
    if (!servers) {
      throw new NacosError('UNAVAILABLE', `Cannot get the server list from ${this.source.description}: ${problem}.`);
    }
    this.keepLastList(problem);
    this.accept(servers);
  }

  private keepLastList(problem: string): void {
    if (problem !== this.lastProblem) {
      this.log.warn(`Cannot get the server list from ${this.source.description}: ${problem}. Keeping the last one.`);
    }
    this.lastProblem = problem;
  }

  private findHealthy(): void {
    const { isHealthy = (address) => !this.silent.has(address) } = this.options;
    const healthy = this.listed.filter((server) => isHealthy(addressOf(server)));
    if (healthy.length !== this.answering.length || missingFrom(this.answering, healthy).length > 0) {
      this.answering = Object.freeze(healthy);
    }
  }
}

/** A server that is now reached by another scheme or path counts as another. */
function missingFrom(list: readonly Server[], candidates: readonly Server[]): readonly Server[] {
  const identity = (server: Server): string => `${server.secure} ${addressOf(server)} ${server.contextPath}`;
  const listed = new Set(list.map(identity));
  return Object.freeze(candidates.filter((server) => !listed.has(identity(server))));
}

function problemOf(error: unknown): string {
  return messageOf(error).replace(/\.$/, '');
}

/** For a log line, so of bounded length. */
export function describeServers(servers: readonly Server[]): string {
  const more = servers.length - MAX_SERVERS_SHOWN;
  return servers.slice(0, MAX_SERVERS_SHOWN).map(addressOf).join(', ') + (more > 0 ? ` and ${more} more` : '');
}
