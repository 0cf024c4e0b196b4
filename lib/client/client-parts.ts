import type { CallTransport } from '../calls/http/service-http.js';
import { NacosHttpService } from '../calls/nacos-http.service.js';
import { announceClient } from '../calls/open-clients.js';
import { type ClientContext, createContext } from '../common/client-context.js';
import { Lifetime } from '../common/lifetime.js';
import type { Clock } from '../common/clock.js';
import type { Log } from '../common/log.js';
import { NacosError } from '../common/nacos.error.js';
import { CacheFolder, claimFolder } from '../common/storage/cache-folder.js';
import { DocumentStore } from '../config/documents/document-store.js';
import { type LayerSpec, planAllLayers } from '../config/layers/layer-plan.js';
import { LayerStack } from '../config/layers/layer-stack.js';
import { LeaderElection } from '../coordination/election/leader-election.js';
import { ClusterMembership } from '../coordination/replicas/cluster-membership.js';
import { createStandalone, type ReplicaManager } from '../coordination/replicas/replica.manager.js';
import { BalancerRegistry } from '../discovery/balancer/balancer-registry.js';
import { CallContext } from '../discovery/balancer/call-context.js';
import { NamingService } from '../discovery/naming.service.js';
import { InstanceRegistry } from '../discovery/registry/instance-registry.js';
import { ServiceDirectory } from '../discovery/service-directory.js';
import { hideEmptyServices } from '../discovery/service-names.js';
import { Acknowledger } from '../registration/acknowledger.js';
import { Host } from '../registration/host.js';
import { McpRegistry } from '../registration/mcp/mcp.registry.js';
import { NacosRegistration } from '../registration/nacos-registration.js';
import { DisabledTransport } from '../transport/disabled.transport.js';
import { GrpcTransport } from '../transport/grpc/grpc.transport.js';
import { HttpTransport } from '../transport/http/http.transport.js';
import { HttpClient } from '../transport/open-api/http-client.js';
import { PatternWatcher } from '../transport/pattern-watcher.js';
import { MAX_LIST_BYTES } from '../transport/server-list/list-text.js';
import { ServerListManager } from '../transport/server-list/server-list.manager.js';
import {
  clusterConfSource,
  endpointSource,
  type FetchText,
  fixedSource,
} from '../transport/server-list/server-sources.js';
import type { Transport } from '../transport/transport.js';
import type { NacosSettings } from './options/settings.js';

/** What the layer above gives to a client. */
export interface ClientSetup {
  readonly settings: NacosSettings;
  readonly log: Log;
  /** The name of a further `NacosModule`. */
  readonly name?: string;
  /** The app whose server is registered. Default: one with no server. */
  readonly host?: Host;
  /** How Nacos is reached. Default: over the network, as the settings say. */
  readonly transport?: Transport;
  /** How the instances of a service are reached. Default: over the client's own connections. */
  readonly callTransport?: CallTransport;
  /** The documents and files of the merged values, lowest first. Default: those that the settings name. */
  readonly layers?: readonly LayerSpec[];
  /** Default: that of the system. */
  readonly clock?: Clock;
}

/** What `NacosClient`, the Nest layer, the jobs and the tools need of a client, in the order in which it is built. */
export interface ClientParts {
  readonly name: string | undefined;
  readonly settings: NacosSettings;
  readonly context: ClientContext;
  readonly host: Host;
  readonly cache: CacheFolder;
  readonly http: HttpClient;
  readonly servers: ServerListManager;
  readonly transport: Transport;
  readonly documents: DocumentStore;
  readonly layers: LayerStack;
  readonly elections: LeaderElection;
  readonly registry: InstanceRegistry;
  readonly directory: ServiceDirectory;
  readonly balancers: BalancerRegistry;
  readonly documentPatterns: PatternWatcher;
  readonly naming: NamingService;
  readonly calls: NacosHttpService;
  readonly registration: NacosRegistration;
  readonly mcp: McpRegistry;
  /** Missing where this process is standalone. */
  readonly replicas?: ClusterMembership;
  readonly replicaManager: ReplicaManager;
}

