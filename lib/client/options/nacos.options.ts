import type { CallOptions, LaneOptions } from '../../discovery/balancer/call.options.js';
import type { Log } from '../../common/log.js';
import type { ConfigOptions } from '../../config/config.options.js';
import type { BalancingOptions } from '../../discovery/balancer/balancer.options.js';
import type { FixedInstance } from '../../discovery/naming.options.js';
import type { RegisterOptions } from '../../registration/registration.options.js';
import type { ReplicaOptions } from '../../coordination/replicas/replicas.options.js';
import type { CredentialsHook, TlsHook, TlsOptions } from '../../transport/connection.settings.js';

/** The periods of the three jobs and of the client's own timers, in milliseconds. */
export interface IntervalOptions {
  /** Reading the server list again. Default: 30,000, or 5,000 for `clusterConf` and `replicas.members.confFile`. */
  refreshMs?: number;
  /** Probing the nodes that we are not connected to, and reporting to replicas. Default: 15,000. */
  reportMs?: number;
  /** Comparing every watched document and service with the server, in case a push was lost. Default: 180,000. */
  pollMs?: number;
  /** Checking a connection that has been quiet. Default: 5,000. */
  healthCheckMs?: number;
  /** Trying again after the renewal of a token has failed. Default: 5,000. */
  loginMs?: number;
  /** Looking at the failover switch and the config override files. Default: 5,000. */
  failoverMs?: number;
  /** The time to the first failover backup. The next comes after 180 of these, then one every 8,640. Default: 10,000. */
  backupMs?: number;
  /** HTTP only: sending the heartbeats that are due. Default: 1,000. */
  beatMs?: number;
  /** Reading each watched MCP server, and over HTTP each watched service. Default: 3,000. */
  servicePollMs?: number;
  /** Cluster workers only: looking whether another worker has left. Default: 200. */
  workersMs?: number;
}

export interface NamingOptions {
  /** The namespace of services, if it differs from that of the config. */
  namespace?: string;
  /** The group to register in and to look in. Default: `DEFAULT_GROUP`. */
  group?: string;
  /** The cluster to register in, which calls also prefer. Default: `DEFAULT`, with no preference. */
  cluster?: string;
  /** Fixed instances by service, such as `{ stock: ['127.0.0.1:7001'] }`. They win over Nacos. `undefined` fixes nothing. */
  services?: Readonly<Record<string, FixedInstance | readonly FixedInstance[] | undefined>>;
  /** Answers from the saved lists while still connecting, instead of waiting for Nacos. Default: `false`. */
  loadCacheAtStart?: boolean;
  /** Never lets a list with no usable instance replace one that has some. Default: `false`. */
  pushEmptyProtection?: boolean;
  /** How long after a reconnection an empty list is doubted, while other apps register again. Default: 20,000. */
  reconnectGraceMs?: number;
  /** Registers this app once it listens. `NACOS_REGISTER=false` overrides it. Default: that variable, else off. */
  register?: boolean | RegisterOptions;
  /** A closing app deregisters, and serves until no call has come for this long. Default: `NACOS_DRAIN_MS`, else 8,000. */
  drainMs?: number;
  /**
   * When the whole drain ends, even if calls still arrive. Use 45,000 for Spring Cloud callers, and keep the container's stop
   * timeout above it. Default: 25,000, or 15,000 more than `drainMs` if that is later.
   */
  drainTimeoutMs?: number;
  /**
   * The exact paths or message patterns of health checks and scrapes, which do not prolong the drain. Default: `/health`,
   * `/healthz`, `/livez`, `/readyz` and `/metrics`.
   */
  probes?: readonly string[];
  balancing?: BalancingOptions;
  calls?: CallOptions;
  /** Keeps a request that has the header on the instances whose metadata has its value. Default: no lanes. */
  lanes?: LaneOptions;
  /** Lets gRPC clients dial `nacos:///SERVICE`. grpc-js knows a scheme process-wide. Default: `false`. */
  grpcResolver?: boolean;
}

export interface ConnectionOptions {
  /** The HTTP addresses of the nodes: `host`, `host:port` or a URL. Default: `127.0.0.1:8848`. */
  serverAddr?: string | readonly string[];
  /** An address server that lists the nodes: `host`, `host:port`, or the whole URL of the list. */
  endpoint?: string;
  /** The path of a `cluster.conf` file that lists the nodes. */
  clusterConf?: string;
  /** A namespace's id, not its display name. Default: `public`. */
  namespace?: string;
  /** Default: `/nacos`. `/` means none. */
  contextPath?: string;
  /** `http` is for Nacos 1.x, and for networks where only the HTTP port is open. Default: `grpc`. */
  transport?: 'grpc' | 'http';
  /** The gRPC port of every node. Default: its HTTP port plus `grpcPortOffset`. */
  grpcPort?: number;
  /** Default: 1000. */
  grpcPortOffset?: number;
  /**
   * TLS for both ports. Certificates are always verified. An `https://` address turns it on too. A function is called
   * before each new connection, so that it can give a renewed certificate.
   */
  tls?: boolean | TlsOptions | TlsHook;
  username?: string;
  password?: string;
  /** With `secretKey`, signs requests for Alibaba Cloud. */
  accessKey?: string;
  secretKey?: string;
  /** Turns on version 4 signatures, for this region. */
  signatureRegionId?: string;
  /** For credentials that rotate. Called before each login, after a refusal, and each minute while it gives keys. */
  credentials?: CredentialsHook;
  /** Where copies are saved, or `false` for nowhere. Default: `JM_SNAPSHOT_PATH`, else `~/nacos`. */
  cacheDir?: string | false;
  /** The folder of this cluster below `cacheDir`. Set it if the addresses change. Default: made from the addresses. */
  cacheName?: string;
  /** How long the start waits for config of which there is no saved copy. Default: 10,000, or 3,200 in a test with no address. */
  startupTimeoutMs?: number;
  /** How long Nacos may stay silent in one request. A reply that is still arriving may take longer. Default: 3,000. */
  requestTimeoutMs?: number;
}

export interface NacosOptions extends ConnectionOptions {
  /** `false` opens no connection: values come from `config.files`, and instances from `naming.services`. Default: `true`. */
  enabled?: boolean;
  /** Names the app's documents and its service. */
  appName?: string;
  /** The active profiles, lowest first: a list, or names with commas between them. */
  profiles?: string | readonly string[];
  /** The app gets a document's gray variant for this tag, where there is one. Default: `NACOS_TAG`. */
  tag?: string;
  /** For gray rules that match on labels. They are sent over gRPC only. */
  labels?: Readonly<Record<string, string>>;
  /** The address that a beta must list to reach this app. Default: the one that it is told to register, else its socket's. */
  clientIp?: string;
  intervals?: IntervalOptions;
  config?: ConfigOptions;
  naming?: NamingOptions;
  /** Shares keys out among this app's replicas. Default: standalone, which owns every key. */
  replicas?: ReplicaOptions;
}

export interface NacosClientOptions extends NacosOptions {
  /** Where log lines go, such as `console`, or `false` for nowhere. Default: warnings and errors go to standard error. */
  logger?: Partial<Log> | false;
}
