import { quote } from '../common/log.js';
import { NacosError, type NacosErrorCode } from '../common/nacos.error.js';
import { pause } from '../common/waiting.js';
import { kindOf, TransportError } from './transport.error.js';

export interface ErrorReply {
  readonly address: string;
  /** An HTTP status, or gRPC's `errorCode`, which follows it. */
  readonly status: number;
  readonly message: string;
  /** What we sent that the server might quote. */
  readonly secrets: readonly (string | undefined)[];
  /** The content of a publish. */
  readonly content?: string;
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
  /authorization failed!?|token (?:expired|invalid)!?|(?:user not found|unknown user)!?|invalid signature|Param '(?:dataId|group|namespaceId\/tenant)' is illegal|invalid (?:content|dataId|group|tenant|type|tag)|gray config version is over max count/i;
/** Nacos gives 403 for a bad token too. Only its words tell that a new login would not help. */
export const NO_PERMISSION = /authorization failed/i;
const BAD_NAMESPACE = /Param 'namespaceId\/tenant' is illegal/;
/** Nacos 1 answers it with 500, which would look like an outage. */
const BAD_NAME_ON_NACOS_1 = /^caused: invalid (?:dataId|group|tenant)/;
/** Nacos with embedded storage fails with this Java error. With MySQL it reports success. */
const NO_SUCH_VARIANT = /oldConfigAllInfo4Gray\S* is null/;
/** In a cluster with embedded storage, all nodes but the Raft leader say only this of a write that changed no row. */
const NO_ROW_CHANGED = /ConsistencyException:[\s;]*$/;
const PIECE_LENGTH = 6;
const MAX_WORDS_LENGTH = 1000;

/** The one place where a server's "no" becomes our error. */
export function errorOf({ address, status, message, secrets, content }: ErrorReply): NacosError {
  if (message.includes('Cas publish fail')) return casConflict();
  if (NO_SUCH_VARIANT.test(message))
    return new TransportError('DOCUMENT_NOT_FOUND', 'No such variant.', 'no-such-variant');
  const code = BAD_NAME_ON_NACOS_1.test(message) ? 'INVALID_ARGUMENT' : (CODES.get(status) ?? 'SERVER_ERROR');
  // The server's words on a publish can quote any part of the content, so only those that we know are passed on.
  const words = withoutSecrets(content === undefined ? message : (KNOWN_WORDS.exec(message)?.[0] ?? ''), secrets);
  if (content !== undefined && !words) {
    const text = `Nacos at ${address} answered the publish with ${status}. Its log has the cause.`;
    return new TransportError(code, text, NO_ROW_CHANGED.test(message) ? 'no-row-changed' : undefined);
  }
  const kind = code === 'FORBIDDEN' && NO_PERMISSION.test(message) ? 'no-permission' : undefined;
  const hint = BAD_NAMESPACE.test(message) ? ' A namespace is given by its id, not its display name.' : '';
  return new TransportError(
    code,
    `Nacos at ${address} answered ${status}${words && `: ${quote(words)}`}.${hint}`,
    kind,
  );
}

/** Of a gRPC request. */
export function secretsIn(headers: Readonly<Record<string, string>>): ErrorReply['secrets'] {
  return ['accessToken', 'Spas-SecurityToken', 'Spas-AccessKey', 'ak'].map((name) => headers[name]);
}

/** Masks each word that has a piece of a secret in it: a quoted secret may be cut short, escaped or encoded. */
export function withoutSecrets(text: string, secrets: ErrorReply['secrets']): string {
  const pieces = secrets.flatMap((secret) => (secret ? [secret, encodeURIComponent(secret)] : [])).flatMap(piecesOf);
  const mask = (word: string): string => (pieces.some((piece) => word.includes(piece)) ? '***' : word);
  return text.trim().slice(0, MAX_WORDS_LENGTH).replace(/\S+/g, mask);
}

function piecesOf(secret: string): string[] {
  const length = Math.max(1, secret.length - PIECE_LENGTH + 1);
  return Array.from({ length }, (_, start) => secret.slice(start, start + PIECE_LENGTH));
}

const REREAD_PAUSES_MS = [20, 100, 400];

export function beingWritten(): NacosError {
  return new TransportError('SERVER_ERROR', 'The server is rewriting the document just now.', 'being-written');
}

/** A read that meets a write is rejected, and succeeds a moment later. */
export async function retryWhileBeingWritten<T>(read: () => Promise<T>, signal: AbortSignal): Promise<T> {
  for (const pauseMs of REREAD_PAUSES_MS) {
    try {
      return await read();
    } catch (error) {
      if (kindOf(error) !== 'being-written') throw error;
    }
    await pause(pauseMs, signal);
  }
  return read();
}

export function casConflict(): NacosError {
  return new NacosError('CAS_CONFLICT', 'The document has changed: its MD5 is no longer the one given as casMd5.');
}

/** A publish with a `casMd5` that changed no row has lost the comparison. */
export function publishErrorOf(error: unknown, casMd5: string | undefined): unknown {
  return casMd5 && kindOf(error) === 'no-row-changed' ? casConflict() : error;
}

/** Stopping a variant that does not exist succeeds, as removing a missing document does. */
export function unlessNoSuchVariant(error: unknown): void {
  if (kindOf(error) !== 'no-such-variant') throw error;
}

/** r-nacos ignores the gray rule: it would give a variant to every client, and delete the base in place of a variant. */
export function noGrayReleases(): NacosError {
  const message = 'Nothing was changed: this server is r-nacos or hides its version, and may have no gray releases.';
  return new NacosError('NOT_SUPPORTED', message);
}

const HARM_OF_IGNORING = { casMd5: 'overwrite the document', encryptedDataKey: 'leave the document unreadable' };

/** For a server that would report success while it drops a part of the write. */
export function notPublished(field: keyof typeof HARM_OF_IGNORING, why: string): NacosError {
  const message = `Nothing was published: this server would ignore ${field} and ${HARM_OF_IGNORING[field]}. ${why}`;
  return new NacosError('NOT_SUPPORTED', message);
}
