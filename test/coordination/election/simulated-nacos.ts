import { BehaviorSubject, Subject } from 'rxjs';
import type { ConnectionState } from '../../../lib/common/connection.js';
import { NacosError } from '../../../lib/common/nacos.error.js';
import { ABSENT_MD5, type DocumentKey, md5Of, type StoredDocument } from '../../../lib/transport/protocol/document.js';
import { casConflict } from '../../../lib/transport/transport.error.js';
import type { DocumentWrite, ListenEntry } from '../../../lib/transport/transport.js';
import type { Machine, SimulatedClock } from './simulated-clock.js';

const REQUEST_TIMEOUT_MS = 3000;

/** One lease document, with Nacos's weak points: reads lag, and the reply to a write can be wrong either way. */
export class SimulatedNacos {
  readonly listeners = new Map<SimulatedLink, ListenEntry>();
  cached?: StoredDocument;
  cacheStuckUntil = 0;
  /** As a cluster with embedded storage does, until the next write. */
  cachesRejectedWrites = false;
  stored?: StoredDocument;
  private nextCached?: StoredDocument;
  private createdAt = 0;

  constructor(
    readonly clock: SimulatedClock,
    readonly random: () => number,
  ) {}

  publish({ dataId }: DocumentKey, { content, casMd5 }: DocumentWrite) {
    if (dataId === 'cas-check') throw casConflict();
    if (this.stored && casMd5 !== this.stored.md5) {
      const hasLostCreation = /^0+$/.test(casMd5!) && this.clock.now - this.createdAt < 50;
      if (this.cachesRejectedWrites) this.updateCache({ content, md5: md5Of(content) });
      if (hasLostCreation) return;
      throw casConflict();
    }
    if (!this.stored) this.createdAt = this.clock.now;
    this.stored = { content, md5: md5Of(content) };
    this.updateCache(this.stored);
    // A cluster reports a write that timed out between its nodes as a conflict.
    if (this.random() < 0.02) throw casConflict();
  }

  pushIfOutdated(link: SimulatedLink) {
    const { key, md5 } = this.listeners.get(link)!;
    if (md5 === (this.cached?.md5 ?? ABSENT_MD5)) return;
    this.listeners.delete(link);
    link.deliver(() => link.changed$.next(key));
  }

  private updateCache(document: StoredDocument) {
    this.nextCached = document;
    this.clock.after(Math.max(0, this.cacheStuckUntil - this.clock.now) + this.random() * 150, () => {
      this.cached = this.nextCached;
      for (const link of this.listeners.keys()) this.pushIfOutdated(link);
    });
  }
}

/** One client's transport. */
export class SimulatedLink {
  /** Until when requests are lost, replies are lost, and requests arrive long after the client has given them up. */
  readonly until = { requestsLost: 0, repliesLost: 0, requestsLate: 0 };
  readonly changed$ = new Subject<DocumentKey>();
  readonly connection = {
    state: { state: 'connected' } as ConnectionState,
    state$: new BehaviorSubject({ state: 'connected' } as ConnectionState),
    opened$: new Subject<void>(),
  };

  constructor(
    private readonly nacos: SimulatedNacos,
    private readonly machine: Machine,
  ) {}

  read = () => this.request(() => this.nacos.cached);
  describe = () => this.request(() => this.nacos.stored && { row: this.nacos.stored });
  publish = (key: DocumentKey, write: DocumentWrite) => this.request(() => this.nacos.publish(key, write));
  unlisten = () => this.request(() => void this.nacos.listeners.delete(this));
  listen = ([entry]: ListenEntry[]) =>
    this.request(() => {
      this.nacos.listeners.set(this, entry!);
      this.nacos.pushIfOutdated(this);
    });

  loseSession(forMs: number) {
    const { clock } = this.nacos;
    const enter = (state: ConnectionState['state'], reason?: string) =>
      this.connection.state$.next((this.connection.state = { state, reason, since: new Date(0) }));
    const reopen = () => {
      enter('connected');
      this.connection.opened$.next();
    };
    this.nacos.listeners.delete(this);
    this.until.requestsLost = this.until.repliesLost = clock.now + forMs;
    clock.after(0, () => enter('connecting', 'The server restarts.'), this.machine);
    clock.after(forMs, reopen, this.machine);
  }

  /** Gives whether it will arrive. */
  deliver(action: () => void) {
    const { clock, random } = this.nacos;
    return clock.now >= this.until.repliesLost && Boolean(clock.after(1 + random() * 30, action, this.machine));
  }

  private request<T>(serve: () => T) {
    const { clock, random } = this.nacos;
    return new Promise<T>((resolve, reject) => {
      const timeOut = () =>
        clock.after(REQUEST_TIMEOUT_MS, () => reject(new NacosError('UNAVAILABLE', 'No answer.')), this.machine);
      if (clock.now < this.until.requestsLost) return void timeOut();
      const isLate = clock.now < this.until.requestsLate;
      if (isLate) timeOut();
      clock.after(1 + random() * (isLate ? 30_000 : 30), () => {
        let reply;
        try {
          const result = serve();
          reply = () => resolve(result);
        } catch (error) {
          reply = () => reject(error);
        }
        if (!this.deliver(reply)) timeOut();
      });
    });
  }
}
