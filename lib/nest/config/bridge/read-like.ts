import { getOrCreate } from '../../../common/get-or-create.js';
import type { ConfigValues } from '../../../config/values/config-values.js';
import { AS_DATE, AS_STRING, type Conversion, conversionTo } from '../../../config/values/conversions.js';
import { joinKey, spellingsIn } from '../../../config/values/key-path.js';
import { isPlainObject } from '../../../config/values/scalar.js';
import { type ObjectFields, hasFields } from './object-tree.js';

/** The classes whose values are typed as one text, by name. */
const CONVERSIONS = new Map<unknown, Conversion>([
  ['URL', { expected: 'a URL', convert: (text) => (URL.canParse(text) ? new URL(text) : undefined) }],
  ['Date', AS_DATE],
  ['RegExp', { expected: 'a regular expression', convert: parseRegExp }],
  ['Buffer', { expected: 'text', convert: (text) => Buffer.from(text) }],
]);

/** Reads keys with the spellings and the types of a local value: a port stays a number, and `012345` stays text. */
export class TypedReader {
  constructor(
    private readonly values: ConfigValues,
    /** What each subtree was read as. One that no edit has touched is the same object, and is not read again. */
    private readonly results: WeakMap<object, unknown>,
  ) {}

  read(key: string, local: unknown): unknown {
    const conversion = findConversion(local);
    if (conversion) return this.values.convert(key, conversion);
    const remote = hasFields(local) ? this.values.getMap(key) : this.values.get(key);
    const convert = (): unknown => this.convert(key, local, remote);
    if (Array.isArray(remote) || isPlainObject(remote)) return getOrCreate(this.results, remote, convert);
    return remote === undefined ? undefined : convert();
  }

  private convert(key: string, local: unknown, remote: unknown): unknown {
    if (hasFields(local)) return this.readFields(key, local, remote as object);
    if (Array.isArray(local)) return this.readList(key, local);
    if (local?.constructor.name === 'Set') return new Set(this.readList(key, [...(local as Set<unknown>)]));
    if (local?.constructor.name === 'Map') {
      const map = local as Map<string, unknown>;
      const fields = this.values.getMap(key) as object | undefined;
      return fields && new Map([...map, ...Object.entries(this.readFields(key, Object.fromEntries(map), fields))]);
    }
    // There is no type to go by, as with a variable that is not set. A variable would give text, but the text
    // `false` would count as true.
    if (Array.isArray(remote)) return this.readList(key, []);
    if (isPlainObject(remote)) return remote;
    const text = this.values.convert(key, AS_STRING);
    return typeof remote === 'boolean' && text?.trim().toLowerCase() === String(remote) ? remote : text;
  }

  /** A key that `local` does not have is read as `get` reads it. */
  private readFields(key: string, local: ObjectFields, remote: object): ObjectFields {
    const spell = spellingsIn(local);
    const entries = Object.entries(remote).map(([name, value]) => {
      const own = spell(name);
      return own === undefined ? [name, value] : [own, this.read(joinKey(key, own, false), local[own])];
    });
    return Object.freeze(Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as ObjectFields);
  }

  /** A list is replaced whole, so its local items give types and no values. */
  private readList(key: string, local: readonly unknown[]): readonly unknown[] | undefined {
    const typed = local.filter((item) => item !== undefined && item !== null);
    // In a mixed list, such as `['redis', 6379]` or `[/shop$/, 'https://a']`, no item stands for the others.
    if (new Set(typed.map(findConversion)).size > 1) return this.values.convertList(key);
    const model: unknown = hasFields(typed[0]) ? Object.assign({}, ...typed.toReversed()) : typed[0];
    return this.values.convertList(key, findConversion(model), (itemKey) => this.read(itemKey, model));
  }
}

function findConversion(local: unknown): Conversion | undefined {
  const type = local?.constructor;
  return conversionTo(type) ?? CONVERSIONS.get(type?.name);
}

function parseRegExp(text: string): RegExp | undefined {
  try {
    return new RegExp(text);
  } catch {
    return undefined;
  }
}
