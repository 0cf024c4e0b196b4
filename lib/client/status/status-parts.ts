import type { Balancers } from '../../discovery/balancer/balancers.js';
import type { ClientContext } from '../../common/client-context.js';
import type { DocumentStore } from '../../config/documents/document-store.js';
import type { LeaderElection } from '../../coordination/election/leader-election.js';
import type { InstanceRegistry } from '../../discovery/registry/instance-registry.js';
import type { ServiceDirectory } from '../../discovery/service-directory.js';
import type { NacosSettings } from '../options/settings.js';
import type { NacosRegistration } from '../../registration/nacos-registration.js';
import type { ReplicaManager } from '../../coordination/replicas/replica.manager.js';
import type { ServerListManager } from '../../transport/server-list/server-list.manager.js';
import type { Transport } from '../../transport/transport.js';

/** What the status is read from. It keeps no state of its own, so it costs nothing until it is asked. */
export interface StatusParts {
  readonly name: string | undefined;
  readonly settings: NacosSettings;
  readonly context: ClientContext;
  readonly servers: ServerListManager;
  readonly transport: Transport;
  readonly documents: DocumentStore;
  readonly directory: ServiceDirectory;
  readonly balancers: Balancers;
  readonly registry: InstanceRegistry;
  readonly registration: NacosRegistration;
  readonly elections: LeaderElection;
  readonly replicas: ReplicaManager;
}
