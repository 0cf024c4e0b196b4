// Not the global one, which fake timers replace.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { NacosClient } from '../../lib/client/nacos-client.js';
import type { Send } from '../../lib/common/http/sender.js';
import { quote } from '../../lib/common/log.js';
import { closedError, NacosError } from '../../lib/common/nacos.error.js';
import type { DocumentOptions } from '../../lib/config/config.types.js';
import { planLayers } from '../../lib/config/layers/layer-plan.js';
import { isPlainObject } from '../../lib/config/values/scalar.js';
import { DEFAULT_LEASE_MS, formatRecord, parseRecord } from '../../lib/coordination/election/lease-record.js';
import { instancesIn } from '../../lib/discovery/fixed-services.js';
import type { ServiceOptions } from '../../lib/discovery/naming.options.js';
import { checkServer, type McpLookupOptions } from '../../lib/registration/mcp/mcp.options.js';
import { documentId, type DocumentKey } from '../../lib/transport/protocol/document.js';
import { type GrayOptions, variantNamed } from '../../lib/transport/protocol/gray-rule.js';
import { toGrayName } from '../../lib/transport/protocol/gray.js';
import { type Instance, instanceId, parseServiceId, serviceId } from '../../lib/transport/protocol/instance.js';
import { checkName, DEFAULT_GROUP, normalizeNamespace } from '../../lib/transport/protocol/names.js';
import { checkRegistration } from '../memory/checks.js';
import { McpServers } from '../memory/mcp-servers.js';
import type { ServiceRef } from '../memory/registry.js';
import { type FakeService, senderFor } from './fake-service.js';
import { releaseMcpServer } from './memory-features.js';
import type { MemorySession } from './memory-session.js';
import type { OfflineSettings } from './offline-setup.js';
import { TestValues } from './test-values.js';
import type { FakeInstance, FakeMcpServer, FakeNacosState } from './testing.options.js';

/** Stands for a service that is answered for. No DNS knows the name. */
const FAKE_INSTANCE = 'fake.invalid:80';
const OWNER = 'the test';
const OTHER_REPLICA = 'another replica';

/**
 * Changes what the app finds in Nacos. Each change resolves once the app has it. A config edit that the app refuses
 * rejects with the reason, and stays in the fake until it is mended, as it would on a server.
 */
export class FakeNacos {
  /** @internal Missing until the app is built. */
  client?: NacosClient;
  /** @internal By service id. */
  readonly answers = new Map<string, Send>();
  private readonly values = new TestValues();
  /** The instances that the test has set, by service id. */
  private readonly instances = new Map<string, readonly Instance[]>();

  /** @internal */
  constructor(
    private readonly session: MemorySession,
    private readonly settings: OfflineSettings,
  ) {}

  /** @internal */
  async seed({
    config = {},
    documents = {},
    services = {},
    answers = {},
    mcpServers = [],
  }: FakeNacosState): Promise<void> {
    const { namespace, naming } = this.settings;
    await this.session.request((nacos) => [namespace, naming.namespace].map((id) => nacos.createNamespace(id)));
    await this.setConfig(config);
    for (const [dataId, content] of Object.entries(documents)) await this.setDocument(dataId, content);
    for (const [service, instances] of Object.entries(services)) await this.setInstances(service, instances);
    for (const [service, answer] of Object.entries(answers)) await this.answer(service, answer);
    for (const server of mcpServers) await this.setMcpServer(server);
  }

  /** Merges values into those set so far, as one edit. `undefined` removes a key. */
  async setConfig(values: object): Promise<void> {
    if (!isPlainObject(values)) throw new NacosError('INVALID_ARGUMENT', 'The values must be an object.');
    const { key } = this.settings.valuesLayer;
    this.values.merge(values);
    await this.session.request((nacos) => nacos.publish(key, this.values.toText()));
    await this.untilApplied(key);
  }

  /** With `betaIps` or `tag`, it sets a gray variant. */
  async setDocument(
    dataId: string,
    content: string,
    options: DocumentOptions & GrayOptions & { type?: string } = {},
  ): Promise<void> {
    const key = this.resolveDocument(dataId, options);
    await this.session.request((nacos) => nacos.publish(key, content, options));
    await this.untilApplied(key);
  }

  async removeDocument(dataId: string, options?: DocumentOptions): Promise<void> {
    const key = this.resolveDocument(dataId, options);
    await this.session.request((nacos) => nacos.documents.remove(nacos.checkDocument(key)));
    await this.untilApplied(key);
  }

  /** Stops the beta, or with `tag` the variant for that tag. */
  async stopGray(dataId: string, options: DocumentOptions & { tag?: string } = {}): Promise<void> {
    const key = this.resolveDocument(dataId, options);
    await this.session.request(({ documents }) => documents.gray.stop(key, toGrayName(variantNamed(options.tag))));
    await this.untilApplied(key);
  }

  /** The text of a document, such as one that the app has published. */
  getDocument(dataId: string, options?: DocumentOptions): string | undefined {
    const { nacos, identity } = this.session;
    return nacos.documents.servedTo(this.resolveDocument(dataId, options), identity)?.content;
  }

