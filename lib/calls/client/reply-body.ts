export type ResponseType = 'text' | 'buffer' | 'stream';

const JSON_TYPE = /^[^;]*[/+]json\s*(?:;|$)/i;
const TEXT_TYPE = /^text\/|^[^;]*[/+](?:xml|yaml|x-www-form-urlencoded|x-ndjson)\s*(?:;|$)|;\s*charset=/i;
const CHARSET = /;\s*charset="?([\w-]+)/i;

/** No whole number with fewer digits is past `Number.MAX_SAFE_INTEGER`. */
const UNSAFE_DIGITS = 16;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
const WHOLE_NUMBER = /^-?[1-9]\d*$/;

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

/** Like `JSON.parse`, but a whole number that JavaScript could round, such as a Java `long` id, is given as text. */
export function parseExactJson(text: string): unknown {
  return JSON.parse(mayHaveUnsafeInteger(text) ? text.replace(STRING_OR_NUMBER, quoteIfUnsafe) : text);
}

/** Like `JSON.stringify`, but it writes a `bigint` as text, which Jackson reads into a `long`. */
export function stringifyExactJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // A replacer makes it several times slower, so it is only the second try.
    return JSON.stringify(value, (_key, one: unknown) => (typeof one === 'bigint' ? String(one) : one));
  }
}

function quoteIfUnsafe(token: string): string {
  const isUnsafe = token.length >= UNSAFE_DIGITS && WHOLE_NUMBER.test(token) && !Number.isSafeInteger(Number(token));
  return isUnsafe ? `"${token}"` : token;
}

/** Looks at every 16th character only, since any run of 16 digits covers one of them. */
function mayHaveUnsafeInteger(text: string): boolean {
  for (let at = UNSAFE_DIGITS - 1; at < text.length; at += UNSAFE_DIGITS) {
    if (!isDigit(text, at)) continue;
    let start = at;
    while (isDigit(text, start - 1)) start--;
    while (isDigit(text, at)) at++;
    // Digits after a point are a fraction, and those after a quotation mark are text already.
    if (at - start >= UNSAFE_DIGITS && text[start - 1] !== '.' && text[start - 1] !== '"') return true;
  }
  return false;
}

function isDigit(text: string, at: number): boolean {
  const code = text.charCodeAt(at);
  return code >= 0x30 && code <= 0x39;
}
