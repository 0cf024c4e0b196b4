import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as delay } from 'node:timers/promises';
import {
  EMPTY,
  filter,
  firstValueFrom,
  fromEvent,
  map,
  merge,
  mergeMap,
  of,
  throwError,
  throwIfEmpty,
  timer,
} from 'rxjs';
import * as v from 'valibot';
import { quote } from '../../common/log.js';
import { closedError, NacosError } from '../../common/nacos.error.js';
import { callback, checkedText, checkInput, durationMs, section } from '../../common/option-schemas.js';
import { nameProblem } from '../../transport/protocol/names.js';
import { Candidate } from './candidate.js';
import type { Election, LeaseContext, LeaseStatus } from './election.types.js';
import { DEFAULT_LEASE_MS, leaseMsSchema } from './lease-record.js';
import type { LeaseKind } from './lease.js';
import { type ElectionSetup, Leases } from './leases.js';

const nameSchema = checkedText((name) => nameProblem('dataId', name));
const electionSchema = section({
  /**
   * How long the others wait for a holder that has gone silent. The holder renews three times in that period. Raise it if
   * the app can block its event loop for seconds, or to write less often. From 1,000 to 3,600,000. Default: 15,000.
   */
  leaseMs: v.optional(leaseMsSchema, DEFAULT_LEASE_MS),
});
const lockSchema = section({
  ...electionSchema.entries,
  /** Gives up after this long. With 0 it looks once. Taking over from a dead holder can add a lease. Default: no limit. */
  waitMs: v.optional(durationMs),
  /** Ends the wait. It has no effect once the work has begun. */
  signal: v.optional(v.instance(AbortSignal, 'must be an AbortSignal')),
});

export interface ElectionOptions extends v.InferInput<typeof electionSchema> {}
export interface LockOptions extends ElectionOptions, v.InferInput<typeof lockSchema> {}

const TAKEOVER_POLL_MS = 100;
const SWITCHED_OFF = 'Nacos is switched off by the option enabled or by NACOS_ENABLED';
const NEVER_LEADER: Election = Object.freeze({
  isLeader: false,
  term: undefined,
  leader$: of(false),
  runIfLeader: () => undefined,
  leave: () => Promise.resolve(),
});

/** Leader elections and locks, on leases that are kept in Nacos. A name is shared by all apps of the namespace. */
export class LeaderElection {
  private readonly candidates = new Set<Candidate>();
  /** The locks whose work is running, and those among them that the current code runs inside. */
  private readonly heldLocks = new Set<Candidate>();
  private readonly outerLocks = new AsyncLocalStorage<readonly Candidate[]>();

  /** @internal */
  readonly leases: Leases;

  /** @internal */
  constructor(private readonly setup: ElectionSetup) {
    this.leases = new Leases(setup);
  }

  /**
   * Stands for election until `leave()`, or until the app closes. It resolves once it is known whether this process leads,
   * and as a follower if Nacos cannot be reached. It rejects if the server refuses, or cannot keep a lease.
   */
  async join(givenName: string, options: ElectionOptions = {}): Promise<Election> {
    const name = checkInput(nameSchema, givenName, 'The name of an election');
    const { leaseMs } = checkInput(electionSchema, options, 'The election option');
    this.checkOpen();
    if (!this.setup.enabled) {
      this.setup.context.problems.warnOnce(`${SWITCHED_OFF}, so this process never leads the election ${quote(name)}.`);
    }
    if (!this.setup.enabled || this.setup.host.isClosing) return NEVER_LEADER;

    const candidate = this.enter('election', name, leaseMs);
    await candidate.decision.promise;
    const { failure } = candidate;
    if (!failure || failure.retryable) return candidate.toElection();
    await candidate.leave();
    throw failure;
  }

