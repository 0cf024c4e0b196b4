import * as v from 'valibot';
import type { Log } from '../../common/log.js';
import {
  accepting,
  checkedText,
  durationMs,
  flag,
  listOf,
  periodMs,
  section,
  splitList,
  text,
  textOrList,
} from '../../common/option-schemas.js';
import { type ConfigOptions, configOptionsSchema, namespace } from '../../config/config.options.js';
import { isPlainObject } from '../../config/values/scalar.js';
import { type ReplicaOptions, replicasSchema } from '../../coordination/replicas/replicas.options.js';
import { type BalancingOptions, balancingSchema } from '../../discovery/balancer/balancer.options.js';
import { type CallOptions, callsSchema, type LaneOptions, lanesSchema } from '../../discovery/balancer/call.options.js';
import { clusterSchema, groupSchema } from '../../discovery/instance-rules.js';
import type { FixedInstance } from '../../discovery/naming.options.js';
import { ipProblem } from '../../registration/choose-address.js';
import { type RegisterOptions, registerSchema } from '../../registration/registration.options.js';
import { DEFAULT_NAMESPACE, nameProblem } from '../../transport/protocol/names.js';
import { connectionEntries } from '../../transport/connection.options.js';

// The public types are inferred from the schemas, so an editor shows users the comment of each entry.

/** These become part of the names of the app's documents. */
const namePart = checkedText((name) => nameProblem('dataId', name));

const profiles = v.pipe(textOrList, v.transform(splitList), listOf(namePart));

const services = v.custom<Readonly<Record<string, FixedInstance | readonly FixedInstance[] | undefined>>>(
  isPlainObject,
  'must be an object of service names and their instances',
);

/** Blank stands for not set, as on the hosts that a deploy template gives no tag. */
function optionalChecked(
  findProblem: (value: string) => string | undefined,
): v.OptionalSchema<v.GenericSchema<string, string | undefined>, undefined> {
  const notBlank = v.transform((value: string) => value.trim() || undefined);
  return v.optional(v.pipe(v.string('must be text'), notBlank, v.optional(checkedText(findProblem))));
}

const intervals = section({
  /** Reading the server list again. Default: 30,000, or 5,000 for `clusterConf` and `replicas.members.confFile`. */
  refreshMs: v.optional(periodMs),
  /** Probing the nodes that we are not connected to, and reporting to replicas. Default: 15,000. */
  reportMs: v.optional(periodMs, 15_000),
  /** Comparing every watched document and service with the server, in case a push was lost. Default: 180,000. */
  pollMs: v.optional(periodMs, 180_000),
  /** Checking a connection that has been quiet. Default: 5,000. */
  healthCheckMs: v.optional(periodMs, 5000),
  /** Trying again after the renewal of a token has failed. Default: 5,000. */
  loginMs: v.optional(periodMs, 5000),
  /** Looking at the failover switch and the config override files. Default: 5,000. */
  failoverMs: v.optional(periodMs, 5000),
  /** The time to the first failover backup. The next comes after 180 of these, then one every 8,640. Default: 10,000. */
  backupMs: v.optional(periodMs, 10_000),
  /** HTTP only: sending the heartbeats that are due. Default: 1,000. */
  beatMs: v.optional(periodMs, 1000),
  /** Reading each watched MCP server, and over HTTP each watched service. Default: 3,000. */
  servicePollMs: v.optional(periodMs, 3000),
  /** Cluster workers only: looking whether another worker has left. Default: 200. */
  workersMs: v.optional(periodMs, 200),
});

