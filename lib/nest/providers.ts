import type { Provider, Type } from '@nestjs/common';
import { HttpAdapterHost, LazyModuleLoader, ModulesContainer } from '@nestjs/core';
import { NacosAdmin } from '../admin/nacos-admin.js';
import { CallContext } from '../discovery/balancer/call-context.js';
import { NacosGrpcResolver } from '../calls/nacos-grpc-resolver.js';
import { NacosHttpService } from '../calls/nacos-http.service.js';
import { NacosClient } from '../client/nacos-client.js';
import { hideFields } from '../common/hide-fields.js';
import { ConfigManager } from '../config/config.manager.js';
import { LeaderElection } from '../coordination/election/leader-election.js';
import { McpRegistry } from '../registration/mcp/mcp.registry.js';
import { NamingService } from '../discovery/naming.service.js';
import { NacosRegistration } from '../registration/nacos-registration.js';
import { ClusterMembership } from '../coordination/replicas/cluster-membership.js';
import { ReplicaManager } from '../coordination/replicas/replica.manager.js';
import { ServerListManager } from '../transport/server-list/server-list.manager.js';
import { NacosHealthIndicator } from '../client/status/nacos-health.indicator.js';
import { NacosStatus } from '../client/status/nacos-status.js';
import { ContextHook } from './calls/context-hook.js';
import { MemberExplorer } from './member-explorer.js';
import { getNacosToken } from './nacos-token.js';
import { ReplicaEndpoint } from './replica-endpoint.js';

interface App {
  readonly modules: ModulesContainer;
  readonly adapterHost: HttpAdapterHost;
  readonly lazyLoader: LazyModuleLoader;
}

/** Each provider that users inject, and where it comes from. */
const PROVIDERS: readonly (readonly [Type, (client: NacosClient) => object])[] = [
  [ConfigManager, ({ config }) => config],
  [NamingService, ({ naming }) => naming],
  [LeaderElection, ({ elections }) => elections],
  [ServerListManager, ({ servers }) => servers],
  [NacosAdmin, ({ admin }) => admin],
  [NacosStatus, ({ status }) => status],
  [NacosHealthIndicator, ({ parts }) => parts.health],
  [NacosHttpService, ({ parts }) => parts.calls],
  [CallContext, ({ parts }) => parts.balancers.context],
  [NacosRegistration, ({ parts }) => parts.registration],
  [McpRegistry, ({ mcp }) => mcp],
  [ReplicaManager, ({ parts }) => parts.replicaManager],
  [NacosGrpcResolver, () => new NacosGrpcResolver()],
];

/** The providers that tie the client to the host app. */
const HOST_HOOKS: readonly (readonly [Type, (client: NacosClient, app: App) => object])[] = [
  [ContextHook, ({ parts }, { adapterHost }) => new ContextHook(parts.balancers.context, adapterHost)],
  [MemberExplorer, (client, { modules, lazyLoader }) => new MemberExplorer(client, modules, lazyLoader)],
  [
    ReplicaEndpoint,
    ({ parts }, { adapterHost }) =>
      parts.replicas instanceof ClusterMembership ? new ReplicaEndpoint(parts.replicas, adapterHost, parts) : {},
  ],
];

export function providersFromClient(name: string | undefined): Provider[] {
  const clientToken = getNacosToken(NacosClient, name);
  const providers = PROVIDERS.map(([type, get]) => ({
    provide: getNacosToken(type, name),
    inject: [clientToken],
    useFactory: (client: NacosClient) => hideFields(get(client)),
  }));
  const hooks = HOST_HOOKS.map(([type, get]) => ({
    provide: getNacosToken(type, name),
    inject: [clientToken, ModulesContainer, HttpAdapterHost, LazyModuleLoader],
    useFactory: (
      client: NacosClient,
      modules: ModulesContainer,
      adapterHost: HttpAdapterHost,
      lazyLoader: LazyModuleLoader,
    ) => hideFields(get(client, { modules, adapterHost, lazyLoader })),
  }));
  return [...providers, ...hooks];
}
