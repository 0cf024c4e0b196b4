import { BehaviorSubject, defer, distinctUntilChanged, finalize, isObservable, map, type Observable } from 'rxjs';
import { bindObservables } from '../../common/bind-observables.js';
import { detached } from '../../common/detached.js';
import { NacosError } from '../../common/nacos.error.js';
import { deferred, withTimeout } from '../../common/waiting.js';
import type { Election, LeaseContext } from './election.types.js';
import type { Claim, Lease } from './lease.js';
import type { Leases } from './leases.js';

/** After this, the handover goes on in the background. If the client closes first, the lease runs out by itself. */
const LEAVE_WAIT_MS = 2000;

/** One claim on a lease, with the signal and the work that belong to it. */
export class Candidate implements Claim {
  private held?: { readonly term: number; readonly controller: AbortController };
  private readonly changes = new BehaviorSubject<void>(undefined);
  private readonly running = new Set<Promise<unknown>>();
  /** Resolves once the lease is won, is known to be another's, or could not be asked for. */
  readonly decision = deferred();
  /** Resolves if the server says no, as opposed to not answering. */
  readonly rejection = deferred<NacosError>();
  /** Resolves once it has no claim any more, and the server has been told if it could be. */
  readonly departure = deferred();

  isLeaving = false;
  readonly leader$: Observable<boolean> = this.changes.pipe(
    map(() => this.context !== undefined),
    distinctUntilChanged(),
  );

  constructor(
    private readonly leases: Leases,
    readonly lease: Lease,
    readonly leaseMs: number,
  ) {}

  /** Why the last step of the lease failed, until one succeeds. */
  get failure(): NacosError | undefined {
    return this.leases.failureOf(this.lease);
  }

  get context(): LeaseContext | undefined {
    if (this.lease.term === undefined || !this.held) return undefined;
    return { term: this.held.term, signal: this.held.controller.signal };
  }

  /** What users get. It leads to no other part of the client, so it is safe to log. */
  toElection(): Election {
    const readContext = (): LeaseContext | undefined => this.context;
    return bindObservables<Election>({
      get isLeader() {
        return readContext() !== undefined;
      },
      get term() {
        return readContext()?.term;
      },
      leader$: this.leader$,
      runIfLeader: (work) => {
        const { context } = this;
        return context && this.run(work, context);
      },
      leave: () => this.leave(),
    });
  }

  /** The lease is not released until the work has ended: its promise, or each subscription to its observable. */
  run<T>(work: (context: LeaseContext) => T, context: LeaseContext): T {
    const end = this.beginWork();
    try {
      const result = work(context);
      if (isObservable(result)) return defer(() => result.pipe(finalize(this.beginWork()))) as T;
      // The caller gets the new promise, so that a rejection that it ignores is still an unhandled one.
      return isThenable(result) ? (Promise.resolve(result).finally(this.beginWork()) as T) : result;
    } finally {
      end();
    }
  }

  leave(): Promise<void> {
    if (!this.isLeaving) {
      this.isLeaving = true;
      void this.withdraw();
      this.onLost(new NacosError('LEASE_LOST', `This process is leaving ${this.lease.label}.`));
      this.changes.complete();
      this.decision.resolve();
    }
    return withTimeout(this.departure.promise, LEAVE_WAIT_MS, () => undefined);
  }

  /** Resolves when no work runs. */
  async finishWork(): Promise<void> {
    while (this.running.size > 0) await Promise.all(this.running);
  }

  onAcquired(term: number): void {
    if (this.isLeaving) return;
    this.held = { term, controller: new AbortController() };
    this.decision.resolve();
    this.changes.next();
  }

  onLost(reason: NacosError): void {
    const { held } = this;
    this.held = undefined;
    // Any request may be the one that notices the loss, and the signal's listeners are not its work.
    detached(() => held?.controller.abort(reason));
    this.changes.next();
  }

  onHeldByAnother(): void {
    this.decision.resolve();
  }

  onFailure(error: NacosError): void {
    if (!error.retryable) this.rejection.resolve(error);
    this.decision.resolve();
  }

  /** Counts as running until the returned function is called. */
  private beginWork(): () => void {
    const { promise: ended, resolve } = deferred();
    this.running.add(ended);
    return () => {
      this.running.delete(ended);
      resolve();
    };
  }

  private async withdraw(): Promise<void> {
    await this.finishWork();
    await this.leases.withdraw(this.lease, this);
    this.departure.resolve();
  }
}

/** The queries of Prisma, Knex and Mongoose can be awaited, but are no `Promise`. */
function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
}
