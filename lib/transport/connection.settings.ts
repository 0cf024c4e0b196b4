import type { ConnectionOptions as NodeTlsOptions } from 'node:tls';
import { VERSION } from '../common/version.js';
import type { GrayIdentity } from './protocol/gray.js';
import { addressOf, type Server } from './server-list/server.js';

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

export interface Credentials {
  username?: string;
  password?: string;
  accessKey?: string;
  secretKey?: string;
  /** Comes with temporary (STS) keys. */
  securityToken?: string;
}

export type CredentialsHook = () => Credentials | Promise<Credentials>;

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
  readonly tls?: TlsOptions;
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

export const CLIENT_VERSION = `Nacos-Nest-Client:v${VERSION}`;

export function baseUrlOf(server: Server, { tls, contextPath }: ConnectionSettings): string {
  const secure = tls?.http ?? server.secure ?? tls !== undefined;
  return `${secure ? 'https' : 'http'}://${addressOf(server)}${server.contextPath ?? contextPath}`;
}

export function grpcTargetOf(
  server: Server,
  { tls, grpcPort, grpcPortOffset }: ConnectionSettings,
): Required<GrpcTarget> {
  const secure = tls?.grpc ?? (tls !== undefined || server.secure === true);
  return { host: server.host, port: grpcPort ?? server.port + grpcPortOffset, secure };
}

export type GrpcTarget = Pick<Server, 'host' | 'port' | 'secure'>;

export function nodeTlsOptions({ ca, cert, key, passphrase, servername }: TlsOptions = {}): NodeTlsOptions {
  // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn the check off for our passwords.
  return { ca, cert, key, passphrase, ...(servername && { servername }), rejectUnauthorized: true };
}
