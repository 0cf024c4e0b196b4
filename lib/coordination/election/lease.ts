import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Clock } from '../../common/clock.js';
import type { Log } from '../../common/log.js';
import { isOutage, NacosError } from '../../common/nacos.error.js';
import type { LeaseStatus } from './election.types.js';
import { CACHE_LAG_MS, type CompareAndSet, type LeaseDocument, type LeaseVersion } from './lease-document.js';
import { termAfter } from './lease-record.js';

/** One `join` or `withLock` that wants the lease. */
export interface Claim {
  readonly leaseMs: number;
  /** It wants no new term, but needs the present one until its work has ended. */
  readonly isLeaving: boolean;
  onAcquired(term: number): void;
  onLost(reason: NacosError): void;
  onHeldByAnother(): void;
  onFailure(error: NacosError): void;
}

export type LeaseKind = LeaseStatus['kind'];

interface LeaseParts {
  /** Such as `the lock "migrate"`. */
  readonly label: string;
  /** A lock serves its claims one by one, each with a term of its own. In an election they share the term. */
  readonly kind: LeaseKind;
  readonly name: string;
  readonly clock: Clock;
  readonly log: Log;
  readonly document: LeaseDocument;
  readonly cas: CompareAndSet;
  readonly schedule: () => void;
}

const RENEWALS_PER_LEASE = 3;
/** A process that takes a lock again and again is always first in line. So after this long it leaves a gap for others. */
const MAX_TURN_MS = 5000;
const GAP_MS = 750;

/** The holder stops this early. The rest of the lease is the time for its work to end, and covers clocks that drift. */
const TRUSTED_SHARE = 0.8;
/** Timers do not count a machine's sleep, so one long timer could fire after the next holder has begun. */
const CHECKS_PER_LEASE = 20;

/** When a write was sent. The monotonic clock stands still while a machine sleeps, and the time of day can be set back. */
interface SendTime {
  readonly monotonic: number;
  readonly ofDay: number;
}

/**
 * Wins, renews and releases one lease for this process. Two rules keep holders apart. A holder counts its lease from before
 * it sent the write. A contender replaces another's version only after it has known that version for a whole lease.
 */
export class Lease {
  /** In the order of their arrival. */
  readonly claims = new Set<Claim>();
  private readonly holder = `${hostname()}:${process.pid}:${randomBytes(8).toString('hex')}`;
  private current?: Term;
  /** The document may name us, even though no reply has said so. */
  private mayBeOurs = false;
  private turnStartedAt = -Infinity;
  private lastHeldAt = -Infinity;

  constructor(readonly parts: LeaseParts) {}

  /** After a pause, code can run before the timer of the term has fired. So each read checks the clock. */
  get term(): number | undefined {
    if (this.current?.hasExpired) this.expire();
    return this.current?.number;
  }

  get isLock(): boolean {
    return this.parts.kind === 'lock';
  }

  get status(): LeaseStatus {
    const { kind, name, document } = this.parts;
    const isHolder = this.term !== undefined;
    const { holder, term } = document.latest ?? {};
    // The document can still name this process after its lease has run out.
    const isKnown = holder && (isHolder || holder !== this.holder);
    return { kind, name, isHolder, ...(isKnown && { holder, term }) };
  }

  add(claim: Claim): void {
    const { term } = this;
    this.claims.add(claim);
    if (this.isLock && this.claims.size > 1) claim.onHeldByAnother();
    else if (term === undefined) this.parts.schedule();
    else claim.onAcquired(term);
  }

  /** Gives whether that has changed what the server should hold. */
  remove(claim: Claim): boolean {
    const isLastServed = this.served().every((each) => each === claim);
    if (!this.claims.delete(claim) || !isLastServed) return false;
    this.endTerm();
    return true;
  }

  /** Does what is due now. Gives the milliseconds until the next step, if one is needed. */
  async step(): Promise<number | void> {
    if (this.term === undefined) {
      if (!this.wantingClaim()) return this.release();
      if (this.isTurnOver())
        return (await this.release()) ?? Math.max(1, this.lastHeldAt + GAP_MS - this.parts.clock.now());
      await this.parts.cas.checkServer();
    }
    return (await this.contend()) ?? (await this.contend()) ?? CACHE_LAG_MS;
  }

  /** Stops trusting the lease, and tells those who work under it. */
  lose(reason: NacosError): void {
    if (!this.current) return;
    this.endTerm();
    for (const claim of this.served()) claim.onLost(reason);
    this.parts.log.warn(reason.message);
  }

  /** Gives nothing if the document turned out to have changed. */
  private async contend(): Promise<number | undefined> {
    const { document } = this.parts;
    const version = (await document.read()) ?? (await document.create());
    if (!version) return undefined;
    if (version.holder === this.holder) return this.hold(version);

    this.lose(new NacosError('LEASE_LOST', `Lost ${this.parts.label}: its document no longer names this process.`));
    const waitMs = version.holder === null ? 0 : version.seenAt + version.leaseMs - this.parts.clock.now();
    if (waitMs <= 0) return this.hold(version);
    this.mayBeOurs = false;
    for (const claim of this.served()) claim.onHeldByAnother();
    return Math.min(waitMs, document.follow(version));
  }

