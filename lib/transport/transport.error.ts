import { quote } from '../common/log.js';
import { messageOf, NacosError, type NacosErrorCode } from '../common/nacos.error.js';
import type { Payload } from './protocol/payload.codec.js';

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

export function isKind(kind: FailureKind): (error: unknown) => boolean {
  return (error) => kindOf(error) === kind;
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

export interface ErrorReply {
  readonly address: string;
  /** An HTTP status, or gRPC's `errorCode`, which follows it. */
  readonly status: number;
  readonly message: string;
  /** What we sent that the server might quote. */
  readonly secrets: readonly (string | undefined)[];
  readonly isPublish?: boolean;
}

const CODES = new Map<number, NacosErrorCode>([
  [400, 'INVALID_ARGUMENT'],
  [401, 'FORBIDDEN'],
  [403, 'FORBIDDEN'],
  [404, 'NOT_SUPPORTED'],
  [405, 'NOT_SUPPORTED'],
  [410, 'NOT_SUPPORTED'],
  [413, 'LIMIT_EXCEEDED'],
  [501, 'NOT_SUPPORTED'],
  [502, 'UNAVAILABLE'],
  [503, 'UNAVAILABLE'],
  [504, 'UNAVAILABLE'],
]);

const KNOWN_WORDS =
  /authorization failed!?|token (?:expired|invalid)!?|(?:user not found|unknown user)!?|invalid signature|Param '(?:dataId|group|namespaceId\/tenant)' is illegal|invalid (?:content|dataId|group|tenant|type|tag|config_tags)|too (?:long|much) \w+, over \d+|gray config version is over max count/i;
/** Nacos gives 403 for a bad token too. Only its words tell that a new login would not help. */
export const NO_PERMISSION = /authorization failed/i;
const BAD_NAMESPACE = /Param 'namespaceId\/tenant' is illegal/;
/** Nacos 1 answers it with 500, which would look like an outage. */
const BAD_NAME_ON_NACOS_1 = /^caused: invalid (?:dataId|group|tenant)/;
/** From a follower in a cluster with embedded storage, and from MySQL when another writer has just created the row. */
const NO_ROW_CHANGED = /ConsistencyException:[\s;]*$|Duplicate entry/;
export const LONG_DESCRIPTION = 'Nacos takes a description of at most 128 characters.';
export const LONG_NAME = "Nacos's database holds a data id of 255 characters, and a group or an app name of 128.";
const NO_EMOJI = "Nacos's MySQL tables take no emoji or other 4-byte character until they use utf8mb4.";
/** Words that tell more than the status that they come with. */
const CAUSES: readonly [RegExp, () => NacosError][] = [
  [/Cas publish fail/, casConflict],
  // Nacos with embedded storage fails with this Java error. With MySQL it reports success.
  [
    /oldConfigAllInfo4Gray\S* is null/,
    () => new TransportError('DOCUMENT_NOT_FOUND', 'No such variant.', 'no-such-variant'),
  ],
  // It comes with 410, which elsewhere says that a route is gone.
  [/config already exist/, () => new NacosError('SERVER_ERROR', 'Another writer has just created it.')],
  // Bad input that Nacos reports as a failure of its own.
  [/too long desc/, () => badInput(LONG_DESCRIPTION)],
  [/Data too long for column '(?:data_id|group_id|app_name)'/, () => badInput(LONG_NAME)],
  [/Incorrect string value/, () => badInput(NO_EMOJI)],
];
/** Its limit of requests a second over gRPC and over HTTP, and its limit of searches at once. Other 503s are outages. */
const SLOW_DOWN = /Tps Flow restricted|tps over limit|server limit match/;
const PIECE_LENGTH = 6;
const MAX_WORDS_LENGTH = 1000;

/** The one place where a server's "no" becomes our error. */
export function translateRefusal({ address, status, message, secrets, isPublish }: ErrorReply): NacosError {
  const cause = CAUSES.find(([pattern]) => pattern.test(message))?.[1];
  if (cause) return cause();
  const nacos = `Nacos at ${address}`;
  if (status >= 500 && SLOW_DOWN.test(message))
    return new TransportError('UNAVAILABLE', `${nacos} limits its load, and turned the request away.`, 'throttled');
  const code = BAD_NAME_ON_NACOS_1.test(message) ? 'INVALID_ARGUMENT' : (CODES.get(status) ?? 'SERVER_ERROR');
  // The server's words on a publish can quote any part of the content, so only those that we know are passed on.
  const words = withoutSecrets(isPublish ? (KNOWN_WORDS.exec(message)?.[0] ?? '') : message, secrets);
  if (isPublish && !words) {
    const text = `${nacos} answered the publish with ${status}. Its log has the cause.`;
    return new TransportError(code, text, NO_ROW_CHANGED.test(message) ? 'no-row-changed' : undefined);
  }
  const kind = code === 'FORBIDDEN' && NO_PERMISSION.test(message) ? 'no-permission' : undefined;
  const hint = BAD_NAMESPACE.test(message) ? ' A namespace is given by its id, not its display name.' : '';
  return new TransportError(code, `${nacos} answered ${status}${words && `: ${quote(words)}`}.${hint}`, kind);
}

export function secretsIn({ headers = {} }: Payload): ErrorReply['secrets'] {
  return ['accessToken', 'Spas-SecurityToken', 'Spas-AccessKey', 'ak'].map((name) => headers[name]);
}

/** Masks each word that has a piece of a secret in it: a quoted secret may be cut short, escaped or encoded. */
export function withoutSecrets(text: string, secrets: ErrorReply['secrets']): string {
  const pieces = secrets
    .flatMap((secret) => (secret ? [secret, encodeURIComponent(secret)] : []))
    .flatMap(cutIntoPieces);
  const mask = (word: string): string => (pieces.some((piece) => word.includes(piece)) ? '***' : word);
  return text.trim().slice(0, MAX_WORDS_LENGTH).replace(/\S+/g, mask);
}

function cutIntoPieces(secret: string): string[] {
  const length = Math.max(1, secret.length - PIECE_LENGTH + 1);
  return Array.from({ length }, (_, start) => secret.slice(start, start + PIECE_LENGTH));
}

export function beingWritten(): NacosError {
  return new TransportError('SERVER_ERROR', 'The server is rewriting the document just now.', 'being-written');
}

export function badInput(cause: string): NacosError {
  return new NacosError('INVALID_ARGUMENT', `Nothing was published. ${cause}`);
}

export function casConflict(): NacosError {
  return new NacosError('CAS_CONFLICT', 'The document has changed: its MD5 is no longer the one given as casMd5.');
}

/** For config patterns and MCP servers, Nacos 3.0 checks a permission without looking at the request's namespace. */
export function explainGlobalPermission(error: unknown): never {
  if (kindOf(error) !== 'no-permission') throw error;
  const hint = 'For MCP servers and patterns of documents, Nacos 3.0 checks the rights to the namespace public.';
  throw new TransportError('FORBIDDEN', `${messageOf(error)} ${hint}`, 'no-permission');
}
