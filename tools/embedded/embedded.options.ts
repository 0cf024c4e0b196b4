import { createSecureContext } from 'node:tls';
import * as v from 'valibot';
import {
  callback,
  checkedText,
  checkInput,
  durationMs,
  flag,
  integerIn,
  listOf,
  periodMs,
  secret,
  section,
  text,
} from '../../lib/common/option-schemas.js';
import { DEFAULT_NAMESPACE, nameProblem } from '../../lib/transport/protocol/names.js';
import { GRPC_PORT_OFFSET } from '../../lib/transport/protocol/payload.codec.js';

export interface EmbeddedPermission {
  /** A namespace's id, or `*` for all. Default `public`. */
  namespace?: string;
  /** A group, or `*` (the default) for all. As on Nacos, listening to config needs `*`. */
  group?: string;
  access: 'r' | 'w' | 'rw';
}

export interface EmbeddedUser {
  username: string;
  password: string;
  permissions: readonly EmbeddedPermission[];
}

export interface EmbeddedAuthOptions {
  /** The administrator, who may do everything. */
  username: string;
  password: string;
  /** Default 18000. */
  tokenTtlSeconds?: number;
  /** Further accounts, which may do only what their permissions say. */
  users?: readonly EmbeddedUser[];
}

export interface EmbeddedTlsOptions {
  /** The server's certificate chain, as PEM. */
  cert: string | Buffer;
  key: string | Buffer;
  /** With it, every client must show a certificate that this authority signed. */
  ca?: string | Buffer;
  /** Whether the gRPC port uses TLS. Default true. */
  grpc?: boolean;
  /** Whether the HTTP port uses TLS. Default true. */
  http?: boolean;
}

/** The defaults are those of Nacos. Tests scale them down. */
export interface EmbeddedTimings {
  /** How often HTTP clients are told to beat. Default 5000. */
  beatIntervalMs: number;
  /** An HTTP instance with no beat for this long is unhealthy. Default 15000. */
  beatTimeoutMs: number;
  /** An HTTP instance with no beat for this long is removed. Default 30000. */
  beatExpiryMs: number;
  /** The `cacheMillis` of an instance list, by which HTTP clients time their polls. Default 10000. */
  listCacheMs: number;
  /** The least time for which a long poll is held. Default 10000. */
  longPollMinMs: number;
  /** A gRPC connection that is silent for this long is probed. Default 20000. */
  detectionIdleMs: number;
  /** How long a probe or a push waits for its ack. Default 5000. */
  ackWaitMs: number;
  /** The pause before an unacknowledged push is repeated. It grows for config pushes. Default 1000. */
  pushRetryMs: number;
  /** How long an empty service, and an operator's edit of an instance that has gone, are kept. Default 60000. */
  retentionMs: number;
  /** How long a file in `dir` must stay unchanged, or missing, before that is published. Default 200. */
  fileSettleMs: number;
}

export interface EmbeddedNacosOptions {
  /** The HTTP port; gRPC listens 1000 above it. The default, 0, finds a free pair. */
  port?: number;
  /** The address to listen on. Default `127.0.0.1`. */
  host?: string;
  /** A folder of config files to use as the store. Without it, everything is in memory. */
  dir?: string;
  /** Without it, anyone who can reach the ports may do everything. */
  auth?: EmbeddedAuthOptions;
  tls?: EmbeddedTlsOptions;
  /** Default `/nacos`. */
  contextPath?: string;
  /** For how long the changes of a service are merged before they are pushed. Default 0; Nacos waits 500. */
  pushDelayMs?: number;
  /** `false` switches off the check of names and metadata, as `nacos.core.param.check.enabled` does. Default true. */
  paramCheck?: boolean;
  /** `false` leaves only the v3 HTTP API, as on Nacos 3.2 and later. Default true. */
  v1Api?: boolean;
  timings?: Partial<EmbeddedTimings>;
  /** Called for each file in `dir` that cannot be served. Default `process.emitWarning`. */
  onWarning?: (message: string) => void;
}

/** The options, checked, with their defaults. */
export interface Settings extends Required<Omit<EmbeddedNacosOptions, 'dir' | 'auth' | 'tls' | 'timings'>> {
  dir?: string;
  auth?: Required<EmbeddedAuthOptions>;
  tls?: EmbeddedTlsOptions;
  timings: EmbeddedTimings;
}

const pem = v.custom<string | Buffer>(
  (input) => (typeof input === 'string' || Buffer.isBuffer(input)) && input.includes('-----BEGIN'),
  'must be PEM text, not the name of a file',
);

function nameOrAll(kind: 'namespace' | 'group'): v.GenericSchema<string> {
  return checkedText((name) => (name === '*' ? undefined : nameProblem(kind, name)));
}

const permission = section({
  namespace: v.optional(nameOrAll('namespace'), DEFAULT_NAMESPACE),
  group: v.optional(nameOrAll('group'), '*'),
  access: v.picklist(['r', 'w', 'rw'], 'must be r, w or rw'),
});

const auth = v.pipe(
  section({
    username: text,
    password: secret,
    tokenTtlSeconds: v.optional(integerIn(1, 2 ** 31 - 1), 18_000),
    users: v.optional(listOf(section({ username: text, password: secret, permissions: listOf(permission) })), []),
  }),
  v.check(
    ({ username, users }) => new Set([username, ...users.map((user) => user.username)]).size > users.length,
    'has two accounts with the same user name',
  ),
);

function isUsable({ cert, key, ca }: EmbeddedTlsOptions): boolean {
  try {
    createSecureContext({ cert, key, ca });
    return true;
  } catch {
    return false;
  }
}

const tls = v.pipe(
  section({ cert: pem, key: pem, ca: v.optional(pem), grpc: v.optional(flag, true), http: v.optional(flag, true) }),
  v.check((options) => isUsable(options), 'must have a certificate and key that can be read and that belong together'),
);

const schema = section({
  port: v.optional(integerIn(0, 65_535 - GRPC_PORT_OFFSET), 0),
  host: v.optional(text, '127.0.0.1'),
  dir: v.optional(secret),
  auth: v.optional(auth),
  tls: v.optional(tls),
  contextPath: v.optional(
    v.pipe(
      v.string('must be text'),
      v.regex(/^[\w./-]*$/, 'must be a path such as /nacos'),
      v.transform((path) => ['', ...path.split('/').filter(Boolean)].join('/')),
    ),
    '/nacos',
  ),
  pushDelayMs: v.optional(durationMs, 0),
  paramCheck: v.optional(flag, true),
  v1Api: v.optional(flag, true),
  timings: v.optional(
    section({
      beatIntervalMs: v.optional(periodMs, 5000),
      beatTimeoutMs: v.optional(periodMs, 15_000),
      beatExpiryMs: v.optional(periodMs, 30_000),
      listCacheMs: v.optional(periodMs, 10_000),
      longPollMinMs: v.optional(durationMs, 10_000),
      detectionIdleMs: v.optional(periodMs, 20_000),
      ackWaitMs: v.optional(periodMs, 5000),
      pushRetryMs: v.optional(periodMs, 1000),
      retentionMs: v.optional(durationMs, 60_000),
      fileSettleMs: v.optional(periodMs, 200),
    }),
    {},
  ),
  onWarning: v.optional(callback<Settings['onWarning']>(), () => (message: string) => process.emitWarning(message)),
});

export function resolveServerSettings(options: EmbeddedNacosOptions): Settings {
  const describeOption = (path: string): string => `The EmbeddedNacos ${path ? `option ${path}` : 'options'}`;
  return checkInput(schema, options, describeOption, 'INVALID_OPTIONS');
}
