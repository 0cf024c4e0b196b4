import * as v from 'valibot';
import {
  accepting,
  callback,
  checkedText,
  flag,
  integerIn,
  listOf,
  parsed,
  port,
  secret,
  section,
  text,
  textOrList,
} from '../common/option-schemas.js';
import { plainName } from '../common/storage/safe-name.js';
import { createRenewableTls, type CredentialsHook, type TlsHook, type TlsOptions } from './connection.settings.js';
import { parseContextPath, parseServers, type Server } from './server-list/server.js';

const DEFAULT_ENDPOINT_PORT = 8080;

/** The server's `contextPath` is the whole path of the list, if one was given. */
function parseEndpoint(input: string): { server: Server; query: string } {
  const [address = '', ...query] = input.split('?');
  const [server, another] = parseServers(address, DEFAULT_ENDPOINT_PORT);
  if (!server || another) throw new Error('it must be one address');
  return { server, query: query.join('?') };
}

const serverAddr = v.pipe(textOrList, parsed(parseServers), v.minLength(1, 'has no address'));

const PATH_RULE = 'must be a path such as /nacos, or / for none';
const contextPath = v.pipe(v.string('must be text'), v.trim(), v.transform(parseContextPath), v.string(PATH_RULE));
const transport = v.pipe(text, v.toLowerCase(), v.picklist(['grpc', 'http'], 'must be grpc or http'));

const pem = v.custom<string | Buffer>(
  (input) => (typeof input === 'string' || Buffer.isBuffer(input)) && input.includes('-----BEGIN '),
  'must be the PEM text itself, not a path',
);

export const tlsSection = v.pipe(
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

const tls = v.lazy((input) =>
  typeof input === 'boolean' ? flag : typeof input === 'function' ? tlsFunction : tlsSection,
);

/** Blank stands for not set, as in `password: process.env.PASSWORD ?? ''`. */
const optionalSecret = v.optional(v.string('must be text'));
const optionalName = v.optional(v.pipe(v.string('must be text'), v.trim()));

export const connectionEntries = {
  /** The HTTP addresses of the nodes: `host`, `host:port` or a URL. Default: `127.0.0.1:8848`. */
  serverAddr: v.optional(serverAddr),
  /** An address server that lists the nodes: `host`, `host:port`, or the whole URL of the list. */
  endpoint: v.optional(v.pipe(text, parsed(parseEndpoint))),
  /** The path of a `cluster.conf` file that lists the nodes. */
  clusterConf: v.optional(text),
  /** Default: `/nacos`. `/` means none. */
  contextPath: v.optional(contextPath, '/nacos'),
  /** `http` is for Nacos 1.x, and for networks where only the HTTP port is open. Default: `grpc`. */
  transport: v.optional(accepting<'grpc' | 'http'>()(transport), 'grpc'),
  /** The gRPC port of every node. Default: its HTTP port plus `grpcPortOffset`. */
  grpcPort: v.optional(port),
  /** Default: 1000. */
  grpcPortOffset: v.optional(integerIn(-65_535, 65_535), 1000),
  /**
   * TLS for both ports. Certificates are always verified. An `https://` address turns it on too. A function is called
   * before each new connection, so that it can give a renewed certificate.
   */
  tls: v.optional(accepting<boolean | TlsOptions | TlsHook>()(tls)),
  username: optionalName,
  password: optionalSecret,
  /** With `secretKey`, signs requests for Alibaba Cloud. */
  accessKey: optionalName,
  secretKey: optionalName,
  /** Turns on version 4 signatures, for this region. */
  signatureRegionId: v.optional(text),
  /** For credentials that rotate. Called before each login, after a refusal, and each minute while it gives keys. */
  credentials: v.optional(callback<CredentialsHook>()),
  /** Where copies are saved, or `false` for nowhere. Default: `JM_SNAPSHOT_PATH`, else `~/nacos`. */
  cacheDir: v.optional(v.union([v.literal(false), text], 'must be a path or false')),
  /** The folder of this cluster below `cacheDir`. Set it if the addresses change. Default: made from the addresses. */
  cacheName: v.optional(
    checkedText((name) =>
      plainName(name) === name ? undefined : 'must be a folder name of letters, digits, _ - and .',
    ),
  ),
};

/** Replaces the options of the connection where none is opened, because there they are often blank or half set. */
export const WITHOUT_CONNECTION: Readonly<Record<string, undefined | false>> = {
  ...Object.fromEntries(Object.keys(connectionEntries).map((name) => [name, undefined])),
  cacheDir: false,
};
