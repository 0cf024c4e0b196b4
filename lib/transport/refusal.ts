import { quote } from '../common/log.js';
import { messageOf, NacosError, type NacosErrorCode } from '../common/nacos.error.js';
import { pause } from '../common/waiting.js';

export interface Refusal {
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

/** The one place where a server's "no" becomes our error. */
export function errorOf({ address, status, message, secrets, content }: Refusal): NacosError {
  if (message.includes('Cas publish fail')) return casConflict();
  const code = CODES.get(status) ?? 'SERVER_ERROR';
  // When a write fails in the database, the server's words can quote any part of the content.
  if (content !== undefined && code !== 'INVALID_ARGUMENT' && code !== 'FORBIDDEN') {
    return new NacosError(code, `Nacos at ${address} answered the publish with ${status}. Its log has the cause.`);
  }
  let words = message.trim();
  for (const secret of [...secrets, content]) if (secret) words = words.replaceAll(secret, '***');
  return new NacosError(code, `Nacos at ${address} answered ${status}${words && `: ${quote(words)}`}.`);
}

export function unreachable(address: string, why: string): NacosError {
  return new NacosError('UNAVAILABLE', `Cannot reach ${address}: ${why}.`);
}

const BEING_WRITTEN = 'The server is rewriting the document just now.';
const REREAD_PAUSES_MS = [20, 100, 400];

export function beingWritten(): NacosError {
  return new NacosError('SERVER_ERROR', BEING_WRITTEN);
}

/** A read that meets a write is turned away, and succeeds a moment later. */
export async function pastWrites<T>(read: () => Promise<T>, signal: AbortSignal): Promise<T> {
  for (const pauseMs of REREAD_PAUSES_MS) {
    try {
      return await read();
    } catch (error) {
      if (messageOf(error) !== BEING_WRITTEN) throw error;
    }
    await pause(pauseMs, signal);
  }
  return read();
}

export function casConflict(): NacosError {
  return new NacosError('CAS_CONFLICT', 'The document has changed: its MD5 is no longer the one given as casMd5.');
}

const HARM_OF_IGNORING = { casMd5: 'overwrite the document', encryptedDataKey: 'leave the document unreadable' };

/** For a server that would report success while it drops a part of the write. */
export function notPublished(field: keyof typeof HARM_OF_IGNORING, why: string): NacosError {
  const message = `Nothing was published: this server would ignore ${field} and ${HARM_OF_IGNORING[field]}. ${why}`;
  return new NacosError('NOT_SUPPORTED', message);
}
