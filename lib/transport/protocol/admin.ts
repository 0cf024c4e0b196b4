import type { Page, PageRequest } from '../../common/paging.js';
import { type DocumentKey, md5Of, type StoredDocument } from './document.js';
import type { DocumentVariant } from './gray.js';
import type { Instance, ServiceKey } from './instance.js';

/** Without `group`, all groups. */
export interface ListScope {
  readonly namespace: string;
  readonly group?: string;
}

export interface NamespaceSummary {
  /** What clients give as `namespace`. `public` for the default one. */
  readonly id: string;
  /** The display name. */
  readonly name: string;
  readonly documentCount: number;
}

export interface DocumentSummary extends DocumentKey {
  readonly type: string;
  readonly md5: string;
}

/** A document as the database holds it: never a gray variant, and still encrypted if it is. */
export interface AdminDocument extends DocumentKey, StoredDocument {
  readonly type: string;
  readonly description?: string;
  /** When it was last published, if the server tells. */
  readonly modifiedAt?: Date;
}

/** The text that a gray release gives to some clients in place of the document. */
export interface GrayVariant extends DocumentKey, Pick<StoredDocument, 'content' | 'md5' | 'encryptedDataKey'> {
  readonly variant: DocumentVariant;
  /** For a beta: the addresses of the clients that get it. */
  readonly betaIps?: readonly string[];
}

/** One change of a document. */
export interface Revision {
  readonly id: string;
  readonly action: 'created' | 'updated' | 'deleted';
  readonly at: Date;
  readonly username?: string;
  readonly ip?: string;
  /** It changed a gray variant, and not the document itself. */
  readonly isGray: boolean;
  /** Which one, where the server tells. */
  readonly variant?: DocumentVariant;
}

/** Nacos keeps the text that a change replaced or deleted. For a creation it keeps the new text. */
export interface RevisionContent extends Revision {
  readonly content: string;
  /** Of the text as it was stored. A server with an encryption plugin gives `content` decrypted. */
  readonly md5: string;
  readonly type?: string;
  readonly description?: string;
  /** The tags, the app name and the like, by the server's names. */
  readonly attributes?: FullDocument['attributes'];
  /** Empty if the text had none, and missing if the server does not tell. */
  readonly encryptedDataKey?: string;
}

/** Nacos reports one listener for each address. */
export interface DocumentListener {
  readonly ip: string;
  /** Of the text that it holds. Empty if it holds none. */
  readonly md5: string;
}

export interface ServiceSummary extends ServiceKey {
  readonly namespace: string;
  readonly instanceCount: number;
  readonly healthyCount: number;
}

export interface ServiceSubscriber {
  readonly ip: string;
  readonly appName?: string;
}

export interface NamespacedService extends ServiceKey {
  readonly namespace: string;
}

/** With the attributes that a publish must send again to keep them. */
export type FullDocument = AdminDocument & { readonly attributes?: Readonly<Record<string, string | undefined>> };

/** A server with an encryption plugin decrypts for its HTTP APIs, and still gives the MD5 of what it stores. */
export function isDecrypted(dataId: string, content: string, md5: string): boolean {
  return dataId.startsWith('cipher-') && md5Of(content) !== md5;
}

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
