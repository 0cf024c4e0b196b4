// The JSON bodies of the gRPC protocol. Java leaves out nulls and r-nacos writes them, hence `Maybe`.
import type { Maybe } from '../../common/json.js';
import type { FuzzyWatchChange, FuzzyWatchRequest, FuzzyWatchSync } from './fuzzy-watch.js';
import type { WireMcpDetail, WireMcpRelease } from './mcp.js';

export interface WireReply {
  /** 200 is the only success. */
  resultCode: number;
  errorCode?: number;
  message?: Maybe<string>;
  requestId?: Maybe<string>;
}

/** Values of `errorCode`. 300 has two meanings, told apart by the type of the reply. */
export const WireError = {
  serverStarting: 300,
  configNotFound: 300,
  connectionUnknown: 301,
  noHandler: 302,
  badRequest: 400,
  forbidden: 403,
  notFound: 404,
  conflict: 409,
  failed: 500,
  unreadable: 502,
  rateLimited: 503,
  noNamingClient: -401,
} as const;

export interface WireConfigKey {
  dataId: string;
  group: string;
  tenant?: Maybe<string>;
}

export interface WireInstance {
  ip: string;
  port: number;
  weight?: Maybe<number>;
  healthy?: Maybe<boolean>;
  enabled?: Maybe<boolean>;
  ephemeral?: Maybe<boolean>;
  clusterName?: Maybe<string>;
  serviceName?: Maybe<string>;
  instanceId?: Maybe<string>;
  metadata?: Maybe<Record<string, string>>;
}

export interface WireServiceInfo {
  /** Bare over gRPC; `group@@service` over HTTP. */
  name: string;
  groupName?: Maybe<string>;
  clusters?: Maybe<string>;
  hosts?: Maybe<WireInstance[]>;
  /** The answering node's clock, not a revision. */
  lastRefTime?: Maybe<number>;
  cacheMillis?: Maybe<number>;
}

export interface WireServiceKey {
  namespace: string;
  groupName: string;
  serviceName: string;
}

interface InstanceWrite extends WireServiceKey {
  type: 'registerInstance' | 'deregisterInstance';
  instance: WireInstance;
}

/** Each unary request, with the fields that its successful reply adds to `WireReply`. */
export interface Exchanges {
  ServerCheckRequest: { request: object; reply: { connectionId?: string; supportAbilityNegotiation?: boolean } };
  HealthCheckRequest: { request: object; reply: object };
  ConfigQueryRequest: {
    request: WireConfigKey & { tag?: Maybe<string> };
    reply: {
      content: string;
      md5?: Maybe<string>;
      contentType?: Maybe<string>;
      encryptedDataKey?: Maybe<string>;
      lastModified?: Maybe<number>;
      beta?: Maybe<boolean>;
      tag?: Maybe<string>;
    };
  };
  ConfigPublishRequest: {
    request: WireConfigKey & { content: string; casMd5?: Maybe<string>; additionMap?: Record<string, Maybe<string>> };
    reply: object;
  };
  ConfigRemoveRequest: { request: WireConfigKey & { tag?: string }; reply: object };
  ConfigBatchListenRequest: {
    request: { listen: boolean; configListenContexts: (WireConfigKey & { md5?: Maybe<string> })[] };
    reply: { changedConfigs?: Maybe<WireConfigKey[]> };
  };
  InstanceRequest: { request: InstanceWrite; reply: { type?: string } };
  PersistentInstanceRequest: { request: InstanceWrite; reply: { type?: string } };
  BatchInstanceRequest: {
    request: WireServiceKey & { type: 'batchRegisterInstance'; instances: WireInstance[] };
    reply: { type?: string };
  };
  SubscribeServiceRequest: {
    request: WireServiceKey & { subscribe: boolean; clusters: string };
    reply: { serviceInfo?: Maybe<WireServiceInfo> };
  };
  ServiceQueryRequest: {
    request: WireServiceKey & { cluster: string; healthyOnly: boolean; udpPort: number };
    reply: { serviceInfo?: Maybe<WireServiceInfo> };
  };
  ServiceListRequest: {
    request: WireServiceKey & { pageNo: number; pageSize: number };
    reply: { count: number; serviceNames?: Maybe<string[]> };
  };
  ConfigFuzzyWatchRequest: { request: FuzzyWatchRequest; reply: object };
  NamingFuzzyWatchRequest: { request: FuzzyWatchRequest; reply: object };
  ReleaseMcpServerRequest: { request: WireMcpRelease; reply: { mcpId?: Maybe<string> } };
  QueryMcpServerRequest: {
    request: { namespaceId: string; mcpName: string; version?: string };
    reply: { mcpServerDetailInfo?: Maybe<WireMcpDetail> };
  };
}

export type RequestType = keyof Exchanges;
export type RequestOf<T extends RequestType> = Exchanges[T]['request'];
export type ReplyOf<T extends RequestType> = Exchanges[T]['reply'];

/** The first message on the stream. */
export interface ConnectionSetup {
  clientVersion: string;
  tenant?: Maybe<string>;
  labels: Record<string, string>;
  abilityTable?: Maybe<Record<string, boolean>>;
}

/** What a server sends on the stream. All but the setup ack carry a `requestId`, which the ack must copy. */
export interface Pushes {
  SetupAckRequest: { abilityTable?: Maybe<Record<string, boolean>> };
  ClientDetectionRequest: object;
  ConnectResetRequest: { serverIp?: Maybe<string>; serverPort?: Maybe<string> };
  ConfigChangeNotifyRequest: WireConfigKey;
  NotifySubscriberRequest: { serviceInfo: WireServiceInfo };
  ConfigFuzzyWatchSyncRequest: FuzzyWatchSync;
  ConfigFuzzyWatchChangeNotifyRequest: FuzzyWatchChange;
  NamingFuzzyWatchSyncRequest: FuzzyWatchSync;
  NamingFuzzyWatchChangeNotifyRequest: FuzzyWatchChange;
}

const IRREGULAR_REPLY_TYPES = new Map([
  ['ConfigBatchListenRequest', 'ConfigChangeBatchListenResponse'],
  ['ServiceQueryRequest', 'QueryServiceResponse'],
  ['PersistentInstanceRequest', 'InstanceResponse'],
]);

/** The type of the reply to a request, or of the ack to a push. */
export function replyTypeOf(requestType: string): string {
  return IRREGULAR_REPLY_TYPES.get(requestType) ?? requestType.replace(/Request$/, 'Response');
}
