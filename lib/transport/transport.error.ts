import { messageOf, NacosError, type NacosErrorCode } from '../common/nacos.error.js';

/** What exactly went wrong, for code that must tell two errors with the same `code` apart. */
export type FailureKind =
  | 'timeout'
  | 'unknown-host'
  | 'nothing-listens'
  | 'connection-reset'
  | 'bad-certificate'
  /** The port answered TLS with plain text. */
  | 'not-tls'
  /** The port answered HTTP/1.1 with something else. */
  | 'not-http'
  | 'not-nacos'
  /** A health check got a status of 500 or more. */
  | 'unhealthy'
  | 'starting'
  /** The server did not run the request, because it gets too many. */
  | 'throttled'
  /** A read met a write of the same document. */
  | 'being-written'
  /** The server's database took a publish, and no row matched it. */
  | 'no-row-changed'
  /** The server's API has no listens. That is no fault: documents are polled. */
  | 'polls-only'
  /** The gray variant to stop does not exist. */
  | 'no-such-variant'
  /** The server knows the account, and its roles do not allow the request. */
  | 'no-permission'
  | 'wrong-credentials'
  /** The login names a user that the server does not have, or has not loaded yet. */
  | 'unknown-user';

export class TransportError extends NacosError {
  constructor(
    code: NacosErrorCode,
    message: string,
    readonly kind?: FailureKind,
  ) {
    super(code, message);
  }
}

export function kindOf(error: unknown): FailureKind | undefined {
  return error instanceof TransportError ? error.kind : undefined;
}

/** Why a connection or a request failed. `why` completes "Cannot reach the server: …". */
export interface DialFailure {
  readonly why: string;
  readonly kind?: FailureKind;
}

export const STILL_STARTING: DialFailure = { why: 'the server is still starting', kind: 'starting' };

export function noAnswerWithin(timeoutMs: number): DialFailure {
  return { why: `no answer within ${timeoutMs} ms`, kind: 'timeout' };
}

export function unreachable(address: string, { why, kind }: DialFailure): TransportError {
  return new TransportError('UNAVAILABLE', `Cannot reach ${address}: ${why}.`, kind);
}

/** By the `code` of Node's error. */
const SOCKET_FAILURES: readonly [RegExp, FailureKind][] = [
  [/^(?:ENOTFOUND|EAI_)/, 'unknown-host'],
  [/^(?:ECONNREFUSED|EADDRNOTAVAIL|EAFNOSUPPORT)$/, 'nothing-listens'],
  [/^(?:ECONNRESET|EPIPE)$/, 'connection-reset'],
  [/CERT|^UNABLE_TO_VERIFY|_CA$/, 'bad-certificate'],
  [/^(?:EPROTO|ERR_SSL_WRONG_VERSION_NUMBER|ERR_SSL_PACKET_LENGTH_TOO_LONG)$/, 'not-tls'],
  [/^HPE_/, 'not-http'],
];

/** Takes only the words and the code: an HTTP client's error also holds the request, with its password or token. */
export function socketFailure(error: unknown): DialFailure {
  const { code = '', library, reason } = error as { code?: string; library?: string; reason?: string };
  // OpenSSL's `message` is a line of internals, and its `reason` is the readable part.
  const why = ((library && reason) || messageOf(error)).replace(/\s+/g, ' ').trim() || code || 'the connection failed';
  // A TLS alert that meets a write has the general code EPROTO, and only OpenSSL's words tell which alert it was.
  if (code === 'EPROTO' && /certificate|unknown ca/.test(why)) return { why, kind: 'bad-certificate' };
  return { why, kind: SOCKET_FAILURES.find(([pattern]) => pattern.test(code))?.[1] };
}
