import { type FactoryProvider, type InjectionToken, Logger, Module, type Provider, type Type } from '@nestjs/common';
import { HttpAdapterHost, LazyModuleLoader, ModulesContainer } from '@nestjs/core';
import { NacosAdmin } from '../admin/nacos-admin.js';
import { NacosGrpcResolver } from '../calls/nacos-grpc-resolver.js';
import { NacosHttpService } from '../calls/nacos-http.service.js';
import type { ClientSetup } from '../client/client-parts.js';
import { NacosClient } from '../client/nacos-client.js';
import { resolveSettings } from '../client/options/settings.js';
import { NacosHealthIndicator } from '../client/status/nacos-health.indicator.js';
import { NacosStatus } from '../client/status/nacos-status.js';
import { hideFields } from '../common/hide-fields.js';
import { NacosError } from '../common/nacos.error.js';
import { ConfigManager } from '../config/config.manager.js';
import { LeaderElection } from '../coordination/election/leader-election.js';
import { ReplicaManager } from '../coordination/replicas/replica.manager.js';
import { CallContext } from '../discovery/balancer/call-context.js';
import { NamingService } from '../discovery/naming.service.js';
import { McpRegistry } from '../registration/mcp/mcp.registry.js';
import { NacosRegistration } from '../registration/nacos-registration.js';
import { ServerListManager } from '../transport/server-list/server-list.manager.js';
import { ContextHook } from './calls/context-hook.js';
import { ClientLifecycle } from './client-lifecycle.js';
import { findNamespaceBindings } from './config/bridge/bridge.module.js';
import { NestHost } from './host/nest-host.js';
import { findBindings, MemberExplorer } from './member-explorer.js';
import { getNacosToken } from './nacos-token.js';
import { ReplicaEndpoint } from './replica-endpoint.js';
import { wrappersIn } from './wrappers.js';

type OptionsFactory = Pick<FactoryProvider, 'inject' | 'useFactory'>;
type ModuleSetup = Omit<ClientSetup, 'log' | 'name' | 'host'>;

/** Turns the options of a module into its client's settings, and whatever else the client is built with. */
export type SetupFactory = (options: unknown, name: string | undefined) => ModuleSetup | Promise<ModuleSetup>;

export const SETUP_FACTORY = Symbol.for('The setup of a NacosClient');

const setupFromEnvironment: SetupFactory = (options, name) => ({
  settings: resolveSettings(options, process.env, name),
});

/** Every `NacosModule` imports it, so that one override reaches all of them, also those that are loaded lazily. */
@Module({ providers: [{ provide: SETUP_FACTORY, useValue: setupFromEnvironment }], exports: [SETUP_FACTORY] })
export class NacosSetupModule {}

/** Each provider, how it is built from the client, and what else that needs. */
const PROVIDERS: readonly (readonly [
  Type,
  (client: NacosClient, ...injected: never[]) => object,
  ...InjectionToken[],
])[] = [
  [ConfigManager, ({ config }) => config],
  [NamingService, ({ naming }) => naming],
  [LeaderElection, ({ elections }) => elections],
  [ServerListManager, ({ servers }) => servers],
  [NacosAdmin, ({ admin }) => admin],
  [NacosStatus, ({ status }) => status],
  [NacosHealthIndicator, ({ status, parts }) => new NacosHealthIndicator(status, parts.host)],
  [NacosHttpService, ({ parts }) => parts.calls],
  [CallContext, ({ parts }) => parts.balancers.context],
  [NacosRegistration, ({ parts }) => parts.registration],
  [McpRegistry, ({ mcp }) => mcp],
  [ReplicaManager, ({ parts }) => parts.replicaManager],
  [NacosGrpcResolver, () => new NacosGrpcResolver()],
  // Users do not inject these. They tie the client to the host app.
  [ContextHook, ({ parts }, host) => new ContextHook(parts.balancers.context, host), HttpAdapterHost],
  [MemberExplorer, (client, all, lazy) => new MemberExplorer(client, all, lazy), ModulesContainer, LazyModuleLoader],
  [ReplicaEndpoint, buildEndpoint, HttpAdapterHost],
];

/** Builds the module's client, and gives it to other providers once its config is loaded. */
export function clientProviders(name: string | undefined, { inject = [], useFactory }: OptionsFactory): Provider[] {
  const lifecycleToken = getNacosToken(ClientLifecycle, name);
  const build = async (
    modules: ModulesContainer,
    host: NestHost,
    createSetup: SetupFactory,
    ...injected: unknown[]
  ): Promise<ClientLifecycle> => {
    if ([...modules.values()].filter((module) => module.hasProvider(lifecycleToken)).length > 1) throw setUpTwice(name);
    const options = await useFactory(...injected);
    const setup = await createSetup(options, name);
    const log = new Logger(name === undefined ? 'Nacos' : `Nacos:${name}`);
    return new ClientLifecycle(new NacosClient({ ...setup, log, name, host }), modules);
  };
  const load = async ({ client }: ClientLifecycle, modules: ModulesContainer): Promise<NacosClient> => {
    await client.load(async () => [
      ...findBindings(wrappersIn(modules), name),
      ...(await findNamespaceBindings(modules, name)),
    ]);
    return client;
  };
  return [
    { provide: lifecycleToken, inject: [ModulesContainer, NestHost, SETUP_FACTORY, ...inject], useFactory: build },
    { provide: getNacosToken(NacosClient, name), inject: [lifecycleToken, ModulesContainer], useFactory: load },
  ];
}

function setUpTwice(name: string | undefined): NacosError {
  const which = name === undefined ? 'with no name' : `with the name "${name}"`;
  const message = `NacosModule is set up twice ${which}. It is global: import it once, or give each a name.`;
  return new NacosError('INVALID_OPTIONS', message);
}

function buildEndpoint({ parts }: NacosClient, host: HttpAdapterHost): object {
  return parts.replicas ? new ReplicaEndpoint(parts.replicas, host, parts) : {};
}

export function providersFromClient(name: string | undefined): Provider[] {
  return PROVIDERS.map(([type, build, ...inject]) => ({
    provide: getNacosToken(type, name),
    inject: [getNacosToken(NacosClient, name), ...inject],
    useFactory: (client: NacosClient, ...injected: never[]) => hideFields(build(client, ...injected)),
  }));
}
