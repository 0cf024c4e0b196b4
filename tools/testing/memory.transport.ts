import { NEVER, type Observable } from 'rxjs';
import type { DocumentOptions } from '../../lib/config/config.types.js';
import { planLayers } from '../../lib/config/layers/layer-plan.js';
import { checkServer } from '../../lib/registration/mcp/mcp.options.js';
import { instancesIn } from '../../lib/discovery/fixed-services.js';
import type { ServiceOptions } from '../../lib/discovery/naming.options.js';
import type { DocumentKey } from '../../lib/transport/protocol/document.js';
import type { PatternKind } from '../../lib/transport/protocol/fuzzy-watch.js';
import { parseServiceId, serviceId, type ServiceKey } from '../../lib/transport/protocol/instance.js';
import { checkName, DEFAULT_GROUP, normalizeNamespace } from '../../lib/transport/protocol/names.js';
import type { AdminTransport } from '../../lib/transport/admin/admin-transport.js';
import type { McpTransport, PatternTransport } from '../../lib/transport/optional-features.js';
import type { Send } from '../../lib/common/http/sender.js';
import type { RequestRecord, Transport } from '../../lib/transport/transport.js';
import { type FakeService, senderFor } from './fake-service.js';
import { MemoryConfigAdmin, MemoryNamingAdmin } from './memory-admin.js';
import { MemoryConfig } from './memory-config.js';
import { MemoryConnection } from './memory-connection.js';
import { MemoryMcp } from './memory-mcp.js';
import { MemoryNaming } from './memory-naming.js';
import { MemoryPatterns } from './memory-patterns.js';
import type { OfflineSettings } from './offline-settings.js';
import type { FakeInstance, FakeMcpServer, FakeNacosState } from './testing.options.js';
import { TestValues } from './test-values.js';

/** Stands for a service that is answered for. No DNS knows the name. */
const FAKE_INSTANCE = 'fake.invalid:80';
const DEFAULT_CLIENT_IP = '127.0.0.1';

/** A Nacos in memory, behind the interface of the network. */
export class MemoryTransport implements Transport {
  private readonly connection = new MemoryConnection();
  private readonly values = new TestValues();

  readonly config: MemoryConfig;
  readonly naming = new MemoryNaming(this.connection);
  readonly mcp = new MemoryMcp(this.connection);
  readonly requests$: Observable<RequestRecord> = NEVER;
  readonly connections = [this.connection];
  readonly stateChanged$: Observable<void> = NEVER;
  /** Answer calls in place of the network, by service id. */
  readonly stubs = new Map<string, Send>();

  constructor(
    private readonly settings: OfflineSettings,
    { config = {}, documents = {}, services = {}, answers = {}, mcpServers = [] }: FakeNacosState,
  ) {
    const { clientIp = DEFAULT_CLIENT_IP, tag } = settings.connection.gray ?? {};
    this.config = new MemoryConfig(this.connection, { clientIp, tag });
    this.mergeValues(config);
    for (const [dataId, content] of Object.entries(documents)) this.config.set(this.documentKeyOf(dataId), content);
    for (const [service, instances] of Object.entries(services)) this.setInstances(service, instances);
    for (const [service, answer] of Object.entries(answers)) this.answer(service, answer);
    for (const server of mcpServers) this.setMcpServer(server);
  }

  /** Gives the document that holds the values. */
  mergeValues(values: object): DocumentKey {
    const { key } = this.settings.topLayer;
    this.values.merge(values);
    this.config.set(key, this.values.toText());
    return key;
  }

  setInstances(service: string, instances: readonly FakeInstance[], options?: ServiceOptions): void {
    const checked = instances.flatMap((instance) => instancesIn(instance, this.settings.naming.cluster));
    this.naming.set(this.serviceKeyOf(service, options), checked);
  }

  answer(service: string, answer: FakeService, options?: ServiceOptions): void {
    const key = this.serviceKeyOf(service, options);
    this.stubs.set(serviceId(key), senderFor(answer));
    if (this.naming.get(key).length === 0) this.setInstances(service, [FAKE_INSTANCE], options);
  }

  setMcpServer({ service, ...options }: FakeMcpServer): void {
    const server = checkServer(options);
    const tools = server.tools.map((tool) => ({ ...tool, enabled: true }));
    this.mcp.set({ ...server, id: server.name, service: this.serviceKeyOf(service), tools, isLatest: true });
  }

  /** A dataId alone means the document that the app imports by that name, in whatever group. */
  documentKeyOf(dataId: string, options: DocumentOptions = {}): DocumentKey {
    const { config, namespace } = this.settings;
    const imported = planLayers(this.settings).findLast(({ key }) => key.dataId === dataId)?.key;
    return {
      dataId: checkName('dataId', dataId),
      group: checkName('group', options.group ?? imported?.group ?? config.group ?? DEFAULT_GROUP),
      namespace: checkName('namespace', normalizeNamespace(options.namespace ?? imported?.namespace ?? namespace)),
    };
  }

  serviceKeyOf(service: string, options: ServiceOptions = {}): ServiceKey {
    const { name, group } = parseServiceId(service, options.group ?? this.settings.naming.group);
    return { name: checkName('service', name), group: checkName('group', group) };
  }

  /** `refresh: false` ends the watch of a layer. */
  isPinned({ dataId }: DocumentKey): boolean {
    return planLayers(this.settings).some(({ key, refresh }) => key.dataId === dataId && !refresh);
  }

  async openPatterns(kind: PatternKind): Promise<PatternTransport> {
    const { connection, config, naming } = this;
    if (kind === 'config') return new MemoryPatterns(connection, () => config.names(), config.written$);
    const { namespace } = this.settings.naming;
    return new MemoryPatterns(connection, () => naming.keys().map((key) => ({ ...key, namespace })), naming.written$);
  }

  async openMcp(): Promise<McpTransport> {
    return this.mcp;
  }

  async loadAdmin(): Promise<AdminTransport> {
    const { appName, namespace, naming, connection } = this.settings;
    const ip = connection.gray?.clientIp ?? DEFAULT_CLIENT_IP;
    const client = { ip, appName, configNamespace: namespace, namingNamespace: naming.namespace };
    return { config: new MemoryConfigAdmin(this.config, client), naming: new MemoryNamingAdmin(this.naming, client) };
  }

  async probeServers(): Promise<void> {}

  close(): void {
    this.connection.close();
  }
}
