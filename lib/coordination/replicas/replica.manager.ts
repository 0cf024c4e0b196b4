import type { Observable } from 'rxjs';
import { NacosError } from '../../common/nacos.error.js';
import { checkInput } from '../../common/option-schemas.js';
import type { ServerListManager } from '../../transport/server-list/server-list.manager.js';
import { addressOf, type Server } from '../../transport/server-list/server.js';
import type { HealthCheckState, MemberState } from './failure-detector.js';
import { adWeightsSchema } from './replicas.options.js';
import type { Membership } from './membership.js';

const INT_MAX = 2 ** 31 - 1;

export interface ReplicasStatus {
  /** Missing until the app listens. */
  readonly self?: string;
  readonly members: readonly MemberState[];
  readonly healthCheck: HealthCheckState;
}

/** Shares keys out among this app's replicas. Without the `replicas` option it is standalone, and owns every key. */
export class ReplicaManager {
  /** All replicas, and those of them that own keys. Both lists are sorted, and empty until the app listens. */
  readonly members: ServerListManager;
  /**
   * `false` from each change of the healthy replicas until they have been stable for a while, and enough of them are
   * there. While it is, do not expire or alert on a key for want of recent history: it may have just changed hands.
   */
  readonly healthCheckEnabled$: Observable<boolean>;

  /** @internal */
  constructor(private readonly membership: Membership) {
    this.members = membership.members;
    this.healthCheckEnabled$ = membership.healthCheckEnabled$;
  }

  /** Whether this replica owns the key just now. It is no lock: two can both say yes while their lists differ. */
  isResponsible(key: string): boolean {
    const owner = this.ownerOf(key);
    const { self } = this.membership;
    return owner !== undefined && self !== undefined && owner.port === self.port && owner.host === self.host;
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
    this.membership.detector.adWeights = checkInput(adWeightsSchema, adWeights, 'The adWeight');
    this.membership.check();
  }

  /** `false` holds `healthCheckEnabled$` at `false` in this process until `true` is given, which ends no pause. */
  setHealthCheckEnabled(enabled: boolean): void {
    this.membership.detector.switchedOn = enabled;
    this.membership.check();
  }

  /** @internal */
  snapshot(): ReplicasStatus & { readonly standalone: boolean } {
    const { standalone, self, detector } = this.membership;
    return Object.freeze({
      standalone,
      self: self && addressOf(self),
      members: Object.freeze(detector.states()),
      healthCheck: Object.freeze(detector.healthCheck),
    });
  }
}

/** Nacos's Distro hash, which is Java's `String.hashCode` made non-negative. */
function distroHash(key: string): number {
  let hashCode = 0;
  for (let index = 0; index < key.length; index++) hashCode = (Math.imul(hashCode, 31) + key.charCodeAt(index)) | 0;
  return Math.abs(hashCode % INT_MAX);
}
