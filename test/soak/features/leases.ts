import { setTimeout as delay } from 'node:timers/promises';
import type { Election, LeaseContext } from '../../../lib/index.js';
import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import { type Referee, SETTLE_WITHIN_MS } from '../referee.js';
import type { Step } from '../steps.js';

/** An election and a lock. Neither may have two holders at once, and each new holder has a higher term. */
export class Leases implements Feature {
  readonly name = 'elections and locks';
  readonly actions = {
    join: (app: App) => this.join(app),
    'join again': (app: App) => this.join(app),
    leave: (app: App) => this.leave(app),
    lock: (app: App, { choice }: Step) =>
      this.lock(app, choice % 200, this.leaseMs).catch((error) =>
        this.referee.allow(error, 'LOCK_TIMEOUT', 'LEASE_LOST'),
      ),
  };
  private readonly leaseMs: number;
  private readonly elections = new Map<App, Election>();
  private readonly joining = new Set<App>();
  private readonly lockHolders = new Set<LeaseContext>();
  private readonly lastTerms = { election: 0, lock: 0 };

  constructor(private readonly referee: Referee) {
    this.leaseMs = 1500 * referee.server.slowness;
  }

  *differencesOf(app: App) {
    if (this.elections.has(app) && this.leaders().length === 0) {
      yield `${app.name} stands for election, and nobody has led since term ${this.lastTerms.election}`;
    }
  }

  /** Renewals would find a broken connection for the other features, so all leave. The lock must be free to take. */
  async atRest(apps: readonly App[]) {
    await Promise.all(apps.map((app) => this.leave(app)));
    await Promise.all(apps.map((app) => this.lock(app, 0, SETTLE_WITHIN_MS)));
  }

  private async join(app: App) {
    if (this.elections.has(app) || this.joining.has(app)) return;
    this.joining.add(app);
    try {
      const election = await app.elections.join('soak', { leaseMs: this.leaseMs });
      this.elections.set(app, election);
      election.leader$.subscribe(() =>
        election.runIfLeader(({ term }) => this.check(app, 'election', term, this.leaders())),
      );
    } catch (error) {
      if (!this.referee.isRefusal(error)) throw error;
    } finally {
      this.joining.delete(app);
    }
  }

  private async leave(app: App) {
    const election = this.elections.get(app);
    this.elections.delete(app);
    await election?.leave();
  }

  private lock(app: App, workMs: number, waitMs: number) {
    const work = async (context: LeaseContext) => {
      this.lockHolders.add(context);
      const holders = [...this.lockHolders].filter(({ signal }) => !signal.aborted);
      this.check(app, 'lock', context.term, holders);
      await delay(workMs);
      this.lockHolders.delete(context);
    };
    return app.elections.withLock('soak', work, { leaseMs: this.leaseMs, waitMs });
  }

  private leaders() {
    return [...this.elections.values()].filter(({ isLeader }) => isLeader);
  }

  private check(app: App, kind: 'election' | 'lock', term: number, holders: unknown[]) {
    const { referee, lastTerms } = this;
    referee.count(`${kind}s won`);
    if (holders.length > 1) referee.complain(`${app.name} won the ${kind} while another held it`);
    if (term <= lastTerms[kind])
      referee.complain(`${app.name} won the ${kind} with term ${term} after ${lastTerms[kind]}`);
    lastTerms[kind] = term;
  }
}
