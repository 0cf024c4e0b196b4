import type { Clock } from '../../common/clock.js';

/** The holder stops this early. The rest of the lease is the time for its work to end, and covers clocks that drift. */
const TRUSTED_SHARE = 0.8;
/** Timers do not count a machine's sleep, so one long timer could fire after the next holder has begun. */
const CHECKS_PER_LEASE = 20;

/** When a write was sent. The monotonic clock stands still while a machine sleeps, and the time of day can be set back. */
export interface SendTime {
  readonly monotonic: number;
  readonly ofDay: number;
}

export function sendTime(clock: Clock): SendTime {
  return { monotonic: clock.now(), ofDay: clock.timeOfDay() };
}

/** How much longer a lease can be trusted, counted from before its write was sent, by the clock that is further on. */
export function trustedMs(clock: Clock, leaseMs: number, sentAt: SendTime): number {
  return leaseMs * TRUSTED_SHARE - Math.max(clock.now() - sentAt.monotonic, clock.timeOfDay() - sentAt.ofDay);
}

/** One unbroken period for which this process holds a lease. */
export class Term {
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
