/** A field that JSON may leave out, or give as `null`. */
export type Maybe<T> = T | null | undefined;

/** The JSON object in the text, if it is one. `JSON.parse`'s own error would quote the text, secrets and all. */
export function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}

const [QUOTE, BACKSLASH, COMMA, OPEN_BRACKET, OPEN_BRACE] = Buffer.from('"\\,[{');

/** Counts without parsing: 10 MiB of `[` or `{},` would become hundreds of megabytes of objects. */
export function hasMoreValuesThan(limit: number, json: Uint8Array): boolean {
  if (json.length <= limit) return false;
  let count = 0;
  let isInString = false;
  for (let index = 0; index < json.length && count <= limit; index++) {
    const byte = json[index];
    if (byte === QUOTE) isInString = !isInString;
    else if (isInString) index += Number(byte === BACKSLASH);
    else if (byte === COMMA || byte === OPEN_BRACKET || byte === OPEN_BRACE) count++;
  }
  return count > limit;
}
