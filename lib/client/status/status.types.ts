import type { BreakerState } from '../../discovery/balancer/circuit-breaker.js';
import type { ConnectionState } from '../../common/connection.js';
import type { NacosProblem } from '../../common/problems.js';
import type { DocumentStatus, Refresh } from '../../config/documents/config-activity.js';
import type { LeaseStatus } from '../../coordination/election/election.types.js';
import type { ServiceInfo, WriteResult } from '../../discovery/naming.options.js';
import type { Instance } from '../../transport/protocol/instance.js';
import type { RegistrationState } from '../../registration/nacos-registration.js';
import type { ReplicasStatus } from '../../coordination/replicas/replica.manager.js';

// Nothing here holds a secret, a config value or an instance's metadata.

/** The size of a summary does not grow with the number of documents and services. */
export interface NacosSummary {
  /** `degraded` while there is a problem. The app goes on with the values and instances that it has. */
  readonly state: 'up' | 'degraded' | 'closed';
  /** When the oldest problem began, or the app closed. */
  readonly since?: Date;
  /** At most five of a kind, and one more that counts the rest. */
  readonly problems: readonly NacosProblem[];
  /** By what they carry. Over HTTP, `config` and `naming` are one connection. */
  readonly connections: Readonly<Record<'config' | 'naming', ConnectionState> & Record<string, ConnectionState>>;
  readonly servers: readonly { readonly address: string; readonly healthy: boolean }[];
  readonly registration: RegistrationState['phase'];
  /** The last 20 edits that were applied or rejected, oldest first. */
  readonly refreshes: readonly Refresh[];
  readonly watchedDocuments: number;
  readonly subscribedServices: number;
  readonly rejectedEdits: number;
}

export interface RegisteredStatus extends Omit<Instance, 'metadata'> {
  /** `group@@name`. */
  readonly service: string;
  readonly state: WriteResult;
  /** Why its last write or heartbeat failed. */
  readonly failure?: string;
}

export interface SubscriptionStatus extends Partial<Pick<ServiceInfo, 'source' | 'updatedAt'>> {
  /** `group@@name`. */
  readonly service: string;
  readonly instances: number;
  /** How many of them take calls. */
  readonly usable: number;
  readonly stale: boolean;
  /** Why the last try to subscribe failed. */
  readonly failure?: string;
}

export interface CallStatus {
  /** `group@@name`. */
  readonly service: string;
  /** The instances that get no calls just now, because they kept failing. */
  readonly ejected: readonly { readonly address: string; readonly until: Date }[];
  /** Only with `naming.calls.breaker`. */
  readonly breaker?: BreakerState;
}

export interface NacosReport extends NacosSummary {
  readonly appName?: string;
  readonly namespace: string;
  readonly transport: 'grpc' | 'http';
  /** The layers, lowest first, then the documents that are watched on their own. */
  readonly documents: readonly DocumentStatus[];
  /** The instances that this app has registered. */
  readonly instances: readonly RegisteredStatus[];
  readonly subscriptions: readonly SubscriptionStatus[];
  /** The services that the app calls or has a balancer for. */
  readonly calls: readonly CallStatus[];
  /** The elections that the app has joined, and the locks that it holds or waits for. */
  readonly leases: readonly LeaseStatus[];
  /** Whether the failover switch is on. */
  readonly failover: boolean;
  /** Only with the `replicas` option. */
  readonly replicas?: ReplicasStatus;
}
