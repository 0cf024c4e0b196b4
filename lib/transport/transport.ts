import type { Observable } from 'rxjs';
import type { Connection } from '../common/connection.js';
import { NacosError } from '../common/nacos.error.js';
import type { DocumentKey, StoredDocument } from './protocol/document.js';
import type { DocumentVariant, GrayRule } from './protocol/gray.js';
import type { Instance, ServiceKey } from './protocol/instance.js';
import type { AdminTransport } from './protocol/admin.js';
import type { PatternKind } from './protocol/fuzzy-watch.js';
import type { McpDefinition, McpRelease } from './protocol/mcp.js';

/** No text has this MD5. Nacos creates a missing document whatever the condition, so this means "only if it is new". */
export const ONLY_IF_NEW = '0'.repeat(32);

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
  writePersistent(verb: 'register' | 'deregister', service: ServiceKey, instance: Instance): Promise<void>;
  /** Registers an ephemeral instance that nothing keeps alive. It outlasts our session, and goes after 30 s. */
  registerUnattended?(service: ServiceKey, instance: Instance): Promise<void>;
  query(service: ServiceKey): Promise<readonly Instance[]>;
  /**
   * The current list has gone through `updates$` when this resolves. Subscribing again reads it again. Where the server
   * cannot push, it gives the milliseconds after which to do that. Calls for one service must not overlap.
   */
  subscribe(service: ServiceKey): Promise<number | void>;
  /** It needs no connection: a new session starts with no subscriptions. */
  unsubscribe(service: ServiceKey): Promise<void>;
  /** The bare names of all services of the group. */
  listServices(group: string): Promise<string[]>;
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

/** Watches the names of documents, or of services. A pattern is a `patternId` with `*` at its ends only. */
export interface PatternTransport {
  readonly connection: Connection;
  /** Patterns whose names may have changed. Call `sync` for each. */
  readonly changed$: Observable<string>;
  /** How often to call `sync` with no change, where a push can get lost. */
  readonly refreshMs?: number;
  /** Starts or checks the watch, and gives all names that match. Calls for one pattern must not overlap. */
  sync(pattern: string): Promise<string[]>;
  /** It needs no connection: a new session starts with no watches. */
  unwatch(pattern: string): Promise<void>;
}

/** The server has stopped telling of new names, so the list is not whole. */
export class TooManyMatchesError extends NacosError {
  constructor(message: string) {
    super('LIMIT_EXCEEDED', message);
  }
}

/** Serves the namespace of the naming transport. */
export interface McpTransport {
  readonly connection: Connection;
  /** How often to read a watched server. Nacos pushes no change of one. */
  readonly refreshMs?: number;
  /** Fires when any server has changed, where that is known without asking. */
  readonly changed$?: Observable<unknown>;
  /** With no version it gives the last one released, which need not be the latest. */
  query(name: string, version?: string): Promise<McpDefinition | undefined>;
  release(release: McpRelease): Promise<void>;
}

/** All that the rest of the library knows of the network. */
export interface Transport {
  readonly config: ConfigTransport;
  readonly naming: NamingTransport;
  readonly connections: readonly Connection[];
  readonly requests$: Observable<RequestRecord>;
  /** Operators' requests. Missing where there is no server. */
  readonly admin?: AdminTransport;
  /** These two are missing where the protocol lacks them. */
  readonly patterns?: Readonly<Record<PatternKind, PatternTransport>>;
  readonly mcp?: McpTransport;
  /** Asks each node that we are not connected to whether it answers, and tells the server list. */
  probeServers(): Promise<void>;
  close(): void;
}
