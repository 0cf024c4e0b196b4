import { refId, type ServiceRef } from './registry.js';
import type { ClientInfo } from './watchers.js';

/** An HTTP client has no lasting port. */
type Poller = Omit<ClientInfo, 'port'>;

export interface Poll {
  readonly ref: ServiceRef;
  readonly client: Poller;
  readonly at: number;
}

const MAX_POLLS = 100_000;

/** The HTTP clients that have lately asked for a service's instances. That is their way to subscribe. */
export class Pollers {
  /** Oldest first. */
  private readonly polls = new Map<string, Poll>();

  constructor(private readonly retentionMs: number) {}

  note(ref: ServiceRef, client: Poller): void {
    const id = JSON.stringify([refId(ref), client.ip, client.appName]);
    this.polls.delete(id);
    this.polls.set(id, { ref, client, at: performance.now() });
    this.dropOld();
  }

  list(): Poll[] {
    this.dropOld();
    return [...this.polls.values()];
  }

  private dropOld(): void {
    for (const [id, { at }] of this.polls) {
      if (performance.now() - at < this.retentionMs && this.polls.size <= MAX_POLLS) return;
      this.polls.delete(id);
    }
  }
}
