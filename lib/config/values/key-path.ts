import { getOrCreate } from '../../common/get-or-create.js';
import { MAX_DEPTH } from '../limits.js';

export interface Segment {
  readonly name: string;
  /** Written as `[0]`, so it may be an item of a list. */
  readonly indexed: boolean;
}

const INDEX = /^(?:0|[1-9]\d*)$/;
const RELAXED = /^[a-z\d]*$/;
const WORDS = /^[a-z][\w-]*$/i;
const WORD_BREAK = /(?<=[a-z])[-_](?=[a-z\d])|(?<=\d)[-_](?=[a-z])/g;

/**
 * Splits `a.b[0][c.d]`. Brackets count only at the end of a segment, and a dot only between two, so `^[a-z]+$` and
 * `.jpg` stay as typed. It stops one segment past the depth limit, since no such key exists.
 */
export function parseKey(key: string): Segment[] {
  const closers = key.includes('[') ? pairBrackets(key) : undefined;
  if (!closers && !key.includes('.')) return key === '' ? [] : [{ name: key, indexed: false }];
  const segments: Segment[] = [];
  let start = 0;
  for (let index = 0; index < key.length; index++) {
    const closer = key[index] === '[' ? closers!.get(index) : undefined;
    const isDot = key[index] === '.' && index > 0 && key[index - 1] !== '.' && index + 1 < key.length;
    if (closer === undefined && !isDot) continue;
    if (index > start) segments.push({ name: key.slice(start, index), indexed: false });
    if (closer !== undefined) {
      const name = key.slice(index + 1, closer);
      segments.push({ name, indexed: INDEX.test(name) });
      index = closer;
    }
    if (segments.length > MAX_DEPTH) return segments;
    start = index + 1;
  }
  if (start < key.length) segments.push({ name: key.slice(start), indexed: false });
  return segments;
}

/** From each `[` to its `]`, for the pairs that end a segment. Pairs can be nested, as in `[/item/[0-9]+]`. */
function pairBrackets(key: string): Map<number, number> {
  const closers = new Map<number, number>();
  const open: number[] = [];
  for (let index = 0; index < key.length; index++) {
    if (key[index] === '[') open.push(index);
    const opener = key[index] === ']' ? open.pop() : undefined;
    if (opener !== undefined && index > opener + 1 && '.['.includes(key[index + 1] ?? '.')) closers.set(opener, index);
  }
  return closers;
}

export function namesOf(key: string): string[] {
  return parseKey(key).map(({ name }) => name);
}

export function joinKey(parent: string, name: string, inList: boolean): string {
  if (inList || name.includes('.') || name.includes('[')) return `${parent}[${name}]`;
  return parent === '' ? name : `${parent}.${name}`;
}

/**
 * What `max-items`, `maxItems` and `MAX_ITEMS` have in common. Names that are data, such as `-1`, `/Path` or `_id`,
 * have one spelling only.
 */
export function relax(name: string): string {
  return !RELAXED.test(name) && WORDS.test(name) ? name.toLowerCase().replace(WORD_BREAK, '') : name;
}

/** The relaxed names of a key. All spellings of the key have the same path. */
export type KeyPath = readonly string[];

export function pathOf(key: string): KeyPath {
  return parseKey(key).map(({ name }) => relax(name));
}

export function startsWith(path: KeyPath, prefix: KeyPath): boolean {
  return prefix.every((name, index) => name === path[index]);
}

/** For objects that can get no further keys. */
const knownSpellings = new WeakMap<object, ReadonlyMap<string, string>>();

/** Gives a function that finds an object's own spelling of a name. */
export function spellingsIn(fields: object): (name: string) => string | undefined {
  const list = (): Map<string, string> => new Map(Object.keys(fields).map((own) => [relax(own), own]));
  let spellings: ReadonlyMap<string, string> | undefined;
  return (name) => {
    if (Object.prototype.propertyIsEnumerable.call(fields, name)) return name;
    spellings ??= Object.isExtensible(fields) ? list() : getOrCreate(knownSpellings, fields, list);
    return spellings.get(relax(name));
  };
}

/** The value at a key, in any spelling, of plain objects, lists and instances. A `Date` or a `URL` has no keys. */
export function valueAt(root: unknown, names: readonly string[]): unknown {
  return names.reduce((value, name) => {
    const own = typeof value === 'object' && value && !ArrayBuffer.isView(value) ? spellingsIn(value)(name) : undefined;
    return own === undefined ? undefined : (value as Record<string, unknown>)[own];
  }, root);
}
