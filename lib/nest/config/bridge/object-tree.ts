import type { Maybe } from '../../../common/json.js';
import { type KeyPath, namesOf, spellingsIn, startsWith, valueAt } from '../../../config/values/key-path.js';
import { isPlainObject, setField } from '../../../config/values/scalar.js';

export type ObjectFields = Record<string, unknown>;

/** One call of `ConfigService.set`. */
export interface Assignment {
  readonly key: string;
  readonly path: KeyPath;
  readonly value: unknown;
}

/** A plain object or an instance of a user's class, but no list, `URL`, `Date` or the like. */
export function hasFields(value: unknown): value is ObjectFields {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** A getter stays a getter, so that it follows the fields beside it. */
export function copyFields(
  source: object,
  target: object,
  copyValue?: (value: unknown, name: string) => unknown,
): ObjectFields {
  for (const name of Object.keys(source)) {
    const descriptor = Object.getOwnPropertyDescriptor(source, name)!;
    if ('value' in descriptor) setField(target, name, copyValue ? copyValue(descriptor.value, name) : descriptor.value);
    else Reflect.defineProperty(target, name, { ...descriptor, configurable: true });
  }
  return target as ObjectFields;
}

/** Reports each read of a field that is no getter. The function that it gives makes them plain fields again. */
export function spyOnFields(target: ObjectFields, onRead: (name: string) => void): () => void {
  const values = new Map<string, unknown>();
  for (const name of Object.keys(target)) {
    if (!Object.getOwnPropertyDescriptor(target, name)!.writable) continue;
    values.set(name, target[name]);
    const get = (): unknown => {
      onRead(name);
      return values.get(name);
    };
    const set = (value: unknown): void => void values.set(name, value);
    Reflect.defineProperty(target, name, { get, set });
  }
  return () => values.forEach((value, name) => Object.hasOwn(target, name) && setField(target, name, value));
}

/** The frozen part that each copy was made from. */
const originals = new WeakMap<object, object>();

/**
 * A copy that may be changed, as libraries do with their options. Instances of classes pass as they are. A frozen part is
 * not copied again if the `last` copy has it in the same place.
 */
export function copyTree(value: unknown, last?: unknown): unknown {
  if (!Array.isArray(value) && !isPlainObject(value)) return value;
  if (originals.get(last as object) === value) return last;
  const copyPart = (part: unknown, name: string | number): unknown =>
    copyTree(part, (last as Maybe<ObjectFields>)?.[name]);
  const copy = Array.isArray(value) ? value.map(copyPart) : copyFields(value, {}, copyPart);
  if (Object.isFrozen(value)) originals.set(copy, value);
  return copy;
}

/** `remote` over `own`. Neither is changed. */
export function overlay(own: unknown, remote: unknown): unknown {
  if (remote === undefined) return own;
  if (!hasFields(own) || !isPlainObject(remote)) return remote;
  const merged = copyFields(own, Object.create(Reflect.getPrototypeOf(own)));
  const spell = spellingsIn(own);
  for (const [name, value] of Object.entries(remote)) {
    const ownName = spell(name);
    setField(merged, ownName ?? name, ownName === undefined ? value : overlay(own[ownName], value));
  }
  return merged;
}

/** The value at `path`, after the assignments. `value` itself is not changed. */
export function withAssignments(value: unknown, path: KeyPath, assignments: readonly Assignment[]): unknown {
  return assignments.reduce((result, assignment) => {
    if (startsWith(path, assignment.path)) return valueAt(assignment.value, path.slice(assignment.path.length));
    if (!startsWith(assignment.path, path)) return result;
    return withValueAt(result, namesOf(assignment.key).slice(path.length), assignment.value);
  }, value);
}

function withValueAt(root: unknown, [first, ...rest]: readonly string[], value: unknown): unknown {
  if (first === undefined) return value;
  const fields = (Object(root) === root ? root : {}) as ObjectFields;
  const name = spellingsIn(fields)(first);
  const copy = copyFields(fields, Array.isArray(fields) ? [] : {});
  setField(copy, name ?? first, withValueAt(name === undefined ? undefined : fields[name], rest, value));
  return copy;
}
