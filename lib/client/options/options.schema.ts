import * as v from 'valibot';
import {
  callback,
  checkedText,
  durationMs,
  flag,
  integerIn,
  listOf,
  parsed,
  periodMs,
  port,
  secret,
  section,
  splitList,
  text,
  textOrList,
} from '../../common/option-schemas.js';
import { plainName } from '../../common/storage/safe-name.js';
import { configOptionsSchema } from '../../config/config.options.js';
import { isPlainObject } from '../../config/values/scalar.js';
import { replicaEntries } from '../../coordination/replicas/replicas.options.js';
import { balancingSchema } from '../../discovery/balancer/balancer.options.js';
import { callsSchema, lanesSchema } from '../../discovery/balancer/call.options.js';
import { clusterSchema, groupSchema } from '../../discovery/instance-rules.js';
import { ipProblem } from '../../registration/choose-address.js';
import { registerSchema } from '../../registration/registration.options.js';
import { createRenewableTls, type CredentialsHook, type TlsHook } from '../../transport/connection.settings.js';
import { DEFAULT_NAMESPACE, nameProblem } from '../../transport/protocol/names.js';
import { parseContextPath, parseServers, type Server } from '../../transport/server-list/server.js';
import type { ConnectionOptions } from './nacos.options.js';

const DEFAULT_ENDPOINT_PORT = 8080;

/** The server's `contextPath` is the whole path of the list, if one was given. */
function parseEndpoint(input: string): { server: Server; query: string } {
  const [address = '', ...query] = input.split('?');
  const [server, another] = parseServers(address, DEFAULT_ENDPOINT_PORT);
  if (!server || another) throw new Error('it must be one address');
  return { server, query: query.join('?') };
}

const serverAddr = v.pipe(textOrList, parsed(parseServers), v.minLength(1, 'has no address'));

const namespace = v.pipe(
  v.string('must be text'),
  v.transform((name) => name.trim() || DEFAULT_NAMESPACE),
  checkedText((name) => nameProblem('namespace', name)),
);

/** These become part of the names of the app's documents. */
const namePart = checkedText((name) => nameProblem('dataId', name));

const profiles = v.pipe(textOrList, v.transform(splitList), listOf(namePart));

const pem = v.custom<string | Buffer>(
  (input) => (typeof input === 'string' || Buffer.isBuffer(input)) && input.includes('-----BEGIN '),
  'must be the PEM text itself, not a path',
);

const tlsSection = v.pipe(
  section({
    ca: v.optional(v.lazy((input) => (Array.isArray(input) ? listOf(pem) : pem))),
    cert: v.optional(pem),
    key: v.optional(pem),
    passphrase: v.optional(secret),
    servername: v.optional(text),
    grpc: v.optional(flag),
    http: v.optional(flag),
  }),
  v.check(({ cert, key }) => (cert === undefined) === (key === undefined), 'needs cert and key together'),
);

const tlsFunction = v.pipe(
  callback<TlsHook>(),
  v.transform((hook) => createRenewableTls(async () => v.parse(tlsSection, await hook()))),
);

/** Blank stands for not set, as in `password: process.env.PASSWORD ?? ''`. */
const optionalSecret = v.optional(v.string('must be text'));
const optionalName = v.optional(v.pipe(v.string('must be text'), v.trim()));

/** Blank stands for not set here too, as on the hosts that a deploy template gives no tag. */
function optionalChecked(
  problemOf: (value: string) => string | undefined,
): v.OptionalSchema<v.GenericSchema<string, string | undefined>, undefined> {
  const notBlank = v.transform((value: string) => value.trim() || undefined);
  return v.optional(v.pipe(v.string('must be text'), notBlank, v.optional(checkedText(problemOf))));
}

