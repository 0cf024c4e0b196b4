import { conversionTo } from '../../../config/values/binding.js';
import type { ConfigValues } from '../../../config/values/config-values.js';
import { AS_STRING, type Conversion } from '../../../config/values/conversions.js';
import { joinKey, namesOf } from '../../../config/values/key-path.js';
import { isPlainObject } from '../../../config/values/scalar.js';
import { type ObjectFields, hasFields, respellEntries } from './object-tree.js';

/** The classes whose values are typed as one text, by name. */
const CONVERSIONS = new Map<unknown, Conversion>([
  ['URL', { expected: 'a URL', convert: (text) => (URL.canParse(text) ? new URL(text) : undefined) }],
  ['Date', { expected: 'a date', convert: (text) => (Number.isNaN(Date.parse(text)) ? undefined : new Date(text)) }],
  ['RegExp', { expected: 'a regular expression', convert: parseRegExp }],
  ['Buffer', { expected: 'text', convert: (text) => Buffer.from(text) }],
]);

/** Reads a key with the spellings and the types of a local value: a port stays a number, and `012345` stays text. */
export function readLike(values: ConfigValues, key: string, local: unknown): unknown {
  if (hasFields(local)) return readFields(values, key, local);
  if (Array.isArray(local)) return readList(values, key, local);
  const conversion = findConversion(local);
  if (conversion) return values.convert(key, conversion);

  const remote = values.get(key);
  if (remote === undefined) return undefined;
  if (local?.constructor.name === 'Set') return new Set(readList(values, key, [...(local as Set<unknown>)]));
  if (local?.constructor.name === 'Map') {
    const fields = readFields(values, key, Object.fromEntries(local as Map<string, unknown>));
    return fields && new Map([...(local as Map<string, unknown>), ...Object.entries(fields)]);
  }
  // There is no type to go by, as with a variable that is not set. A variable would give text, but the text
  // `false` would count as true.
  if (Array.isArray(remote)) return readList(values, key, []);
  if (isPlainObject(remote)) return remote;
  const text = values.convert(key, AS_STRING);
  return typeof remote === 'boolean' && text?.trim().toLowerCase() === String(remote) ? remote : text;
}

/** A key that `local` does not have is read as `get` reads it. */
function readFields(values: ConfigValues, key: string, local: ObjectFields): ObjectFields | undefined {
  const remote = values.getMap(key) as ObjectFields | undefined;
  if (!remote) return undefined;
  const entries = respellEntries(remote, local).map(([name, value]) => [
    name,
    Object.hasOwn(local, name) ? readLike(values, joinKey(key, name, false), local[name]) : value,
  ]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as ObjectFields;
}

/** A list is replaced whole, so its local items give types and no values. */
function readList(values: ConfigValues, key: string, local: readonly unknown[]): readonly unknown[] | undefined {
  const typed = local.filter((item) => item !== undefined && item !== null);
  // In a mixed list, such as `['redis', 6379]` or `[/shop$/, 'https://a']`, no item stands for the others.
  if (new Set(typed.map(findConversion)).size > 1) return values.convertList(key);
  const node = values.root.find(namesOf(key));
  const model: unknown = hasFields(typed[0]) ? Object.assign({}, ...typed.toReversed()) : typed[0];
  const conversion = findConversion(model);
  if (conversion) return values.convertList(key, conversion);
  const items = node?.listItems();
  if (items) return items.map((_, index) => readLike(values, joinKey(key, String(index), true), model));
  // An XML list with one element in it.
  if (node?.occurrences && !node.scalar) return [readLike(values, key, model)];
  return values.convertList(key);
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
