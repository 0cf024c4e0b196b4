import type { ClientContext } from '../../common/client-context.js';
import { isClusterWorker } from '../../common/cluster-worker.js';
import { NacosError } from '../../common/nacos.error.js';
import type { NamingService } from '../../discovery/naming.service.js';
import { HttpClient } from '../../transport/open-api/http-client.js';
import { ClusterMembership } from './cluster-membership.js';
import { type Membership, StandaloneMembership } from './membership.js';
import type { ReplicaSettings } from './replicas.options.js';

interface ReplicaParts {
  /** Of the module. */
  readonly name: string | undefined;
  readonly requestTimeoutMs: number;
  readonly naming: NamingService;
  readonly context: ClientContext;
}

/** Express ignores letter case in paths, and the names of modules do not. */
export function statusPathOf(name: string | undefined): string {
  const suffix = name === undefined ? '' : `-${name.replace(/[A-Z]/g, (letter) => `~${letter.toLowerCase()}`)}`;
  return `/nacos-nest/replicas${suffix}/status`;
}

export function createMembership(
  settings: ReplicaSettings | undefined,
  { name, requestTimeoutMs, naming, context }: ReplicaParts,
): Membership {
  const { lifetime } = context;
  if (!settings) return lifetime.own(new StandaloneMembership(context));
  if (isClusterWorker()) {
    throw new NacosError(
      'INVALID_OPTIONS',
      'The option replicas cannot be used in a worker of a Node or pm2 cluster: the workers share one address, and ' +
        "would all own the same keys. Run each replica as a process with its own port, as pm2's fork mode does.",
    );
  }
  const { members, expiryMs, tls } = settings;
  const membership = new ClusterMembership({
    settings,
    path: statusPathOf(name),
    timeoutMs: Math.min(requestTimeoutMs, expiryMs),
    // Not the client for Nacos, whose CA and client certificate are not meant for the peers.
    http: lifetime.own(new HttpClient(tls)),
    instances$: 'service' in members ? naming.watch(members.service, { group: members.group }) : undefined,
    isListStale: () => 'service' in members && context.problems.count('connection') > 0,
    context,
  });
  return lifetime.own(membership);
}