const intervals = section({
  refreshMs: v.optional(periodMs),
  reportMs: v.optional(periodMs, 15_000),
  pollMs: v.optional(periodMs, 180_000),
  healthCheckMs: v.optional(periodMs, 5000),
  loginMs: v.optional(periodMs, 5000),
  failoverMs: v.optional(periodMs, 5000),
  backupMs: v.optional(periodMs, 10_000),
  beatMs: v.optional(periodMs, 1000),
  servicePollMs: v.optional(periodMs, 3000),
  workersMs: v.optional(periodMs, 200),
});

const naming = section({
  namespace: v.optional(namespace),
  group: v.optional(groupSchema, 'DEFAULT_GROUP'),
  cluster: v.optional(clusterSchema),
  services: v.optional(
    v.custom<Record<string, unknown>>(isPlainObject, 'must be an object of service names and their instances'),
    {},
  ),
  loadCacheAtStart: v.optional(flag, false),
  pushEmptyProtection: v.optional(flag, false),
  reconnectGraceMs: v.optional(durationMs, 20_000),
  register: v.optional(registerSchema),
  drainMs: v.optional(durationMs),
  drainTimeoutMs: v.optional(durationMs),
  probes: v.optional(listOf(text), ['/health', '/healthz', '/livez', '/readyz', '/metrics']),
  balancing: v.optional(balancingSchema, {}),
  calls: v.optional(callsSchema, {}),
  lanes: v.optional(lanesSchema),
  grpcResolver: v.optional(flag, false),
});

/** The type makes sure that no new option of the connection is forgotten. */
const connectionEntries = {
  serverAddr: v.optional(serverAddr),
  endpoint: v.optional(v.pipe(text, parsed(parseEndpoint))),
  clusterConf: v.optional(text),
  contextPath: v.optional(
    v.pipe(
      v.string('must be text'),
      v.trim(),
      v.transform(parseContextPath),
      v.string('must be a path such as /nacos, or / for none'),
    ),
    '/nacos',
  ),
  transport: v.optional(v.pipe(text, v.toLowerCase(), v.picklist(['grpc', 'http'], 'must be grpc or http')), 'grpc'),
  grpcPort: v.optional(port),
  grpcPortOffset: v.optional(integerIn(-65_535, 65_535), 1000),
  tls: v.optional(
    v.lazy((input) => (typeof input === 'boolean' ? flag : typeof input === 'function' ? tlsFunction : tlsSection)),
  ),
  username: optionalName,
  password: optionalSecret,
  accessKey: optionalName,
  secretKey: optionalName,
  signatureRegionId: v.optional(text),
  credentials: v.optional(callback<CredentialsHook>()),
  cacheDir: v.optional(v.union([v.literal(false), text], 'must be a path or false')),
  cacheName: v.optional(
    checkedText((name) =>
      plainName(name) === name ? undefined : 'must be a folder name of letters, digits, _ - and .',
    ),
  ),
} satisfies Record<Exclude<keyof ConnectionOptions, 'namespace' | 'startupTimeoutMs' | 'requestTimeoutMs'>, unknown>;

/** Replaces the options of the connection where none is opened, because there they are often blank or half set. */
export const WITHOUT_CONNECTION: Readonly<Record<string, undefined | false>> = {
  ...Object.fromEntries(Object.keys(connectionEntries).map((name) => [name, undefined])),
  cacheDir: false,
};

export const optionsSchema = section({
  enabled: v.optional(flag, true),
  ...connectionEntries,
  namespace: v.optional(namespace, DEFAULT_NAMESPACE),
  startupTimeoutMs: v.optional(periodMs),
  requestTimeoutMs: v.optional(periodMs, 3000),
  appName: v.optional(namePart),
  profiles: v.optional(profiles, []),
  tag: optionalChecked((tag) => nameProblem('tag', tag)),
  labels: v.optional(v.record(text, text, 'must be an object')),
  clientIp: optionalChecked(ipProblem),
  intervals: v.optional(intervals, {}),
  config: v.optional(configOptionsSchema, {}),
  naming: v.optional(naming, {}),
  replicas: v.optional(section({ ...replicaEntries, tls: v.optional(tlsSection) })),
});

export type CheckedOptions = v.InferOutput<typeof optionsSchema>;
