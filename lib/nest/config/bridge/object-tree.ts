import { type KeyPath, namesOf, relax } from '../../../config/values/key-path.js';
import { isPlainObject, setField } from '../../../config/values/scalar.js';

export type Fields = Record<string, unknown>;

/** One call of `ConfigService.set`. */
export interface Assignment {
  readonly key: string;
  readonly path: KeyPath;
  readonly value: unknown;
}

export function startsWith(path: KeyPath, prefix: KeyPath): boolean {
  return prefix.every((name, index) => path[index] === name);
}

/** The object's own spelling of a relaxed name. */
function spellingIn(fields: object, relaxed: string): string | undefined {
  return Object.hasOwn(fields, relaxed) ? relaxed : Object.keys(fields).find((name) => relax(name) === relaxed);
}

export function valueAt(root: unknown, path: KeyPath): unknown {
  let value = root;
  for (const relaxed of path) {
    const name = Object(value) === value ? spellingIn(value as object, relaxed) : undefined;
    if (name === undefined) return undefined;
    value = (value as Fields)[name];
  }
  return value;
}

/** A copy that may be changed, as libraries do with their options. Instances of classes pass as they are. */
export function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  if (!isPlainObject(value)) return value;
  const copy = {};
  for (const name of Object.keys(value)) setField(copy, name, copyOf(value[name]));
  return copy;
}

/** `remote` over `own`. A key that both have keeps the spelling of `own`. */
export function overlay(own: unknown, remote: unknown, isFinal?: (own: unknown) => boolean): unknown {
  if (remote === undefined || isFinal?.(own)) return own;
  if (!isPlainObject(own) || !isPlainObject(remote)) return remote;
  const ownNames = new Map(Object.keys(own).map((name) => [relax(name), name]));
  const merged = new Map(Object.entries(own));
  for (const [name, value] of Object.entries(remote)) {
    const ownName = Object.hasOwn(own, name) ? name : ownNames.get(relax(name));
    merged.set(ownName ?? name, ownName === undefined ? value : overlay(own[ownName], value, isFinal));
  }
  return Object.fromEntries(merged);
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
  const fields = (Object(root) === root ? root : {}) as Fields;
  const name = spellingIn(fields, relax(first));
  const changed = { [name ?? first]: withValueAt(name === undefined ? undefined : fields[name], rest, value) };
  return Array.isArray(fields) ? Object.assign([...fields], changed) : { ...fields, ...changed };
}
