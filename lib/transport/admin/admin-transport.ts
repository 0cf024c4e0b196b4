import type { Page, PageRequest } from '../../common/paging.js';
import type {
  AdminDocument,
  DocumentListener,
  DocumentSummary,
  GrayVariant,
  ListScope,
  NamespaceSummary,
  Revision,
  RevisionContent,
  ServiceSubscriber,
  ServiceSummary,
} from '../protocol/admin.js';
import type { DocumentKey } from '../protocol/document.js';
import type { Instance, ServiceKey } from '../protocol/instance.js';

export interface NamespacedService extends ServiceKey {
  readonly namespace: string;
}

/** With the attributes that a publish must send again to keep them. */
export type FullDocument = AdminDocument & { readonly attributes?: Readonly<Record<string, string | undefined>> };

export interface ConfigAdminTransport {
  listNamespaces(): Promise<NamespaceSummary[]>;
  createNamespace(id: string, name: string): Promise<void>;
  listDocuments(scope: ListScope, page: PageRequest): Promise<Page<DocumentSummary>>;
  readDocument(key: DocumentKey): Promise<FullDocument | undefined>;
  readBeta(key: DocumentKey): Promise<GrayVariant | undefined>;
  /** Newest first. */
  listRevisions(key: DocumentKey, page: PageRequest): Promise<Page<Revision>>;
  readRevision(key: DocumentKey, id: string): Promise<RevisionContent | undefined>;
  listListeners(key: DocumentKey): Promise<DocumentListener[]>;
}

export interface NamingAdminTransport {
  /** It may also give services of groups with a similar name. */
  listServices(scope: ListScope, page: PageRequest): Promise<Page<ServiceSummary>>;
  listClusters(service: NamespacedService): Promise<string[]>;
  /** Those that are offline too. */
  listInstances(service: NamespacedService, cluster: string, page: PageRequest): Promise<Page<Instance>>;
  /** Sets the weight and `enabled`, and the metadata only if `withMetadata`. */
  updateInstance(service: NamespacedService, instance: Instance, withMetadata: boolean): Promise<void>;
  listSubscribers(service: NamespacedService, page: PageRequest): Promise<Page<ServiceSubscriber>>;
}

/** Operators' requests. They go to the HTTP port, also where the client speaks gRPC. */
export interface AdminTransport {
  readonly config: ConfigAdminTransport;
  readonly naming: NamingAdminTransport;
}
