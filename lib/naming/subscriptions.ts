import type { Observable } from 'rxjs';
import type { Log } from '../common/log.js';
import { Trouble } from '../common/trouble.js';
import { parseServiceId } from '../protocol/instance.js';
import type { NamingTransport } from '../transport/transport.js';
import { Reconciler } from './reconciler.js';

interface Interest {
  holders: number;
  /** How many more resyncs it lasts with no holder. */
  lease: number;
  /** The server has answered a subscription, so updates are coming. */
  live: boolean;
}

/** Two, so that a lease lasts at least one whole polling period. */
const LEASE_RESYNCS = 2;

/** Which services the app follows. Any number of watchers of one service share one subscription. */
export class Subscriptions {
  private readonly interests = new Map<string, Interest>();
  private readonly reconciler: Reconciler;

  constructor(
    private readonly transport: NamingTransport,
    log: Log,
  ) {
    this.reconciler = new Reconciler((id) => this.apply(id), new Trouble(log, 'Subscribing to a service failed'));
    transport.connection.opened$.subscribe(() => {
      for (const id of this.interests.keys()) void this.reconciler.syncInBackground(id);
    });
  }

  get count(): number {
    return this.interests.size;
  }

  /** Fires after each try to subscribe or unsubscribe. */
  get changed$(): Observable<void> {
    return this.reconciler.settled$;
  }

  failureOf(id: string): string | undefined {
    return this.reconciler.failureOf(id);
  }

  ids(): string[] {
    return [...this.interests.keys()];
  }

  has(id: string): boolean {
    return this.interests.has(id);
  }

  isLive(id: string): boolean {
    return this.interests.get(id)?.live ?? false;
  }

  /** Follows the service until the returned function is called. Call `confirm` to start. */
  hold(id: string): () => void {
    const interest = this.interestIn(id);
    interest.holders++;
    return () => {
      interest.holders--;
      if (this.dropIfUnwanted(id, interest)) void this.reconciler.syncInBackground(id);
    };
  }

  /** Follows the service until it has gone unused for a polling period. Call `confirm` to start. */
  lease(id: string): void {
    this.interestIn(id).lease = LEASE_RESYNCS;
  }

  /** Resolves when the server's list has been delivered. After a failure the tries go on. */
  confirm(id: string): Promise<void> {
    return this.reconciler.sync(id);
  }

  /** Ends unused leases, and reads the other lists again in case a push was lost. */
  async resync(): Promise<void> {
    for (const [id, interest] of new Map(this.interests)) {
      interest.lease = Math.max(0, interest.lease - 1);
      const dropped = this.dropIfUnwanted(id, interest);
      if (dropped || this.transport.connection.state.state === 'connected') await this.reconciler.syncInBackground(id);
    }
  }

  close(): void {
    this.reconciler.close();
  }

  private interestIn(id: string): Interest {
    const interest = this.interests.get(id) ?? { holders: 0, lease: 0, live: false };
    this.interests.set(id, interest);
    return interest;
  }

  private dropIfUnwanted(id: string, interest: Interest): boolean {
    return interest.holders + interest.lease === 0 && this.interests.get(id) === interest && this.interests.delete(id);
  }

  private async apply(id: string): Promise<void> {
    const interest = this.interests.get(id);
    if (!interest) return this.transport.unsubscribe(parseServiceId(id));
    await this.transport.subscribe(parseServiceId(id));
    interest.live = true;
  }
}
