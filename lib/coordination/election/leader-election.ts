import type { Observable } from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import { closedError } from '../../common/nacos.error.js';
import type { ConfigTransport } from '../../transport/transport.js';
import type { Election, ElectionOptions, LeaseContext, LeaseStatus, LockOptions } from './election.types.js';
import type { Elections } from './elections.js';

/** @internal */
export interface ElectionSetup {
  readonly transport: ConfigTransport;
  readonly context: ClientContext;
  readonly namespace: string;
  /** `false` when Nacos is switched off. */
  readonly enabled: boolean;
  /** Fires when the app begins to close, long before the client does. */
  readonly appClosing$: Observable<void>;
}

/** Leader elections and locks, on leases that are kept in Nacos. A name is shared by all apps of the namespace. */
export class LeaderElection {
  private readonly setup: ElectionSetup;
  private loading?: Promise<Elections>;
  private loaded?: Elections;

  /** @internal */
  constructor(setup: ElectionSetup) {
    this.setup = setup;
    setup.context.lifetime.own({ close: () => this.loaded?.close() });
  }

  /**
   * Stands for election until `leave()`, or until the app closes. It resolves once it is known whether this process leads,
   * and as a follower if Nacos cannot be reached. It rejects if the server refuses, or cannot keep a lease.
   */
  async join(name: string, options: ElectionOptions = {}): Promise<Election> {
    return (await this.load()).join(name, options);
  }

  /**
   * Waits for the lock, runs `work`, releases the lock, and gives the work's result. If the lease ended before the work
   * did, it rejects with `LEASE_LOST`. The lock is not reentrant.
   */
  async withLock<T>(
    name: string,
    work: (context: LeaseContext) => T | PromiseLike<T>,
    options: LockOptions = {},
  ): Promise<T> {
    return (await this.load()).withLock(name, work, options);
  }

  /** @internal */
  statuses(): LeaseStatus[] {
    return this.loaded?.leases.wanted().map((lease) => lease.status) ?? [];
  }

  /** @internal Most apps use none of this, so the rest loads on first use. */
  load(): Promise<Elections> {
    return (this.loading ??= import('./elections.js').then(({ Elections }) => {
      if (this.setup.context.lifetime.signal.aborted) throw closedError();
      return (this.loaded = new Elections(this.setup));
    }));
  }
}
