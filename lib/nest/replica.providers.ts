import type { Provider } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { getNacosToken } from './nacos-token.js';
import { NacosError } from '../common/nacos.error.js';
import { NamingService } from '../naming/naming.service.js';
import { ReplicaGroup } from '../replicas/replica-group.js';
import { ReplicaManager } from '../replicas/replica.manager.js';
import { Replicas, Standalone } from '../replicas/replicas.js';
import type { ReplicaSettings } from '../replicas/replicas.options.js';
import { ServerListManager } from '../server-list/server-list.manager.js';
import { HttpClient } from '../transport/open-api/http-client.js';
import { ModuleContext } from './module-context.js';
import { provide } from './provide.js';
import { ReplicaEndpoint, statusPathOf } from './replica-endpoint.js';

export function replicaProviders(name?: string): Provider[] {
  return [
    provide(name, Replicas, [NamingService], (context, naming) => {
      const { settings, lifetime, log } = context;
      return settings.replicas ? createGroup(context, settings.replicas, naming) : lifetime.own(new Standalone(log));
    }),

    provide(name, ReplicaManager, [Replicas], (_context, replicas) => new ReplicaManager(replicas)),

    {
      provide: getNacosToken(ReplicaEndpoint, name),
      inject: [
        HttpAdapterHost,
        ...[ModuleContext, Replicas, ServerListManager].map((type) => getNacosToken<unknown>(type, name)),
      ],
      useFactory: (host: HttpAdapterHost, context: ModuleContext, replicas: Replicas, servers: ServerListManager) =>
        replicas instanceof ReplicaGroup ? new ReplicaEndpoint(replicas, host, servers, context) : {},
    },
  ];
}

async function createGroup(
  context: ModuleContext,
  settings: ReplicaSettings,
  naming: NamingService,
): Promise<Replicas> {
  const { name, lifetime, log } = context;
  const { default: cluster } = await import('node:cluster');
  if (cluster.isWorker) {
    throw new NacosError(
      'INVALID_OPTIONS',
      'The option replicas cannot be used in a worker of a Node or pm2 cluster: the workers share one address, and ' +
        "would all own the same keys. Run each replica as a process with its own port, as pm2's fork mode does.",
    );
  }
  const { members, expiryMs, tls } = settings;
  const group = new ReplicaGroup({
    settings,
    path: statusPathOf(name),
    timeoutMs: Math.min(context.settings.connection.requestTimeoutMs, expiryMs),
    // Not the client for Nacos, whose CA and client certificate are not meant for the peers.
    http: lifetime.own(new HttpClient(tls)),
    instances$: 'service' in members ? naming.watch(members.service, { group: members.group }) : undefined,
    log,
  });
  await lifetime.own(group).prepare();
  return group;
}
