import { BehaviorSubject, type Observable } from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import { NacosError } from '../../common/nacos.error.js';
import { checkInput } from '../../common/option-schemas.js';
import { ServerListManager } from '../../transport/server-list/server-list.manager.js';
import { fixedSource, type ServerSource } from '../../transport/server-list/server-sources.js';
import { addressOf, NO_PORT, type Server } from '../../transport/server-list/server.js';
import { type DetectorRules, FailureDetector, type HealthCheckState, type MemberState } from './failure-detector.js';
import { adWeightsSchema } from './replicas.options.js';

const ONLY_MEMBER: Server = Object.freeze({ host: 'localhost', port: NO_PORT });
const NEVER_PAUSED: DetectorRules = { expiryMs: Infinity, stablePeriodMs: -Infinity, threshold: 0 };
const INT_MAX = 2 ** 31 - 1;

export interface ReplicasStatus {
  /** Missing until the app listens. */
  readonly self?: string;
  readonly members: readonly MemberState[];
  readonly healthCheck: HealthCheckState;
}

/** Shares keys out among this app's replicas. Without the `replicas` option it is standalone, and owns every key. */
export class ReplicaManager {
  private readonly switchStates = new BehaviorSubject(false);
  /** All replicas, and those of them that own keys. Both lists are sorted, and empty until the app listens. */
  readonly members: ServerListManager;
  /**
   * `false` from each change of the healthy replicas until they have been stable for a while, and enough of them are
   * there. While it is, do not expire or alert on a key for want of recent history: it may have just changed hands.
   */
  readonly healthCheckEnabled$: Observable<boolean> = this.switchStates.asObservable();
  /** @internal */
  readonly detector: FailureDetector;
  /** @internal Missing until the app listens. */
  self?: Server;

  /** @internal */
  constructor(source: ServerSource, rules: DetectorRules, context: ClientContext) {
    this.detector = new FailureDetector(rules);
    const isHealthy = (address: string): boolean => this.detector.isHealthy(address);
    this.members = new ServerListManager(source, context, { problemKind: 'replicas', isHealthy });
    // The first subscriber, so that the detector has followed a new list before anyone else hears of it.
    this.members.servers$.subscribe((servers) => {
      this.detector.setMembers(servers.map(addressOf));
      this.check();
    });
  }

  /** Whether this replica owns the key just now. It is no lock: two can both say yes while their lists differ. */
  isResponsible(key: string): boolean {
    const owner = this.ownerOf(key);
    return owner !== undefined && owner.port === this.self?.port && owner.host === this.self.host;
  }

  /** `undefined` while no replica is healthy, as before the app listens. */
  ownerOf(key: string): Server | undefined {
    // A number has no length, so all numbers would go to one replica.
    if (typeof key !== 'string') throw new NacosError('INVALID_ARGUMENT', 'The key must be text.');
    const healthy = this.members.getHealthyServers();
    return healthy[distroHash(key) % healthy.length];
  }

  /** Replaces `replicas.adWeights` in this process. Call it on every replica, as a config change handler does. */
  setAdWeights(adWeights: Readonly<Record<string, number>>): void {
    this.detector.adWeights = checkInput(adWeightsSchema, adWeights, 'The adWeight');
    this.check();
  }

  /** `false` holds `healthCheckEnabled$` at `false` in this process until `true` is given, which ends no pause. */
  setHealthCheckEnabled(enabled: boolean): void {
    this.detector.switchedOn = enabled;
    this.check();
  }

  /** @internal */
  snapshot(): ReplicasStatus & { readonly standalone: boolean } {
    const { self, detector } = this;
    const standalone = self === ONLY_MEMBER;
    return { standalone, self: self && addressOf(self), members: detector.states(), healthCheck: detector.healthCheck };
  }

  /** @internal Works out the healthy members anew, and publishes them. */
  check(): void {
    this.detector.check();
    // The pause comes first, so that nobody judges keys that they have only just been given.
    const { enabled } = this.detector.healthCheck;
    if (enabled !== this.switchStates.value) this.switchStates.next(enabled);
    this.members.updateHealthy();
  }

  /** @internal */
  close(): void {
    this.members.close();
    this.switchStates.complete();
  }
}

/** @internal One member, which owns every key from the start and needs no address. */
export function createStandalone(context: ClientContext): ReplicaManager {
  const manager = new ReplicaManager(fixedSource([ONLY_MEMBER]), NEVER_PAUSED, context);
  manager.self = ONLY_MEMBER;
  manager.members.accept([ONLY_MEMBER]);
  manager.detector.record({ address: addressOf(ONLY_MEMBER), weight: 1 });
  manager.check();
  return manager;
}

/** Nacos's Distro hash, which is Java's `String.hashCode` made non-negative. */
function distroHash(key: string): number {
  let hashCode = 0;
  for (let index = 0; index < key.length; index++) hashCode = (Math.imul(hashCode, 31) + key.charCodeAt(index)) | 0;
  return Math.abs(hashCode % INT_MAX);
}