  /** Replaces the instances set so far. Those that the app has registered stay. */
  async setInstances(service: string, instances: readonly FakeInstance[], options?: ServiceOptions): Promise<void> {
    if (!Array.isArray(instances)) throw new NacosError('INVALID_ARGUMENT', 'The instances must be a list.');
    const ref = this.resolveService(service, options);
    const wanted = instances.flatMap((instance: FakeInstance) => instancesIn(instance, this.settings.naming.cluster));
    await this.session.request(async (nacos) => {
      const { registry } = nacos;
      nacos.checkService(ref);
      for (const instance of wanted) checkRegistration(nacos.checkInstance(instance));
      const ephemeral = wanted.filter((instance) => instance.ephemeral);
      if (ephemeral.length > 0) registry.fill(ref, OWNER, ephemeral);
      else registry.empty(ref, OWNER);
      // A persistent instance belongs to nobody, so that the app can deregister it.
      const before = this.instances.get(serviceId(ref)) ?? [];
      this.instances.set(serviceId(ref), wanted);
      await Promise.all([
        ...before.filter((one) => !one.ephemeral).map((one) => registry.deregisterPersistent(ref, one)),
        ...wanted.filter((one) => !one.ephemeral).map((one) => registry.registerPersistent(ref, one)),
      ]);
    });
    await nextTurn();
  }

  /** Answers the app's HTTP calls to a service from now on, with no socket. A service with no instances gets one. */
  async answer(service: string, answer: FakeService, options?: ServiceOptions): Promise<void> {
    if (typeof answer !== 'function') throw new NacosError('INVALID_ARGUMENT', 'The answer must be a function.');
    this.answers.set(serviceId(this.resolveService(service, options)), senderFor(answer));
    if (this.getInstances(service, options).length === 0) await this.setInstances(service, [FAKE_INSTANCE], options);
  }

  /** All instances of a service: those that the test has set, then those that the app has registered. */
  getInstances(service: string, options?: ServiceOptions): readonly Instance[] {
    const ref = this.resolveService(service, options);
    const ownIds = new Set(this.instances.get(serviceId(ref))?.map(instanceId));
    const rank = (instance: Instance): number => (ownIds.has(instanceId(instance)) ? 0 : 1);
    return this.session.nacos.registry.instances(ref).sort((one, other) => rank(one) - rank(other));
  }

  /** The app leads every election, until this says that another replica does. */
  async setLeader(election: string, isLeader: boolean): Promise<void> {
    const { leases } = this.client!.elections;
    const lease = leases.get('election', election);
    const { key } = lease.document;
    const { holder, term = 0 } = parseRecord(this.getDocument(key.dataId, key) ?? '') ?? {};
    if (isLeader !== (holder === OTHER_REPLICA)) return;
    const record = { holder: isLeader ? null : OTHER_REPLICA, term: term + 1, leaseMs: DEFAULT_LEASE_MS };
    await this.session.request((nacos) => nacos.publish(key, formatRecord(record)));
    await leases.run(lease);
  }

  /** Adds a version of another app's MCP server, or replaces it. */
  async setMcpServer({ service, ...options }: FakeMcpServer): Promise<void> {
    const server = checkServer(options);
    const tools = server.tools.map((tool) => ({ ...tool, enabled: true }));
    const release = { ...server, id: '', service: this.resolveService(service), tools, isLatest: true };
    await releaseMcpServer(this.session, release, true);
    await nextTurn();
  }

  /** Switches an MCP tool on or off, as an operator does. The default version is the latest. */
  async switchMcpTool(
    server: string,
    tool: string,
    enabled: boolean,
    { version }: McpLookupOptions = {},
  ): Promise<void> {
    const servers = new McpServers(this.session.nacos.documents, this.session.namingNamespace);
    if (!servers.has(server, version))
      throw new NacosError('INVALID_ARGUMENT', `There is no MCP server ${quote(server)}.`);
    await this.session.request(() => servers.switchTool(server, version, tool, enabled));
    await nextTurn();
  }

  /** A dataId alone means the document that the app imports by that name, in whatever group. */
  private resolveDocument(dataId: string, options: DocumentOptions = {}): DocumentKey {
    const { config, namespace } = this.settings;
    const imported = planLayers(this.settings).findLast(({ key }) => key.dataId === dataId)?.key;
    return {
      dataId: checkName('dataId', dataId),
      group: checkName('group', options.group ?? imported?.group ?? config.group ?? DEFAULT_GROUP),
      namespace: checkName('namespace', normalizeNamespace(options.namespace ?? imported?.namespace ?? namespace)),
    };
  }

  private resolveService(service: string, options: ServiceOptions = {}): ServiceRef {
    const { namespace, group: defaultGroup } = this.settings.naming;
    const { name, group } = parseServiceId(service, options.group ?? defaultGroup);
    return { namespace, name: checkName('service', name), group: checkName('group', group) };
  }

  private async untilApplied(key: DocumentKey): Promise<void> {
    // `refresh: false` ends the watch of a layer.
    const skipsLayer = planLayers(this.settings).some((layer) => layer.key.dataId === key.dataId && !layer.refresh);
    while (this.client) {
      await nextTurn();
      if (this.session.state.state === 'closed') throw closedError();
      const md5 = this.session.nacos.documents.servedMd5(key, this.session.identity);
      const views = this.client.parts.documents
        .statuses()
        .filter((view) => documentId(view) === documentId(key) && !(skipsLayer && view.role === 'layer'));
      const rejection = views.find((view) => view.rejection?.md5 === md5)?.rejection;
      if (rejection) throw new NacosError(rejection.code, `The app rejected the edit. ${rejection.reason}`);
      if (views.every((view) => view.md5 === md5 && !view.rejection)) return;
    }
  }
}