  /**
   * Waits for the lock, runs `work`, releases the lock, and gives the work's result. If the lease ended before the work
   * did, it rejects with `LEASE_LOST`. It rejects at once inside the work of the same lock.
   */
  async withLock<T>(
    givenName: string,
    work: (context: LeaseContext) => T | PromiseLike<T>,
    options: LockOptions = {},
  ): Promise<T> {
    const name = checkInput(nameSchema, givenName, 'The name of a lock');
    checkInput(callback(), work, 'The work under a lock');
    const { leaseMs, ...wait } = checkInput(lockSchema, options, 'The lock option');
    this.checkOpen();
    wait.signal?.throwIfAborted();
    if (!this.setup.enabled) {
      throw new NacosError('NOT_SUPPORTED', `${SWITCHED_OFF}, so the lock ${quote(name)} cannot be taken.`);
    }
    const outer = (this.outerLocks.getStore() ?? []).filter((lock) => this.heldLocks.has(lock));
    if (outer.some(({ lease }) => lease.name === name)) {
      const message = `The lock ${quote(name)} was asked for inside its own work, so it would wait for ever.`;
      throw new NacosError('INVALID_ARGUMENT', message);
    }

    const candidate = this.enter('lock', name, leaseMs);
    try {
      const context = await whenAcquired(candidate, wait);
      // Others have run since the lock was won, and may have blocked the process or closed the client.
      if (!candidate.context) throw context.signal.reason;
      // Once lost, the lock must not be won again for work that has been told to stop.
      context.signal.addEventListener('abort', () => void candidate.leave());
      this.heldLocks.add(candidate);
      return await candidate.run(async () => {
        const value = await this.outerLocks.run([...outer, candidate], work, context);
        if (candidate.lease.term !== context.term) throw context.signal.reason;
        return value;
      }, context);
    } finally {
      this.heldLocks.delete(candidate);
      // While it is enabled, it slows every `await` of the process.
      if (this.heldLocks.size === 0) this.outerLocks.disable();
      await candidate.leave();
    }
  }

  /** @internal */
  statuses(): LeaseStatus[] {
    return this.leases.wanted().map((lease) => lease.status);
  }

  /** @internal Locks stay, because the last requests and the app's teardown may need them. */
  stepDown(): void {
    for (const candidate of this.candidates) if (candidate.lease.kind === 'election') void candidate.leave();
  }

  /** @internal */
  finishWork(): Promise<unknown> {
    return Promise.all([...this.candidates].map((candidate) => candidate.finishWork()));
  }

  /** @internal */
  async close(): Promise<void> {
    await Promise.all([...this.candidates].map((candidate) => candidate.leave()));
    this.leases.close();
    this.outerLocks.disable();
  }

  private enter(kind: LeaseKind, name: string, leaseMs: number): Candidate {
    const candidate = new Candidate(this.leases, this.leases.get(kind, name), leaseMs);
    this.candidates.add(candidate);
    this.setup.host.addLeaseHolder(this);
    void candidate.departure.promise.then(() => this.candidates.delete(candidate));
    if (candidate.lease.add(candidate)) void this.leases.run(candidate.lease);
    return candidate;
  }

  private checkOpen(): void {
    if (this.setup.context.lifetime.signal.aborted) throw closedError();
  }
}

function whenAcquired(candidate: Candidate, { waitMs, signal }: LockOptions): Promise<LeaseContext> {
  const message = `Another holder kept ${candidate.lease.label} for the ${waitMs} ms of waitMs.`;
  const giveUp = async (): Promise<NacosError> => {
    // However short the wait, the server is asked once.
    await candidate.decision.promise;
    await waitForTakeover(candidate);
    return candidate.failure ?? new NacosError('LOCK_TIMEOUT', message);
  };
  const error$ = merge(
    candidate.rejection.promise,
    waitMs === undefined ? EMPTY : timer(waitMs).pipe(mergeMap(giveUp)),
    signal ? fromEvent(signal, 'abort', (): unknown => signal.reason) : EMPTY,
  ).pipe(mergeMap((error) => throwError(() => error)));
  const context$ = candidate.leader$.pipe(map(() => candidate.context));
  return firstValueFrom(merge(context$.pipe(filter(Boolean), throwIfEmpty(closedError)), error$));
}

/**
 * A holder is replaced only after it has been watched for a whole lease. If scripts gave up sooner, none would ever get the
 * lock of a dead one. So a holder that looks dead is watched until it is replaced, or renews after all.
 */
async function waitForTakeover(candidate: Candidate): Promise<void> {
  const { document } = candidate.lease;
  const overdue = document.overdueVersion;
  while (overdue && document.latest === overdue && !candidate.failure && !candidate.isLeaving) {
    await delay(TAKEOVER_POLL_MS);
  }
}
