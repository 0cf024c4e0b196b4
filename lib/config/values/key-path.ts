import { MAX_DEPTH } from '../limits.js';

export interface Segment {
  readonly name: string;
  /** Written as `[0]`, so it may be an item of a list. */
  readonly indexed: boolean;
}

// Brackets count only around a whole segment, and a dot only between two, so `^[a-z]+$` and `.jpg` stay as typed.
const DELIMITER = /\[([^[\]]+)\](?=$|[.[])|(?<=[^.])\.(?=.)/gs;
const INDEX = /^(?:0|[1-9]\d*)$/;
const WORDS = /^[a-z][\w-]*$/i;
const WORD_BREAK = /(?<=[a-z])[-_](?=[a-z\d])|(?<=\d)[-_](?=[a-z])/g;

/** Splits `a.b[0][c.d]`. It stops one segment past the depth limit, since no such key exists. */
export function parseKey(key: string): Segment[] {
  if (!key.includes('.') && !key.includes('[')) return key === '' ? [] : [{ name: key, indexed: false }];
  const segments: Segment[] = [];
  let start = 0;
  for (const { 0: delimiter, 1: bracketed, index } of key.matchAll(DELIMITER)) {
    if (index > start) segments.push({ name: key.slice(start, index), indexed: false });
    if (bracketed !== undefined) segments.push({ name: bracketed, indexed: INDEX.test(bracketed) });
    if (segments.length > MAX_DEPTH) return segments;
    start = index + delimiter.length;
  }
  if (start < key.length) segments.push({ name: key.slice(start), indexed: false });
  return segments;
}

export function namesOf(key: string): string[] {
  return parseKey(key).map(({ name }) => name);
}

export function joinKey(parent: string, name: string, inList: boolean): string {
  if (inList || name.includes('.')) return `${parent}[${name}]`;
  return parent === '' ? name : `${parent}.${name}`;
}

/**
 * What `max-items`, `maxItems` and `MAX_ITEMS` have in common. Names that are data, such as `-1`, `/Path` or `_id`,
 * have one spelling only.
 */
export function relax(name: string): string {
  return WORDS.test(name) ? name.toLowerCase().replace(WORD_BREAK, '') : name;
}
