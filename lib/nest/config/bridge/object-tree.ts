import { type KeyPath, namesOf, relax } from '../../../config/values/key-path.js';
import { isPlainObject } from '../../../config/values/scalar.js';

export type ObjectFields = Record<string, unknown>;

/** One call of `ConfigService.set`. */
export interface Assignment {
  readonly key: string;
  readonly path: KeyPath;
  readonly value: unknown;
}

export function startsWith(path: KeyPath, prefix: KeyPath): boolean {
  return prefix.every((name, index) => path[index] === name);
}

/** A plain object or an instance of a user's class, but no list, `URL`, `Date` or the like. */
export function hasFields(value: unknown): value is ObjectFields {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** The object's own spelling of a relaxed name. */
function spellingIn(fields: object, relaxed: string): string | undefined {
  return Object.hasOwn(fields, relaxed) ? relaxed : Object.keys(fields).find((name) => relax(name) === relaxed);
}

/** The entries of `remote`. A key that `own` has too is spelt as it is there. */
export function respellEntries(remote: ObjectFields, own: ObjectFields): [string, unknown][] {
  const ownNames = new Map(Object.keys(own).map((name) => [relax(name), name]));
  const respell = (name: string): string => (Object.hasOwn(own, name) ? name : (ownNames.get(relax(name)) ?? name));
  return Object.entries(remote).map(([name, value]) => [respell(name), value]);
}

export function valueAt(root: unknown, path: KeyPath): unknown {
  let value = root;
  for (const relaxed of path) {
    const name = Object(value) === value ? spellingIn(value as object, relaxed) : undefined;
    if (name === undefined) return undefined;
    value = (value as ObjectFields)[name];
  }
  return value;
}

/** Not an assignment, which would run a setter, and give the key `__proto__` its special meaning. */
function defineField(target: object, name: string, value: unknown): void {
  Reflect.defineProperty(target, name, { value, writable: true, enumerable: true, configurable: true });
}

/** A getter stays a getter, so that it follows the fields beside it. */
export function copyFields(source: object, target: object, copyValue = (value: unknown) => value): ObjectFields {
  for (const name of Object.keys(source)) {
    const descriptor = Object.getOwnPropertyDescriptor(source, name)!;
    if ('value' in descriptor) defineField(target, name, copyValue(descriptor.value));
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
  return () => values.forEach((value, name) => Object.hasOwn(target, name) && defineField(target, name, value));
}

/** A copy that may be changed, as libraries do with their options. Instances of classes pass as they are. */
export function copyTree(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyTree);
  return isPlainObject(value) ? copyFields(value, {}, copyTree) : value;
}

/** `remote` over `own`. Neither is changed. */
export function overlay(own: unknown, remote: unknown): unknown {
  if (remote === undefined) return own;
  if (!hasFields(own) || !isPlainObject(remote)) return remote;
  const merged = copyFields(own, Object.create(Reflect.getPrototypeOf(own)));
  for (const [name, value] of respellEntries(remote, own)) {
    defineField(merged, name, Object.hasOwn(own, name) ? overlay(own[name], value) : value);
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
  const name = spellingIn(fields, relax(first));
  const copy = copyFields(fields, Array.isArray(fields) ? [] : {});
  defineField(copy, name ?? first, withValueAt(name === undefined ? undefined : fields[name], rest, value));
  return copy;
}
