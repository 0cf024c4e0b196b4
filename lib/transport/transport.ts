import type { Observable } from 'rxjs';
import type { Connection } from '../common/connection.js';
import type { NacosError } from '../common/nacos.error.js';
import type { DocumentKey, StoredDocument } from './protocol/document.js';
import type { DocumentVariant, GrayRule } from './protocol/gray.js';
import type { Instance, ServiceKey } from './protocol/instance.js';
import type { AdminTransport } from './admin/admin-transport.js';
import type { OptionalFeatures } from './optional-features.js';

export interface DocumentWrite {
  readonly content: string;
  readonly type: string;
  readonly casMd5?: string;
  readonly encryptedDataKey?: string;
  /** Makes it a variant for some clients, and leaves the base as it is. */
  readonly gray?: GrayRule;
  /** What Nacos stores beside the content, such as `desc`, by the server's names. It erases those that are left out. */
  readonly attributes?: Readonly<Record<string, string | undefined>>;
}

/** What a publish must send again to keep it. A part is missing if the server does not tell it. */
export interface DocumentDetails extends Partial<Pick<DocumentWrite, 'type' | 'attributes'>> {
  /** As the server's database has it. A read comes from its cache. */
  readonly row?: Pick<StoredDocument, 'content' | 'md5'>;
}

/** How many documents one listen request, or one long poll, carries. */
export const KEYS_PER_LISTEN = 3000;

export interface ListenEntry {
  readonly key: DocumentKey;
  /** The `md5` of the stored document that we hold, or `ABSENT_MD5`. */
  readonly md5: string;
}

export interface ConfigTransport {
  readonly connection: Connection;
  /** Documents that may differ from the MD5 last given to `listen`. Read each, then listen to it again. */
  readonly changed$: Observable<DocumentKey>;
  /** Namespaces whose listens have stopped while the session lives. Listen to their documents again. */
  readonly listensLost$?: Observable<string>;
  /**
   * `undefined` only when the server said that the document does not exist. With `tag` it reads the variant for that tag,
   * and never the base. A beta for this client's address still comes first.
   */
  read(key: DocumentKey, tag?: string): Promise<StoredDocument | undefined>;
  /** Like `read`, but never a gray variant. */
  readBase(key: DocumentKey): Promise<StoredDocument | undefined>;
  describe(key: DocumentKey): Promise<DocumentDetails | undefined>;
  publish(key: DocumentKey, write: DocumentWrite): Promise<void>;
  remove(key: DocumentKey): Promise<void>;
  /** It also succeeds if there is no such variant. */
  stopGray(key: DocumentKey, variant: DocumentVariant): Promise<void>;
  /** Adds or updates any number of listens, in any namespaces. Those that already differ come through `changed$`. */
  listen(entries: readonly ListenEntry[]): Promise<void>;
  /** It needs no connection: a new session starts with no listens. */
  unlisten(keys: readonly DocumentKey[]): Promise<void>;
}

export interface ServiceUpdate {
  readonly service: ServiceKey;
  readonly instances: readonly Instance[];
}

/** Serves one namespace, because a push does not name its own. */
export interface NamingTransport {
  readonly connection: Connection;
  /** Whole lists of subscribed services, oldest first. A list may repeat. */
  readonly updates$: Observable<ServiceUpdate>;
  /** The server cannot push, so each subscription is a repeated request. */
  readonly isPolled?: boolean;
  /** Makes these the ephemeral instances that we hold for the service. Calls for one service must not overlap. */
  setInstances(service: ServiceKey, instances: readonly Instance[]): Promise<void>;
  registerPersistent(service: ServiceKey, instance: Instance): Promise<void>;
  deregisterPersistent(service: ServiceKey, instance: Instance): Promise<void>;
  query(service: ServiceKey): Promise<readonly Instance[]>;
  /**
   * The current list has gone through `updates$` when this resolves. Subscribing again reads it again. Where the server
   * cannot push, it gives the milliseconds after which to do that. Calls for one service must not overlap.
   */
  subscribe(service: ServiceKey): Promise<number | void>;
  /** It needs no connection: a new session starts with no subscriptions. */
  unsubscribe(service: ServiceKey): Promise<void>;
  listServices(group: string, pageNo: number, pageSize: number): Promise<{ count: number; names: string[] }>;
  /** Only where the server keeps instances apart by cluster: the clusters of a service, as far as it tells them. */
  listClusters?(service: ServiceKey): Promise<string[]>;
  /** Only where instances live by heartbeats. */
  readonly heartbeats?: Heartbeats;
}

/** The transport sends them by itself, for each instance given to `setInstances`. */
export interface Heartbeats {
  /** Fires when `failureOf` may have changed. */
  readonly changed$: Observable<unknown>;
  /** Throws for an instance that heartbeats cannot keep as it is. */
  check(instance: Instance): void;
  failureOf(service: ServiceKey, instance: Instance): NacosError | undefined;
  /** When to set the service's instances again, because a request that got no answer may yet arrive and undo the write. */
  rewriteInMs(service: ServiceKey): number | undefined;
  /** Stops them, and tells the server nothing: any client's deregistration would remove the instance for all. */
  forget(service: ServiceKey, instance: Instance): void;
}

/** One finished request to Nacos. */
export interface RequestRecord {
  /** Such as `config.read`. */
  readonly operation: string;
  /** `ok`, or the code of the error. */
  readonly outcome: string;
  readonly durationMs: number;
}

/** All that the rest of the library knows of the network. */
export interface Transport extends OptionalFeatures {
  readonly config: ConfigTransport;
  readonly naming: NamingTransport;
  /** The list grows when a feature adds a connection of its own. */
  readonly connections: readonly Connection[];
  /** Fires when any of the connections changes its state. */
  readonly stateChanged$: Observable<unknown>;
  readonly requests$: Observable<RequestRecord>;
  /** Operators' requests. Missing where there is no server. */
  readonly admin?: AdminTransport;
  loadAdmin?(): Promise<AdminTransport>;
  /** Asks each node that we are not connected to whether it answers, and tells the server list. */
  probeServers(): Promise<void>;
  close(): void;
}