  private async hold(version: LeaseVersion): Promise<number | undefined> {
    const { document, clock } = this.parts;
    const renewed = this.term === undefined ? undefined : this.current;
    const leaseMs = (renewed ?? this.wantingClaim())?.leaseMs;
    if (leaseMs === undefined) return 0;
    const number = renewed?.number ?? termAfter(version);
    const sentAt = sendTime(clock);
    this.mayBeOurs = true;
    if (!(await document.replace(version.md5, { holder: this.holder, term: number, leaseMs }))) return undefined;
    document.unfollow();

    // A term that has ended meanwhile never comes back: its signal has aborted. The next step starts a new one.
    if (renewed ? this.term === undefined : !this.wantingClaim()) return 0;
    if (trustedMs(clock, leaseMs, sentAt) <= 0) {
      throw new NacosError('UNAVAILABLE', `The server took too long to confirm a lease of ${leaseMs} ms.`);
    }
    const term = renewed ?? new Term(clock, number, leaseMs, () => this.expire());
    term.renew(sentAt);
    if (!renewed) this.startTerm(term);
    return Math.max(0, sentAt.monotonic + leaseMs / RENEWALS_PER_LEASE - clock.now());
  }

  /** Gives the milliseconds until the next try, if one is needed. */
  private async release(): Promise<number | undefined> {
    const { document } = this.parts;
    document.unfollow();
    if (!this.mayBeOurs) return undefined;
    try {
      const version = await document.read();
      if (version?.holder === this.holder) {
        const { md5, term, leaseMs } = version;
        if (!(await document.replace(md5, { holder: null, term, leaseMs }))) return CACHE_LAG_MS;
        this.lastHeldAt = this.parts.clock.now();
      }
    } catch (error) {
      // After a rejection, the lease is left to run out.
      if (isOutage(error)) throw error;
    }
    this.mayBeOurs = false;
    return undefined;
  }

  private startTerm(term: Term): void {
    this.current = term;
    if (this.parts.clock.now() - this.lastHeldAt >= GAP_MS) this.turnStartedAt = this.parts.clock.now();
    this.parts.log[this.isLock ? 'debug' : 'log'](`Won ${this.parts.label}, with term ${term.number}.`);
    for (const claim of this.served()) if (this.current === term) claim.onAcquired(term.number);
  }

  private endTerm(): void {
    if (!this.current) return;
    this.current.end();
    this.current = undefined;
    this.lastHeldAt = this.parts.clock.now();
  }

  private expire(): void {
    const cause = 'Nacos did not answer, or this process was paused';
    this.lose(new NacosError('LEASE_LOST', `Lost ${this.parts.label}: it was not renewed in time. ${cause}.`));
  }

  private isTurnOver(): boolean {
    if (!this.isLock) return false;
    const now = this.parts.clock.now();
    return now - this.lastHeldAt < GAP_MS && now - this.turnStartedAt > MAX_TURN_MS;
  }

  private served(): Claim[] {
    if (!this.isLock) return [...this.claims];
    const [first] = this.claims;
    return first ? [first] : [];
  }

  private wantingClaim(): Claim | undefined {
    return this.served().find((claim) => !claim.isLeaving);
  }
}

function sendTime(clock: Clock): SendTime {
  return { monotonic: clock.now(), ofDay: clock.timeOfDay() };
}

/** How much longer a lease can be trusted, counted from before its write was sent, by the clock that is further on. */
function trustedMs(clock: Clock, leaseMs: number, sentAt: SendTime): number {
  return leaseMs * TRUSTED_SHARE - Math.max(clock.now() - sentAt.monotonic, clock.timeOfDay() - sentAt.ofDay);
}

/** One unbroken period for which this process holds a lease. */
class Term {
  private renewedAt?: SendTime;
  private cancelCheck?: () => void;

  constructor(
    private readonly clock: Clock,
    readonly number: number,
    readonly leaseMs: number,
    private readonly onExpired: () => void,
  ) {}

  get hasExpired(): boolean {
    return this.renewedAt !== undefined && trustedMs(this.clock, this.leaseMs, this.renewedAt) <= 0;
  }

  renew(sentAt: SendTime): void {
    this.renewedAt = sentAt;
    this.planCheck(sentAt);
  }

  end(): void {
    this.cancelCheck?.();
  }

  private planCheck(sentAt: SendTime): void {
    const check = (): void => (this.hasExpired ? this.onExpired() : this.planCheck(sentAt));
    const inMs = Math.min(trustedMs(this.clock, this.leaseMs, sentAt), this.leaseMs / CHECKS_PER_LEASE);
    this.cancelCheck?.();
    this.cancelCheck = this.clock.after(Math.max(1, inMs), check);
  }
}
