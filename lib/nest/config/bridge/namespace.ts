import { quote } from '../../../common/log.js';
import type { Binding, LiveValues } from '../../../config/layers/live-values.js';
import { type KeyPath, pathOf } from '../../../config/values/key-path.js';
import { isPlainObject } from '../../../config/values/scalar.js';
import { type Assignment, copyFields, copyTree, hasFields, overlay, withAssignments } from './object-tree.js';
import { readLike } from './read-like.js';

/** What a `registerAs` factory gave, with Nacos's values over it. The injected object is updated in place. */
export class Namespace {
  readonly path: KeyPath;
  value: unknown;
  private readonly local: unknown;
  private remote?: Binding;

  constructor(
    readonly name: string,
    made: unknown,
    private readonly assignments: () => readonly Assignment[],
  ) {
    this.path = pathOf(name);
    this.local = hasFields(made) ? copyFields(made, {}, copyTree) : copyTree(made);
    // A plain object may be a constant that other apps share. An instance may have private fields, so it is kept.
    if (!hasFields(made) || isPlainObject(made)) this.value = copyTree(made);
    else this.value = Object.isExtensible(made) ? made : Object.create(Reflect.getPrototypeOf(made));
    this.update();
  }

  /** From now on, an edit that does not fit the types of the local values is rejected. */
  connect(live: LiveValues): void {
    this.remote = live.bind({
      key: this.name,
      owner: `registerAs(${quote(this.name)})`,
      read: (values) => readLike(values, this.name, this.local),
      fallback: { value: undefined },
    });
    this.remote.listeners.push(() => this.update());
    this.update();
  }

  update(): void {
    const next = copyTree(withAssignments(overlay(this.local, this.remote?.value), this.path, this.assignments()));
    const target = this.value;
    if (Array.isArray(target) && Array.isArray(next)) target.splice(0, Infinity, ...(next as unknown[]));
    else if (!hasFields(target) || !isPlainObject(next)) this.value = next;
    else {
      for (const name of Object.keys(target)) if (!Object.hasOwn(next, name)) delete target[name];
      copyFields(next, target);
    }
  }
}
