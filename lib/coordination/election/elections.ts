import { of } from 'rxjs';
import * as v from 'valibot';
import { quote } from '../../common/log.js';
import { closedError, NacosError } from '../../common/nacos.error.js';
import { callback, checkedText, checkInput, durationMs, section } from '../../common/option-schemas.js';
import { deferred } from '../../common/waiting.js';
import { nameProblem } from '../../transport/protocol/names.js';
import { Candidate } from './candidate.js';
import type { Election, ElectionOptions, LeaseContext, LockOptions } from './election.types.js';
import type { ElectionSetup } from './leader-election.js';
import { DEFAULT_LEASE_MS, leaseMsSchema } from './lease-record.js';
import type { LeaseKind } from './lease.js';
import { Leases } from './leases.js';

const nameSchema = checkedText((name) => nameProblem('dataId', name));
const electionSchema = section({ leaseMs: v.optional(leaseMsSchema, DEFAULT_LEASE_MS) });
const lockSchema = section({
  ...electionSchema.entries,
  waitMs: v.optional(durationMs),
  signal: v.optional(v.instance(AbortSignal, 'must be an AbortSignal')),
});

const SWITCHED_OFF = 'Nacos is switched off by the option enabled or by NACOS_ENABLED';
const NEVER_LEADER: Election = Object.freeze({
  isLeader: false,
  term: undefined,
  leader$: of(false),
  runIfLeader: () => undefined,
  leave: () => Promise.resolve(),
});

/** The part of `LeaderElection` that loads on first use. */
export class Elections {
  readonly leases: Leases;
  private readonly candidates = new Set<Candidate>();
  private isAppClosing = false;

  constructor(private readonly setup: ElectionSetup) {
    this.leases = new Leases(setup);
    // A leader must not start work while its app drains and closes its database. Requests may still need locks then.
    setup.appClosing$.subscribe(() => {
      this.isAppClosing = true;
      for (const candidate of this.candidates) if (!candidate.lease.isLock) void candidate.leave();
    });
  }

  async join(givenName: string, options: ElectionOptions): Promise<Election> {
    const name = checkInput(nameSchema, givenName, 'The name of an election');
    const { leaseMs } = checkInput(electionSchema, options, 'The election option');
    this.checkOpen();
    if (!this.setup.enabled) {
      this.setup.context.problems.warnOnce(`${SWITCHED_OFF}, so this process never leads the election ${quote(name)}.`);
    }
    if (!this.setup.enabled || this.isAppClosing) return NEVER_LEADER;

    const candidate = this.enter('election', name, leaseMs);
    await candidate.decided;
    const { failure } = candidate;
    if (!failure || failure.retryable) return candidate.toElection();
    await candidate.leave();
    throw failure;
  }

  async withLock<T>(
    givenName: string,
    work: (context: LeaseContext) => T | PromiseLike<T>,
    options: LockOptions,
  ): Promise<T> {
    const name = checkInput(nameSchema, givenName, 'The name of a lock');
    checkInput(callback(), work, 'The work under a lock');
    const { leaseMs, ...wait } = checkInput(lockSchema, options, 'The lock option');
    this.checkOpen();
    wait.signal?.throwIfAborted();
    if (!this.setup.enabled) {
      throw new NacosError('NOT_SUPPORTED', `${SWITCHED_OFF}, so the lock ${quote(name)} cannot be taken.`);
    }

    const candidate = this.enter('lock', name, leaseMs);
    try {
      const context = await whenAcquired(candidate, wait);
      // Others have run since the lock was won, and may have blocked the process or closed the client.
      if (!candidate.context) throw context.signal.reason;
      // Once lost, the lock must not be won again for work that has been told to stop.
      context.signal.addEventListener('abort', () => void candidate.leave());
      return await candidate.run(async () => {
        const value = await work(context);
        if (candidate.lease.term !== context.term) throw context.signal.reason;
        return value;
      }, context);
    } finally {
      await candidate.leave();
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.candidates].map((candidate) => candidate.leave()));
    this.leases.close();
  }

  private enter(kind: LeaseKind, name: string, leaseMs: number): Candidate {
    const candidate = new Candidate(this.leases, this.leases.get(kind, name), leaseMs);
    this.candidates.add(candidate);
    void candidate.left.then(() => this.candidates.delete(candidate));
    candidate.lease.add(candidate);
    return candidate;
  }

  private checkOpen(): void {
    if (this.setup.context.lifetime.signal.aborted) throw closedError();
  }
}

async function whenAcquired(candidate: Candidate, { waitMs, signal }: LockOptions): Promise<LeaseContext> {
  const outcome = deferred<LeaseContext>();
  const onAbort = (): void => outcome.reject(signal!.reason);
  const giveUp = (): void => {
    const message = `Another holder kept ${candidate.lease.parts.label} for the ${waitMs} ms of waitMs.`;
    outcome.reject(candidate.failure ?? new NacosError('LOCK_TIMEOUT', message));
  };
  // However short the wait, the server is asked once.
  const timer = waitMs === undefined ? undefined : setTimeout(() => void candidate.decided.then(giveUp), waitMs);
  signal?.addEventListener('abort', onAbort);
  void candidate.rejected.then(outcome.reject);
  const subscription = candidate.leader$.subscribe({
    next: () => {
      const { context } = candidate;
      if (context) outcome.resolve(context);
    },
    complete: () => outcome.reject(closedError()),
  });
  try {
    return await outcome.promise;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', onAbort);
    subscription.unsubscribe();
  }
}
