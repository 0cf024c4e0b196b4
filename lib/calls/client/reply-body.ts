import { isUtf8 } from 'node:buffer';
import type { IncomingHttpHeaders } from 'node:http';
import { decodeUtf8, parseExactJson } from '../http/exact-json.js';

export type ResponseType = 'json' | 'text' | 'buffer' | 'stream';

export const JSON_TYPE = /^[^;]*[/+]json\s*(?:;|$)/i;
/** A charset alone proves nothing: servlet filters add one to every type. */
const TEXT_TYPE = /^text\/|^[^;]*[/+](?:xml|(?:x-)?(?:yaml|ndjson|javascript|www-form-urlencoded))\s*(?:;|$)/i;
const CHARSET = /;\s*charset="?([\w-]+)/i;

/**
 * By its Content-Type: JSON is parsed, text is text, the rest is a buffer, and an empty body is `undefined`. Bytes that are
 * not valid in their charset stay a buffer, since Spring labels a download with whatever the request accepts first.
 */
export function decodeBody(body: Buffer, contentType = '', as?: ResponseType): unknown {
  if (as === 'buffer') return body;
  if (body.length === 0) return as === 'text' ? '' : undefined;
  const isJson = as ? as === 'json' : JSON_TYPE.test(contentType);
  if (!as && !isJson && !TEXT_TYPE.test(contentType)) return body;
  const text = decodeText(body, readCharset(contentType));
  if (text === undefined && as) throw new Error('its body is not valid text in its charset');
  if (text === undefined || !isJson) return text ?? body;
  try {
    return parseExactJson(text);
  } catch {
    // Under `produces = "application/json"`, Spring does not quote a returned String.
    if (!as && !/^\s*[[{]/.test(text)) return text;
    // The parser's own message would quote the body.
    throw new Error('its body is not valid JSON');
  }
}

/**
 * Spring writes the String `1.10` under `produces = "application/json"` just as it does the number. But it states the length
 * of a String, and Jackson streams a number without one.
 */
export function mayBeUnquotedText(number: number, bytes: Buffer, contentLength: string | undefined): boolean {
  return contentLength !== undefined && String(number) !== bytes.toString().trim();
}

/**
 * A JSON converter that lists all types labels its reply with the text type that we ask for first, as Spring does a file. Only
 * a `String` has both a charset and a length, and only a file offers ranges or is an attachment.
 */
export function mayBeMislabelledJson(text: string, headers: IncomingHttpHeaders): boolean {
  const { 'content-type': type, 'content-disposition': disposition } = headers;
  if (!type?.startsWith('text/x-plain')) return false;
  const isString = CHARSET.test(type) && 'content-length' in headers;
  const isFile = headers['accept-ranges'] === 'bytes' || disposition?.startsWith('attachment');
  return !isString && !isFile && parseIfText(text) !== text;
}

export function parseIfText(body: unknown): unknown {
  try {
    const isText = typeof body === 'string' || (Buffer.isBuffer(body) && isUtf8(body));
    return isText ? parseExactJson(body.toString()) : body;
  } catch {
    return body;
  }
}

export function readCharset(contentType: string): string {
  return CHARSET.exec(contentType)?.[1]!.toLowerCase().replace('utf8', 'utf-8') ?? 'utf-8';
}

function decodeText(body: Buffer, charset: string): string | undefined {
  if (charset === 'utf-8') return isUtf8(body) ? decodeUtf8(body) : undefined;
  // `TextDecoder` takes this name for windows-1252, and plain UTF-16 for little-endian whatever its mark says.
  if (charset === 'iso-8859-1') return body.toString('latin1');
  const label = charset === 'utf-16' && body[0] === 0xfe ? 'utf-16be' : charset;
  try {
    return new TextDecoder(label, { fatal: true }).decode(body);
  } catch {
    return undefined;
  }
}
