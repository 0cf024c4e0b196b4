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
