import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { ClientContext } from '../../common/client-context.js';
import { quote } from '../../common/log.js';
import { isOutage, NacosError } from '../../common/nacos.error.js';
import type { LeaseStatus } from './election.types.js';
import { CACHE_LAG_MS, type LeaseDocument, type LeaseVersion } from './lease-document.js';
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

/** What the leases of one client share. */
interface LeaseParts extends Pick<ClientContext, 'clock' | 'log'> {
  readonly checkServer: () => Promise<void>;
}

const RENEWALS_PER_LEASE = 3;
/** A process that takes a lock again and again is always first in line. So after this long it leaves a gap for others. */
const MAX_TURN_MS = 5000;
const GAP_MS = 750;

/** The holder stops this early. The rest of the lease is the time for its work to end, and covers clocks that drift. */
const TRUSTED_SHARE = 0.8;
/** Timers do not count a machine's sleep, so one long timer could fire after the next holder has begun. */
const CHECKS_PER_LEASE = 20;

/** One unbroken period for which this process holds a lease. */
interface Term {
  readonly number: number;
  readonly leaseMs: number;
  /** When its last write was sent. The monotonic clock stands still while a machine sleeps, and the other can be set back. */
  readonly sentAt: { readonly monotonic: number; readonly ofDay: number };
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
  private cancelCheck?: () => void;
  /** The document may name us, even though no reply has said so. */
  private mayBeOurs = false;
  private turnStartedAt = -Infinity;
  private lastHeldAt = -Infinity;

  constructor(
    /** A lock serves its claims one by one, each with a term of its own. In an election they share the term. */
    readonly kind: LeaseKind,
    readonly name: string,
    readonly document: LeaseDocument,
    private readonly parts: LeaseParts,
  ) {}

  get label(): string {
    return `the ${this.kind} ${quote(this.name)}`;
  }

  /** After a pause, code can run before the timer of the term has fired. So each read checks the clock. */
  get term(): number | undefined {
    if (this.current && this.trustedMs(this.current) <= 0) {
      const cause = 'Nacos did not answer, or this process was paused';
      this.lose(new NacosError('LEASE_LOST', `Lost ${this.label}: it was not renewed in time. ${cause}.`));
    }
    return this.current?.number;
  }

  get status(): LeaseStatus {
    const isHolder = this.term !== undefined;
    const { holder, term } = this.document.latest ?? {};
    // The document can still name this process after its lease has run out.
    const isKnown = holder && (isHolder || holder !== this.holder);
    return { kind: this.kind, name: this.name, isHolder, ...(isKnown && { holder, term }) };
  }

  /** Gives whether a step is needed to serve it. */
  add(claim: Claim): boolean {
    const { term } = this;
    this.claims.add(claim);
    if (this.kind === 'lock' && this.claims.size > 1) claim.onHeldByAnother();
    else if (term === undefined) return true;
    else claim.onAcquired(term);
    return false;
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
      await this.parts.checkServer();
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
    const version = (await this.document.read()) ?? (await this.document.create());
    if (!version) return undefined;
    if (version.holder === this.holder) return this.hold(version);

    this.lose(new NacosError('LEASE_LOST', `Lost ${this.label}: its document no longer names this process.`));
    const waitMs = version.holder === null ? 0 : version.seenAt + version.leaseMs - this.parts.clock.now();
    if (waitMs <= 0) return this.hold(version);
    this.mayBeOurs = false;
    for (const claim of this.served()) claim.onHeldByAnother();
    return Math.min(waitMs, this.document.follow(version));
  }

  private async hold(version: LeaseVersion): Promise<number | undefined> {
    const { clock } = this.parts;
    const renewed = this.term === undefined ? undefined : this.current;
    const leaseMs = (renewed ?? this.wantingClaim())?.leaseMs;
    if (leaseMs === undefined) return 0;
    const number = renewed?.number ?? termAfter(version);
    const sentAt = { monotonic: clock.now(), ofDay: clock.timeOfDay() };
    this.mayBeOurs = true;
    if (!(await this.document.replace(version.md5, { holder: this.holder, term: number, leaseMs }))) return undefined;
    this.document.unfollow();

    // A term that has ended meanwhile never comes back: its signal has aborted. The next step starts a new one.
    if (renewed ? this.term === undefined : !this.wantingClaim()) return 0;
    const term = { number, leaseMs, sentAt };
    if (this.trustedMs(term) <= 0) {
      throw new NacosError('UNAVAILABLE', `The server took too long to confirm a lease of ${leaseMs} ms.`);
    }
    this.current = term;
    if (!renewed) this.announce(term);
    this.checkUntilEnd();
    return Math.max(0, sentAt.monotonic + leaseMs / RENEWALS_PER_LEASE - clock.now());
  }

  /** Gives the milliseconds until the next try, if one is needed. */
  private async release(): Promise<number | undefined> {
    this.document.unfollow();
    if (!this.mayBeOurs) return undefined;
    try {
      const version = await this.document.read();
      if (version?.holder === this.holder) {
        const { md5, term, leaseMs } = version;
        if (!(await this.document.replace(md5, { holder: null, term, leaseMs }))) return CACHE_LAG_MS;
        this.lastHeldAt = this.parts.clock.now();
      }
    } catch (error) {
      // After a rejection, the lease is left to run out.
      if (isOutage(error)) throw error;
    }
    this.mayBeOurs = false;
    return undefined;
  }

  private announce(term: Term): void {
    if (this.parts.clock.now() - this.lastHeldAt >= GAP_MS) this.turnStartedAt = this.parts.clock.now();
    this.parts.log[this.kind === 'lock' ? 'debug' : 'log'](`Won ${this.label}, with term ${term.number}.`);
    for (const claim of this.served()) if (this.current === term) claim.onAcquired(term.number);
  }

  private endTerm(): void {
    if (!this.current) return;
    this.cancelCheck?.();
    this.current = undefined;
    this.lastHeldAt = this.parts.clock.now();
  }

  /** Reading the term ends one that has run out. */
  private checkUntilEnd(): void {
    this.cancelCheck?.();
    if (this.term === undefined) return;
    const inMs = Math.min(this.trustedMs(this.current!), this.current!.leaseMs / CHECKS_PER_LEASE);
    this.cancelCheck = this.parts.clock.after(Math.max(1, inMs), () => this.checkUntilEnd());
  }

  /** How much longer a term can be trusted, counted from before its write was sent, by the clock that is further on. */
  private trustedMs({ leaseMs, sentAt }: Term): number {
    const { clock } = this.parts;
    return leaseMs * TRUSTED_SHARE - Math.max(clock.now() - sentAt.monotonic, clock.timeOfDay() - sentAt.ofDay);
  }

  private isTurnOver(): boolean {
    const now = this.parts.clock.now();
    return this.kind === 'lock' && now - this.lastHeldAt < GAP_MS && now - this.turnStartedAt > MAX_TURN_MS;
  }

  private served(): Claim[] {
    if (this.kind === 'election') return [...this.claims];
    const [first] = this.claims;
    return first ? [first] : [];
  }

  private wantingClaim(): Claim | undefined {
    return this.served().find((claim) => !claim.isLeaving);
  }
}
