import type {
  AdminDocument,
  DocumentListener,
  DocumentSummary,
  NamespaceSummary,
  Revision,
  RevisionContent,
  ServiceSubscriber,
  ServiceSummary,
} from '../../protocol/admin.js';
import type { DocumentKey } from '../../protocol/document.js';
import type { Instance, ServiceKey } from '../../protocol/instance.js';
import type { DocumentDetails } from '../transport.js';

export interface PageRequest {
  /** From 1. */
  readonly pageNo: number;
  readonly pageSize: number;
}

export interface Page<T> {
  readonly total: number;
  readonly items: readonly T[];
}

/** Without `group`, all groups. */
export interface ListScope {
  readonly namespace: string;
  readonly group?: string;
}

export interface NamespacedService extends ServiceKey {
  readonly namespace: string;
}

/** With the attributes that a publish must send again to keep them. */
export type FullDocument = AdminDocument & Pick<DocumentDetails, 'attributes'>;

export interface ConfigAdminTransport {
  listNamespaces(): Promise<NamespaceSummary[]>;
  createNamespace(id: string, name: string): Promise<void>;
  listDocuments(scope: ListScope, page: PageRequest): Promise<Page<DocumentSummary>>;
  readDocument(key: DocumentKey): Promise<FullDocument | undefined>;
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
