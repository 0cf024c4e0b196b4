import { X509Certificate } from 'node:crypto';
import { type ConnectionOptions as NodeTlsOptions, createSecureContext } from 'node:tls';
import { VERSION } from '../common/version.js';
import { withTimeout } from '../common/waiting.js';
import type { GrayIdentity } from './protocol/gray.js';
import { addressOf, type Server } from './server-list/server.js';
import { TransportError } from './transport.error.js';

export interface TlsOptions {
  /** The PEM text of the CA to trust in place of the system's. */
  ca?: string | Buffer | (string | Buffer)[];
  /** The PEM text of our certificate, for mutual TLS. */
  cert?: string | Buffer;
  /** The PEM text of that certificate's key. */
  key?: string | Buffer;
  passphrase?: string;
  /** The name that the server's certificate must have. Default: the server's host. */
  servername?: string;
  /** `false` leaves the gRPC port plain. */
  grpc?: boolean;
  /** `false` leaves the HTTP port plain, and with it the login. */
  http?: boolean;
}

export type TlsHook = () => TlsOptions | Promise<TlsOptions>;

export interface Credentials {
  username?: string;
  password?: string;
  accessKey?: string;
  secretKey?: string;
  /** Comes with temporary (STS) keys. */
  securityToken?: string;
}

export type CredentialsHook = () => Credentials | Promise<Credentials>;

export interface RenewableTls extends TlsOptions {
  /** Only where `tls` is a function. It calls that, unless the options are younger than `maxAgeMs`, and updates them. */
  readonly renew?: (maxAgeMs: number) => Promise<void>;
}

export interface ConnectionSettings {
  readonly transport: 'grpc' | 'http';
  readonly appName?: string;
  readonly gray?: GrayIdentity;
  /** The namespace of services. Each document names its own. */
  readonly namingNamespace: string;
  /** For servers whose address has no path. */
  readonly contextPath: string;
  readonly grpcPort?: number;
  readonly grpcPortOffset: number;
  readonly tls?: RenewableTls;
  readonly credentials: Credentials | CredentialsHook;
  readonly signatureRegionId?: string;
  readonly requestTimeoutMs: number;
  readonly intervals: Readonly<Record<'healthCheckMs' | 'loginMs' | 'beatMs' | 'servicePollMs', number>>;
  /** Nobody gave an address, so errors say how to start a server. */
  readonly usesDefaultAddress: boolean;
}

/** One machine behind an entry of the server list. A host name can stand for several. */
export interface ServerNode extends Server {
  /** The address to dial, if `host` is a name. The name still goes into the `Host` header and the TLS check. */
  readonly ip?: string;
}

export const HOOK_TIMEOUT_MS = 10_000;
const NO_TLS_OPTIONS = `The tls function threw, or gave no valid options within ${HOOK_TIMEOUT_MS} ms.`;
export const CLIENT_VERSION = `Nacos-Nest-Client:v${VERSION}`;

export function buildBaseUrl(server: Server, { tls, contextPath }: ConnectionSettings): string {
  const secure = tls?.http ?? server.secure ?? tls !== undefined;
  return `${secure ? 'https' : 'http'}://${addressOf(server)}${server.contextPath ?? contextPath}`;
}

export function buildGrpcTarget(
  server: Server,
  { tls, grpcPort, grpcPortOffset }: ConnectionSettings,
): { host: string; port: number; secure: boolean } {
  const secure = tls?.grpc ?? (tls !== undefined || server.secure === true);
  return { host: server.host, port: grpcPort ?? server.port + grpcPortOffset, secure };
}

export function nodeTlsOptions({ ca, cert, key, passphrase, servername }: TlsOptions = {}): NodeTlsOptions {
  // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn the check off for our passwords.
  return { ca, cert, key, passphrase, ...(servername && { servername }), rejectUnauthorized: true };
}

/** `undefined` if it takes too long or throws. What it throws is not shown: errors of secret stores quote secrets. */
export function askHook<T>(hook: () => T | Promise<T>): Promise<T | undefined> {
  const asked = (async () => hook())().catch(() => undefined);
  return withTimeout(asked, HOOK_TIMEOUT_MS, () => undefined);
}

/** When the hook fails, as it may while the files are being replaced, the last good options stay. */
export function createRenewableTls(hook: TlsHook): RenewableTls {
  let askedAt = -Infinity;
  let asking: Promise<void> | undefined;
  let last: TlsOptions | undefined;
  const read = async (): Promise<TlsOptions> => {
    const options = await hook();
    if (options.key) createSecureContext(nodeTlsOptions(options));
    return options;
  };
  const ask = async (): Promise<void> => {
    const given = await askHook(read);
    if (given) {
      for (const name in last) delete tls[name as keyof TlsOptions];
      Object.assign(tls, (last = given));
    }
    if (!last) throw new TransportError('UNAVAILABLE', NO_TLS_OPTIONS, 'bad-certificate');
    askedAt = performance.now();
  };
  const tls: RenewableTls = {
    renew: async (maxAgeMs) => {
      if (performance.now() - askedAt >= maxAgeMs) await (asking ??= ask().finally(() => (asking = undefined)));
    },
  };
  return tls;
}

/** A server often closes the connection on an expired certificate with no word of why. So we look at ours ourselves. */
export function explainExpiry({ cert }: TlsOptions = {}): string | undefined {
  const expiry = cert && new Date(new X509Certificate(cert).validTo);
  if (!expiry || expiry > new Date()) return undefined;
  return `This app's certificate, tls.cert, expired at ${expiry.toISOString()}. To renew it with no restart, give tls as a function.`;
}
