// The JSON bodies of gRPC requests; `replies.ts` has what comes back. Java leaves out nulls and r-nacos writes them, hence `Maybe`.
import type { Maybe } from '../../common/json.js';
import type { FuzzyWatchRequest } from './fuzzy-watch.js';
import type { WireInstance } from './instance.js';
import type { WireMcpRelease } from './mcp.js';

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

export interface WireServiceKey {
  namespace: string;
  groupName: string;
  serviceName: string;
}

interface WireInstanceWrite extends WireServiceKey {
  type: 'registerInstance' | 'deregisterInstance';
  instance: WireInstance;
}

interface Requests {
  ServerCheckRequest: object;
  HealthCheckRequest: object;
  ConfigQueryRequest: WireConfigKey & { tag?: string };
  ConfigPublishRequest: WireConfigKey & {
    content: string;
    casMd5?: string;
    additionMap: Record<string, Maybe<string>>;
  };
  ConfigRemoveRequest: WireConfigKey & { tag?: string };
  ConfigBatchListenRequest: { listen: boolean; configListenContexts: (WireConfigKey & { md5: string })[] };
  InstanceRequest: WireInstanceWrite;
  PersistentInstanceRequest: WireInstanceWrite;
  BatchInstanceRequest: WireServiceKey & { type: 'batchRegisterInstance'; instances: WireInstance[] };
  SubscribeServiceRequest: WireServiceKey & { subscribe: boolean; clusters: string };
  ServiceQueryRequest: WireServiceKey & { cluster: string; healthyOnly: boolean; udpPort: number };
  ServiceListRequest: WireServiceKey & { pageNo: number; pageSize: number };
  ConfigFuzzyWatchRequest: FuzzyWatchRequest;
  NamingFuzzyWatchRequest: FuzzyWatchRequest;
  ReleaseMcpServerRequest: WireMcpRelease;
  QueryMcpServerRequest: { namespaceId: string; mcpName: string; version?: string };
}

export type RequestType = keyof Requests;
export type RequestBody<T extends RequestType> = Requests[T];

/** The first message on the stream. */
export interface ConnectionSetup {
  clientVersion: string;
  tenant?: Maybe<string>;
  labels: Record<string, string>;
  abilityTable?: Maybe<Record<string, boolean>>;
}

const IRREGULAR_REPLY_TYPES = new Map([
  ['ConfigBatchListenRequest', 'ConfigChangeBatchListenResponse'],
  ['ServiceQueryRequest', 'QueryServiceResponse'],
  ['PersistentInstanceRequest', 'InstanceResponse'],
]);

/** The type of the reply to a request, or of the ack to a push. */
export function getReplyType(requestType: string): string {
  return IRREGULAR_REPLY_TYPES.get(requestType) ?? requestType.replace(/Request$/, 'Response');
}
