import { BoundedMap } from '../../lib/common/bounded-map.js';
import { SYSTEM_CLOCK } from '../../lib/common/clock.js';
import { MemoryNacos } from '../memory/memory-nacos.js';
import { refId, type ServiceRef } from '../memory/registry.js';
import type { ClientInfo } from '../memory/watchers.js';
import { Accounts } from './accounts.js';
import type { Settings } from './embedded.options.js';
import type { FolderProblems } from './folder/problems.js';
import type { Timers } from './timers.js';

/** What the gRPC and HTTP ports share. */
export class ServerState extends MemoryNacos {
  readonly accounts: Accounts;
  readonly pollers: Pollers;
  readonly registrants = new Registrants();
  readonly folderProblems: FolderProblems = { files: new Map(), others: [] };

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
export type NamingClient = Omit<ClientInfo, 'port'> & { readonly port?: number };

interface Poll {
  readonly ref: ServiceRef;
  readonly client: NamingClient;
  readonly at: number;
}

const MAX_ENTRIES = 100_000;

function toEntryId(ref: ServiceRef, { ip, port, appName }: NamingClient): string {
  return JSON.stringify([refId(ref), ip, port, appName]);
}

/** Which client has registered an instance of which service. */
class Registrants {
  private readonly ids = new BoundedMap<string, true>(MAX_ENTRIES);

  note(ref: ServiceRef, client: NamingClient): void {
    this.ids.set(toEntryId(ref, client), true);
  }

  has(ref: ServiceRef, client: NamingClient): boolean {
    return this.ids.has(toEntryId(ref, client));
  }
}

/** The HTTP clients that have lately asked for a service's instances. That is their way to subscribe. */
class Pollers {
  /** Oldest first. */
  private readonly polls = new Map<string, Poll>();

  constructor(private readonly retentionMs: number) {}

  note(ref: ServiceRef, client: NamingClient): void {
    const id = toEntryId(ref, client);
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
      if (performance.now() - at < this.retentionMs && this.polls.size <= MAX_ENTRIES) return;
      this.polls.delete(id);
    }
  }
}
