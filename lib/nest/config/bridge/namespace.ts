import { quote } from '../../../common/log.js';
import type { Binding, LiveValues } from '../../../config/layers/live-values.js';
import { inferType } from '../../../config/values/binding.js';
import { joinKey, type KeyPath, pathOf } from '../../../config/values/key-path.js';
import { isPlainObject } from '../../../config/values/scalar.js';
import { type Assignment, copyOf, type Fields, overlay, withAssignments } from './object-tree.js';

/** What a `registerAs` factory gave, with Nacos's values over it. The injected object is updated in place. */
export class Namespace {
  readonly path: KeyPath;
  value: unknown;
  private readonly local: unknown;
  private read = (): unknown => this.local;

  constructor(
    readonly name: string,
    made: unknown,
    private readonly assignments: () => readonly Assignment[],
  ) {
    this.path = pathOf(name);
    this.local = copyOf(isInstance(made) ? { ...made } : made);
    // A plain object may be a constant that other apps share. An instance may have private fields, so it is kept.
    if (!isInstance(made)) this.value = copyOf(made);
    else this.value = Object.isExtensible(made) ? made : Object.create(Reflect.getPrototypeOf(made));
    this.update();
  }

  /** From now on, an edit that does not fit the types of the local values is rejected. */
  connect(live: LiveValues): void {
    const bind = (key: string, local: unknown): Binding => {
      const type = isPlainObject(local) ? Object : inferType(undefined, local);
      const owner = `registerAs(${quote(this.name)})`;
      const binding = live.bind({ key, type, owner, fallback: { value: undefined } });
      binding.listeners.push(() => this.update());
      return binding;
    };
    // Each local value is bound by itself, so that it keeps its type: a port stays a number, and `012345` stays text.
    const readerOf = (key: string, local: unknown): (() => unknown) => {
      const binding = bind(key, local);
      if (!isPlainObject(local)) return () => binding.value ?? local;
      const readers = Object.keys(local).map(
        (name) => [name, readerOf(joinKey(key, name, false), local[name])] as const,
      );
      return () => {
        const typed = Object.fromEntries(readers.map(([name, read]) => [name, read()]));
        return { ...(overlay(local, binding.value) as Fields), ...typed };
      };
    };
    this.read = readerOf(this.name, this.local);
    this.update();
  }

  update(): void {
    const next = copyOf(withAssignments(this.read(), this.path, this.assignments()));
    const target = this.value;
    if (Array.isArray(target) && Array.isArray(next)) target.splice(0, Infinity, ...(next as unknown[]));
    else if (!isPlainObject(next) || Object(target) !== target || Array.isArray(target)) this.value = next;
    else {
      for (const name of Object.keys(target as Fields)) if (!Object.hasOwn(next, name)) delete (target as Fields)[name];
      for (const [name, value] of Object.entries(next)) {
        // Not an assignment, which would give the key `__proto__` its special meaning.
        Reflect.defineProperty(target as Fields, name, { value, writable: true, enumerable: true, configurable: true });
      }
    }
  }
}

function isInstance(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !isPlainObject(value) && !Array.isArray(value);
}
