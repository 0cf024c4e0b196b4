import { parseExactJson } from './exact-json.js';

export type ResponseType = 'text' | 'buffer' | 'stream';

const JSON_TYPE = /^[^;]*[/+]json\s*(?:;|$)/i;
const TEXT_TYPE = /^text\/|^[^;]*[/+](?:xml|yaml|x-www-form-urlencoded|x-ndjson)\s*(?:;|$)|;\s*charset=/i;
const CHARSET = /;\s*charset="?([\w-]+)/i;

/** By its Content-Type: JSON is parsed, text is text, the rest is a buffer, and an empty body is `undefined`. */
export function decodeBody(body: Buffer, contentType = 'application/json', as?: ResponseType): unknown {
  if (as === 'buffer') return body;
  if (body.length === 0) return as === 'text' ? '' : undefined;
  const isJson = JSON_TYPE.test(contentType);
  if (as !== 'text' && !isJson && !TEXT_TYPE.test(contentType)) return body;
  const text = decoderFor(CHARSET.exec(contentType)?.[1]).decode(body);
  if (as === 'text' || !isJson) return text;
  try {
    return parseExactJson(text);
  } catch {
    // Spring labels a returned String as JSON, and does not quote it.
    if (!/^\s*[[{]/.test(text)) return text;
    // The parser's own message would quote the body.
    throw new Error('its body is not valid JSON');
  }
}

const utf8 = new TextDecoder();

function decoderFor(charset: string | undefined): typeof utf8 {
  return charset === undefined || charset.toLowerCase() === 'utf-8' ? utf8 : new TextDecoder(charset);
}