const naming = section({
  /** The namespace of services, if it differs from that of the config. */
  namespace: v.optional(namespace),
  /** The group to register in and to look in. Default: `DEFAULT_GROUP`. */
  group: v.optional(groupSchema, 'DEFAULT_GROUP'),
  /** The cluster to register in, which calls also prefer. Default: `DEFAULT`, with no preference. */
  cluster: v.optional(clusterSchema),
  /** Fixed instances by service, such as `{ stock: ['127.0.0.1:7001'] }`. They win over Nacos. `undefined` fixes nothing. */
  services: v.optional(services, {}),
  /** Answers from the saved lists while still connecting, instead of waiting for Nacos. Default: `false`. */
  loadCacheAtStart: v.optional(flag, false),
  /** Never lets a list with no usable instance replace one that has some. Default: `false`. */
  pushEmptyProtection: v.optional(flag, false),
  /** How long after a reconnection an empty list is doubted, while other apps register again. Default: 20,000. */
  reconnectGraceMs: v.optional(durationMs, 20_000),
  /** Registers this app once it listens. `NACOS_REGISTER=false` overrides it. Default: that variable, else off. */
  register: v.optional(accepting<boolean | RegisterOptions>()(registerSchema)),
  /** A closing app deregisters, and serves until no call has come for this long. Default: `NACOS_DRAIN_MS`, else 8,000. */
  drainMs: v.optional(durationMs),
  /**
   * When the whole drain ends, even if calls still arrive. Use 45,000 for Spring Cloud callers, and keep the container's stop
   * timeout above it. Default: 25,000, or 15,000 more than `drainMs` if that is later.
   */
  drainTimeoutMs: v.optional(durationMs),
  /**
   * The exact paths or message patterns of health checks and scrapes, which do not prolong the drain. Default: `/health`,
   * `/healthz`, `/livez`, `/readyz` and `/metrics`.
   */
  probes: v.optional(accepting<readonly string[]>()(listOf(text)), [
    '/health',
    '/healthz',
    '/livez',
    '/readyz',
    '/metrics',
  ]),
  balancing: v.optional(accepting<BalancingOptions>()(balancingSchema), {}),
  calls: v.optional(accepting<CallOptions>()(callsSchema), {}),
  /** Keeps a request that has the header on the instances whose metadata has its value. Default: no lanes. */
  lanes: v.optional(accepting<LaneOptions>()(lanesSchema)),
  /** Lets gRPC clients dial `nacos:///SERVICE`. grpc-js knows a scheme process-wide. Default: `false`. */
  grpcResolver: v.optional(flag, false),
});

export const optionsSchema = section({
  /** `false` opens no connection: values come from `config.files`, and instances from `naming.services`. Default: `true`. */
  enabled: v.optional(flag, true),
  ...connectionEntries,
  /** A namespace's id, not its display name. Default: `public`. */
  namespace: v.optional(namespace, DEFAULT_NAMESPACE),
  /** How long the start waits for config of which there is no saved copy. Default: 10,000, or 3,200 in a test with no address. */
  startupTimeoutMs: v.optional(periodMs),
  /** How long Nacos may stay silent in one request. A reply that is still arriving may take longer. Default: 3,000. */
  requestTimeoutMs: v.optional(periodMs, 3000),
  /** Names the app's documents and its service. */
  appName: v.optional(namePart),
  /** The active profiles, lowest first: a list, or names with commas between them. */
  profiles: v.optional(profiles, []),
  /** The app gets a document's gray variant for this tag, where there is one. Default: `NACOS_TAG`. */
  tag: optionalChecked((tag) => nameProblem('tag', tag)),
  /** For gray rules that match on labels. They are sent over gRPC only. */
  labels: v.optional(v.record(text, text, 'must be an object')),
  /** The address that a beta must list to reach this app. Default: the one that it is told to register, else its socket's. */
  clientIp: optionalChecked(ipProblem),
  intervals: v.optional(intervals, {}),
  config: v.optional(accepting<ConfigOptions>()(configOptionsSchema), {}),
  naming: v.optional(naming, {}),
  /** Shares keys out among this app's replicas. Default: standalone, which owns every key. */
  replicas: v.optional(accepting<ReplicaOptions>()(replicasSchema)),
});

/** The periods of the three jobs and of the client's own timers, in milliseconds. */
export interface IntervalOptions extends v.InferInput<typeof intervals> {}

export interface NamingOptions extends v.InferInput<typeof naming> {}

// A spread loses its comments in the declaration files, so the entries of the connection are named again, and first.
type ConnectionOptions = v.InferInput<v.ObjectSchema<typeof connectionEntries, undefined>>;

export interface NacosOptions extends ConnectionOptions, v.InferInput<typeof optionsSchema> {}

export interface NacosClientOptions extends NacosOptions {
  /** Where log lines go, such as `console`, or `false` for nowhere. Default: warnings and errors go to standard error. */
  logger?: Partial<Log> | false;
}

export type CheckedOptions = v.InferOutput<typeof optionsSchema>;
