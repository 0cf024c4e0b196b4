import { isDeepStrictEqual } from 'node:util';
import { type Observable, Subject } from 'rxjs';
import type { Connection } from '../common/connection.js';
import type { Log } from '../common/log.js';
import { type Instance, parseServiceId, serviceId, toInstance } from '../protocol/instance.js';
import type { CacheFolder, RecordPath } from '../storage/cache-folder.js';
import type { ServiceUpdate } from '../transport/transport.js';
import { normalize, takesCalls } from './instance-rules.js';
import type { NamingSettings, ServiceInfo } from './naming.options.js';

interface Entry {
  readonly instances: readonly Instance[];
  readonly source: 'server' | 'cache';
  readonly updatedAt: Date;
  /** The session on which the server last gave this list. */
  session: number;
  /** Set while the server says that there are none, and we do not believe it yet. */
  doubt?: { readonly release?: NodeJS.Timeout };
}

const NO_SESSION = -1;

/** The last list of each service, in memory and on disk, and the rules on when an empty one replaces it. */
export class ServiceInfoHolder {
  private readonly entries = new Map<string, Entry>();
  private readonly changed = new Subject<string>();
  private session = 0;
  private wasEverDown = false;
  private graceEndsAt = 0;
  private closed = false;

  /** The id of each service that we heard of. Its `instances` are the same array unless they changed. */
  readonly changed$: Observable<string> = this.changed.asObservable();

  constructor(
    private readonly connection: Connection,
    private readonly settings: NamingSettings,
    private readonly cache: CacheFolder,
    private readonly log: Log,
  ) {
    connection.state$.subscribe(({ state }) => (this.wasEverDown ||= state === 'disconnected'));
    connection.opened$.subscribe(() => {
      if (++this.session > 1 || this.wasEverDown) this.graceEndsAt = performance.now() + settings.reconnectGraceMs;
    });
  }

  get(id: string): ServiceInfo | undefined {
    const entry = this.entries.get(id);
    if (!entry) return undefined;
    const { instances, source, updatedAt } = entry;
    const stale = this.connection.state.state !== 'connected' || entry.session !== this.session || !!entry.doubt;
    // Every lookup comes through here, and V8 takes microseconds to add keys to a spread.
    const { group, name } = parseServiceId(id);
    return Object.freeze({ group, name, instances, source, stale, updatedAt });
  }

  ids(): string[] {
    return [...this.entries.keys()];
  }

  accept({ service, instances: given }: ServiceUpdate): void {
    const id = serviceId(service);
    const instances = normalize(given);
    const previous = this.entries.get(id);
    if (this.closed || (previous && this.doubts(id, previous, instances))) return;
    this.store(id, instances);
  }

  /** Brings in the copy on disk, unless the server's list is here by then. */
  async loadSaved(id: string): Promise<void> {
    if (this.entries.has(id)) return;
    const saved = await this.cache.load<Instance[]>(this.pathOf(id));
    if (!saved || this.entries.has(id)) return;
    const instances = Object.freeze(saved.value.map(toInstance));
    this.entries.set(id, { instances, source: 'cache', updatedAt: saved.savedAt, session: NO_SESSION });
    this.log.warn(`Using the instances of ${id} as saved at ${saved.savedAt.toISOString()}, until Nacos answers.`);
    this.changed.next(id);
  }

  /** Drops all copies, for a service that we may no longer read. */
  forget(id: string): void {
    clearTimeout(this.entries.get(id)?.doubt?.release);
    this.entries.delete(id);
    this.cache.remove(this.pathOf(id));
  }

  /** Lookups by names from outside would otherwise grow the map without end. */
  forgetIfEmpty(id: string): void {
    if (this.entries.get(id)?.instances.length === 0) this.entries.delete(id);
  }

  close(): void {
    this.closed = true;
    for (const { doubt } of this.entries.values()) clearTimeout(doubt?.release);
    this.changed.complete();
  }

  private doubts(id: string, previous: Entry, instances: readonly Instance[]): boolean {
    const { pushEmptyProtection } = this.settings;
    if (pushEmptyProtection && !instances.some(takesCalls) && previous.instances.some(takesCalls)) {
      this.doubt(id, previous, 'because pushEmptyProtection is on');
      return true;
    }
    // A list that this session has already shown us is settled, and so is its emptying.
    const graceLeftMs = this.graceEndsAt - performance.now();
    const isSettled = previous.session === this.session || graceLeftMs <= 0;
    if (isSettled || instances.length > 0 || previous.instances.length === 0) return false;
    const why = `for up to ${Math.ceil(graceLeftMs / 1000)} s, while they may be registering again`;
    this.doubt(id, previous, why, graceLeftMs);
    return true;
  }

  private doubt(id: string, entry: Entry, why: string, forMs?: number): void {
    if (!entry.doubt) this.log.warn(`Nacos lists no usable instance of ${id}. Keeping the previous ones ${why}.`);
    clearTimeout(entry.doubt?.release);
    const { session } = this;
    // If the connection was lost meanwhile, the empty list is old news, and the next session decides.
    const believe = (): void => {
      if (session === this.session && this.connection.state.state === 'connected') this.store(id, Object.freeze([]));
    };
    entry.doubt = { release: forMs === undefined ? undefined : setTimeout(believe, forMs) };
    this.changed.next(id);
  }

  private store(id: string, instances: readonly Instance[]): void {
    const previous = this.entries.get(id);
    clearTimeout(previous?.doubt?.release);
    const { session } = this;
    if (previous?.source === 'server' && isDeepStrictEqual(previous.instances, instances)) {
      this.entries.set(id, { ...previous, session, doubt: undefined });
    } else {
      this.entries.set(id, { instances, source: 'server', updatedAt: new Date(), session });
      if (instances.length > 0 || previous) this.cache.save(this.pathOf(id), instances);
      else this.cache.remove(this.pathOf(id));
    }
    this.changed.next(id);
  }

  private pathOf(id: string): RecordPath {
    return ['services', this.settings.namespace, id];
  }
}
