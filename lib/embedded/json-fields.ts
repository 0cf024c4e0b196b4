import * as v from 'valibot';

/** Jackson reads a number or a boolean as text where it expects text. */
const looseText = v.pipe(v.union([v.string(), v.number(), v.boolean()]), v.transform(String));

/** Absent and null read as empty. */
export const textField = v.nullish(looseText, '');

export const textMap = v.nullish(v.config(v.record(v.string(), textField), { abortEarly: true }), () => ({}));

/** A batch of 10,000 instances or listens has far fewer. */
const MAX_JSON_VALUES = 250_000;
const [QUOTE, BACKSLASH, COMMA, OPEN_BRACKET, OPEN_BRACE] = Buffer.from('"\\,[{');

/** Counts before anything is parsed: 10 MiB of `[` or `{},` would become hundreds of megabytes of objects. */
export function hasTooManyValues(json: Uint8Array): boolean {
  if (json.length <= MAX_JSON_VALUES) return false;
  let count = 0;
  let isInString = false;
  for (let index = 0; index < json.length && count <= MAX_JSON_VALUES; index++) {
    const byte = json[index];
    if (byte === QUOTE) isInString = !isInString;
    else if (isInString) index += Number(byte === BACKSLASH);
    else if (byte === COMMA || byte === OPEN_BRACKET || byte === OPEN_BRACE) count++;
  }
  return count > MAX_JSON_VALUES;
}
