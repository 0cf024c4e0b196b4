import { LEAVING, type ReplicaStatus } from './replica-status.js';
import type { ReplicaSettings } from './replicas.options.js';

export type DetectorRules = Pick<ReplicaSettings, 'expiryMs' | 'stablePeriodMs' | 'threshold'>;

export interface MemberState {
  readonly address: string;
  /** It has reported within the expiry, and has not said that it is leaving. */
  readonly alive: boolean;
  /** It is alive and not drained, so it owns keys. */
  readonly healthy: boolean;
  /** When its last report came, by our clock. */
  readonly lastReportAt?: Date;
  readonly weight: number;
  readonly adWeight: number;
}

export interface HealthCheckState {
  readonly enabled: boolean;
  /** Why they are off. */
  readonly reason?: string;
}

interface TrackedMember {
  alive: boolean;
  weight: number;
  last?: { readonly isLeaving: boolean; readonly at: number; readonly date: Date };
}

/** Who is alive, and whether that has been so for long enough. It has no timer: the healthy members change only in `check`. */
export class FailureDetector {
  /** The app's own switch. The end of a pause does not turn it back on. */
  switchedOn = true;
  adWeights: ReadonlyMap<string, number> = new Map();
  private members = new Map<string, TrackedMember>();
  private healthy: ReadonlySet<string> = new Set();
  private changedAt = -Infinity;
  private pauseReason?: string = 'no replica has reported yet';

  constructor(
    private readonly rules: DetectorRules,
    private readonly now: () => number = () => performance.now(),
  ) {}

  get healthCheck(): HealthCheckState {
    const reason = this.switchedOn ? this.pauseReason : 'the app has switched them off';
    return reason === undefined ? { enabled: true } : { enabled: false, reason };
  }

  /** All that was known of a member that is left out is forgotten. */
  setMembers(addresses: readonly string[]): void {
    const known = this.members;
    this.members = new Map(addresses.map((address) => [address, known.get(address) ?? { alive: false, weight: 1 }]));
  }

  has(address: string): boolean {
    return this.members.has(address);
  }

  isHealthy(address: string): boolean {
    return this.healthy.has(address);
  }

  /** Unlike `isHealthy`, this does not wait for the next `check`. */
  hasFreshBeat(address: string): boolean {
    const last = this.members.get(address)?.last;
    return last !== undefined && !last.isLeaving && this.now() - last.at < this.rules.expiryMs;
  }

  record(status: ReplicaStatus): void {
    const member = this.members.get(status.address);
    if (!member) return;
    member.last = { isLeaving: status.weight === LEAVING, at: this.now(), date: new Date() };
    if (status.weight !== LEAVING) member.weight = status.weight;
  }

  check(): void {
    const healthy = new Set<string>();
    let counted = 0;
    for (const [address, member] of this.members) {
      member.alive = this.hasFreshBeat(address);
      if (member.weight + (this.adWeights.get(address) ?? 0) <= 0) continue;
      counted++;
      if (member.alive) healthy.add(address);
    }
    const changed = healthy.size !== this.healthy.size || [...healthy].some((address) => !this.healthy.has(address));
    this.healthy = healthy;
    if (changed) this.changedAt = this.now();
    if (changed || this.pauseReason !== undefined) this.pauseReason = this.reasonToPause(counted);
  }

  states(): MemberState[] {
    return Array.from(this.members, ([address, { alive, weight, last }]) => {
      const adWeight = this.adWeights.get(address) ?? 0;
      return { address, alive, healthy: this.isHealthy(address), lastReportAt: last?.date, weight, adWeight };
    });
  }

  private reasonToPause(counted: number): string | undefined {
    const { threshold, stablePeriodMs } = this.rules;
    if (!(this.healthy.size / counted > threshold)) {
      return `${this.healthy.size} of ${counted} replicas are healthy, which is not above the threshold of ${threshold}`;
    }
    if (this.now() - this.changedAt > stablePeriodMs) return undefined;
    return `the healthy replicas changed within the last ${stablePeriodMs} ms`;
  }
}
