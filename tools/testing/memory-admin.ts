import { type Page, type PageRequest, slicePage } from '../../lib/common/paging.js';
import { defaultType } from '../embedded/document-type.js';
import type { Revision as Change } from '../embedded/history.js';
import type {
  DocumentListener,
  DocumentSummary,
  GrayVariant,
  ListScope,
  NamespaceSummary,
  Revision,
  RevisionContent,
  ServiceSubscriber,
  ServiceSummary,
} from '../../lib/transport/protocol/admin.js';
import type { DocumentKey } from '../../lib/transport/protocol/document.js';
import type { Instance } from '../../lib/transport/protocol/instance.js';
import { DEFAULT_NAMESPACE } from '../../lib/transport/protocol/names.js';
import type {
  ConfigAdminTransport,
  FullDocument,
  NamespacedService,
  NamingAdminTransport,
} from '../../lib/transport/admin/admin-transport.js';
import type { MemoryConfig } from './memory-config.js';
import type { MemoryNaming } from './memory-naming.js';

/** The app under test, which is the only client. */
export interface OnlyClient {
  readonly ip: string;
  readonly appName?: string;
  readonly configNamespace: string;
  readonly namingNamespace: string;
}

/** Answers `NacosAdmin` from the documents of the test double. */
export class MemoryConfigAdmin implements ConfigAdminTransport {
  private readonly createdNames = new Map<string, string>();

  constructor(
    private readonly config: MemoryConfig,
    private readonly client: OnlyClient,
  ) {}

  async listNamespaces(): Promise<NamespaceSummary[]> {
    const { configNamespace, namingNamespace } = this.client;
    const ofDocuments = this.config.names().map(({ namespace }) => namespace);
    const ids = [DEFAULT_NAMESPACE, configNamespace, namingNamespace, ...this.createdNames.keys(), ...ofDocuments];
    return Array.from(new Set(ids), (id) => ({
      id,
      name: this.createdNames.get(id) ?? id,
      documentCount: ofDocuments.filter((namespace) => namespace === id).length,
    }));
  }

  async createNamespace(id: string, name: string): Promise<void> {
    this.createdNames.set(id, name);
  }

  async listDocuments({ namespace }: ListScope, page: PageRequest): Promise<Page<DocumentSummary>> {
    const names = this.config.names().filter((name) => name.namespace === namespace);
    const summaries = names.map(({ name: dataId, group }) => {
      const { type, md5 } = this.documentAt({ dataId, group, namespace })!;
      return { dataId, group, namespace, type, md5 };
    });
    return slicePage(summaries, page);
  }

  async readDocument(key: DocumentKey): Promise<FullDocument | undefined> {
    return this.documentAt(key);
  }

  async readBeta(key: DocumentKey): Promise<GrayVariant | undefined> {
    const beta = this.config.getVariant(key, 'beta');
    if (!beta) return undefined;
    const { content, md5, encryptedDataKey } = beta.body;
    return { ...key, variant: 'beta', content, md5, encryptedDataKey, betaIps: beta.rule.betaIps };
  }

  async listRevisions(key: DocumentKey, page: PageRequest): Promise<Page<Revision>> {
    return slicePage(this.config.history.of(key).map(toRevision), page);
  }

  async readRevision(key: DocumentKey, id: string): Promise<RevisionContent | undefined> {
    const change = this.config.history.get(key, Number(id));
    if (!change) return undefined;
    const { content, type, description, encryptedDataKey = '' } = (change.before ?? change.after)!;
    return { ...toRevision(change), content, type, description, encryptedDataKey };
  }

  async listListeners(key: DocumentKey): Promise<DocumentListener[]> {
    const md5 = this.config.listenedMd5Of(key);
    return md5 === undefined ? [] : [{ ip: this.client.ip, md5 }];
  }

  private documentAt(key: DocumentKey): FullDocument | undefined {
    const stored = this.config.getBase(key);
    return stored && { ...key, ...stored, type: stored.type ?? defaultType(key.dataId) };
  }
}

function toRevision({ id, at, action }: Change): Revision {
  return { id: String(id), action, at: new Date(at), isGray: false };
}

/** Answers `NacosAdmin` from the services of the test double, which are all in the app's namespace. */
export class MemoryNamingAdmin implements NamingAdminTransport {
  constructor(
    private readonly naming: MemoryNaming,
    private readonly client: OnlyClient,
  ) {}

  async listServices({ namespace }: ListScope, page: PageRequest): Promise<Page<ServiceSummary>> {
    const keys = namespace === this.client.namingNamespace ? this.naming.keys() : [];
    const summaries = keys.map((key) => {
      const instances = this.naming.get(key);
      const healthyCount = instances.filter(({ healthy }) => healthy).length;
      return { ...key, namespace, instanceCount: instances.length, healthyCount };
    });
    return slicePage(summaries, page);
  }

  async listClusters(service: NamespacedService): Promise<string[]> {
    return [...new Set(this.instancesOf(service).map(({ clusterName }) => clusterName))];
  }

  async listInstances(service: NamespacedService, cluster: string, page: PageRequest): Promise<Page<Instance>> {
    const instances = this.instancesOf(service).filter(({ clusterName }) => clusterName === cluster);
    return slicePage(instances, page);
  }

  async updateInstance(service: NamespacedService, instance: Instance): Promise<void> {
    this.naming.update(service, instance);
  }

  async listSubscribers(service: NamespacedService, page: PageRequest): Promise<Page<ServiceSubscriber>> {
    const { ip, appName, namingNamespace } = this.client;
    const isSubscribed = service.namespace === namingNamespace && this.naming.isSubscribed(service);
    return slicePage(isSubscribed ? [{ ip, appName }] : [], page);
  }

  private instancesOf(service: NamespacedService): readonly Instance[] {
    return service.namespace === this.client.namingNamespace ? this.naming.get(service) : [];
  }
}
