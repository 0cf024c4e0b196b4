import { SYSTEM_CLOCK } from '../../lib/common/clock.js';
import { MemoryNacos } from '../memory/memory-nacos.js';
import { refId, type ServiceRef } from '../memory/registry.js';
import type { ClientInfo } from '../memory/watchers.js';
import { Accounts } from './accounts.js';
import type { Settings } from './embedded.options.js';
import type { Timers } from './timers.js';

/** What the gRPC and HTTP ports share. */
export class ServerState extends MemoryNacos {
  readonly accounts: Accounts;
  readonly pollers: Pollers;

  constructor(
    readonly settings: Settings,
    timers: Timers,
  ) {
    const { retentionMs } = settings.timings;
    super({ ...SYSTEM_CLOCK, after: timers.after.bind(timers) }, { paramCheck: settings.paramCheck, retentionMs });
    this.accounts = new Accounts(settings.auth);
    this.pollers = new Pollers(retentionMs);
  }
}

/** An HTTP client has no lasting port. */
type Poller = Omit<ClientInfo, 'port'>;

interface Poll {
  readonly ref: ServiceRef;
  readonly client: Poller;
  readonly at: number;
}

const MAX_POLLS = 100_000;

/** The HTTP clients that have lately asked for a service's instances. That is their way to subscribe. */
class Pollers {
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