/** Builds the parts, each after those that it needs. Nothing is read or dialled yet. */
export function createParts(setup: ClientSetup): ClientParts {
  const { settings, log, name, host = new Host(log) } = setup;
  const context = createContext(log, setup.clock);
  const { lifetime, problems } = context;
  // It outlives all other parts, whose subscribers complete in their own contexts.
  const callContext = lifetime.own(new CallContext(settings.naming.calls.propagate, settings.naming.lanes));

  // A client closes in three stages. First come the features, which may still write to Nacos. Then the network closes,
  // and last the disk, to which both write. Within a stage, a part closes before those that it was built from.
  const disk = lifetime.own(new Lifetime());
  const network = lifetime.own(new Lifetime());

  const cache = disk.own(new CacheFolder(claimFolder(settings.cacheRoot, settings.cacheRoute), problems));
  cache.lost$.subscribe(() => claimFolder(cache.root, settings.cacheRoute));
  const http = network.own(new HttpClient(settings.connection.tls));
  const servers = network.own(createServerList(settings, context, http, cache));
  const transport = network.own(setup.transport ?? createTransport(settings, context, http, servers));

  const documents = lifetime.own(new DocumentStore(transport.config, cache, settings, problems));
  const layerSpecs = setup.layers ?? planAllLayers(settings);
  const layers = lifetime.own(new LayerStack(layerSpecs, { documents, transport, cache, settings, context, name }));
  const { namespace, enabled } = settings;
  if (enabled && settings.config.acknowledge) {
    lifetime.own(new Acknowledger(layers, transport.naming, settings.connection, problems));
  }
  const elections = lifetime.own(
    new LeaderElection({ transport: transport.config, context, namespace, enabled, host }),
  );

  const registry = lifetime.own(
    new InstanceRegistry(transport.naming, problems, (id, writes) => directory.recordWrites(id, writes)),
  );
  const directory = lifetime.own(new ServiceDirectory(transport.naming, settings.naming, cache, context));
  const balancers = lifetime.own(new BalancerRegistry(directory, settings.naming, context, callContext));
  const documentPatterns = lifetime.own(new PatternWatcher('config', transport.patterns?.config, problems));
  const serviceNames =
    transport.patterns && hideEmptyServices(transport.patterns.naming, transport, directory, problems);
  const servicePatterns = lifetime.own(new PatternWatcher('naming', serviceNames, problems));
  const naming = new NamingService(registry, directory, transport.naming, settings.naming, balancers, servicePatterns);
  const calls = lifetime.own(new NacosHttpService(naming, settings.naming.calls, setup.callTransport));
  lifetime.own(announceClient({ name, naming, balancers, servesGrpc: settings.naming.grpcResolver }));

  const core = { name, settings, context, cache, servers, transport, registry, directory, balancers };
  const registration = lifetime.own(new NacosRegistration(settings.registration, { ...core, host }));
  const mcp = new McpRegistry({ ...core, registration, namespace: settings.naming.namespace });
  const replicas = settings.replicas && new ClusterMembership(settings.replicas, naming, context);
  const replicaManager = lifetime.own(replicas?.manager ?? createStandalone(context));

  const features = { documents, layers, elections, documentPatterns, naming, calls, registration, mcp, replicaManager };
  return { ...core, ...features, host, http, replicas };
}

function createServerList(
  { serverList: list, connection }: NacosSettings,
  context: ClientContext,
  http: HttpClient,
  cache: CacheFolder,
): ServerListManager {
  if (list.kind === 'fixed') return new ServerListManager(fixedSource(list.servers), context);
  if (list.kind === 'file') return new ServerListManager(clusterConfSource(list.path), context);

  const fetchText: FetchText = async (url, query) => {
    const request = { url, query, timeoutMs: connection.requestTimeoutMs, maxReplyBytes: MAX_LIST_BYTES };
    const { status, text } = await http.send({ method: 'GET', ...request });
    if (status !== 200) throw new NacosError('UNAVAILABLE', `it answered ${status}`);
    return text;
  };
  return new ServerListManager(endpointSource(list.url, fetchText, cache), context);
}

function createTransport(
  { enabled, connection: settings }: NacosSettings,
  context: ClientContext,
  http: HttpClient,
  servers: ServerListManager,
): Transport {
  if (!enabled) return new DisabledTransport(context.problems);
  const parts = { settings, servers, http, context };
  return settings.transport === 'grpc' ? new GrpcTransport(parts) : new HttpTransport(parts);
}
