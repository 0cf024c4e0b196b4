import { isDeepStrictEqual } from 'node:util';
import { BoundedMap } from '../../../common/bounded-map.js';
import type { BoundValue, LiveValues } from '../../../config/layers/live-values.js';
import type { StartRead } from '../../../config/layers/start-reads.js';
import type { BindingSpec } from '../../../config/values/binding.js';
import { joinKey, type KeyPath, namesOf, pathOf, startsWith, valueAt } from '../../../config/values/key-path.js';
import { isPlainObject } from '../../../config/values/scalar.js';
import { quote } from '../../../common/log.js';
import {
  type Assignment,
  copyFields,
  copyTree,
  hasFields,
  overlay,
  spyOnFields,
  withAssignments,
} from './object-tree.js';
import { TypedReader } from './read-like.js';

/** Keys that are built from requests would otherwise fill the memory. */
const MAX_ROUTES = 10_000;

/** The part of `@nestjs/config`'s class that we use. */
export interface ConfigService {
  get changes$(): unknown;
  get(path: unknown, ...rest: unknown[]): unknown;
  set(path: unknown, value: unknown): void;
}

const ORIGINAL = Symbol('The ConfigService that this one reads over');

/** The service that `extend` was given. Any other value stays as it is. */
export function findOriginal(value: unknown): unknown {
  return (Object(value) as { [ORIGINAL]?: ConfigService })[ORIGINAL] ?? value;
}

/** Where a key is read from, and the last subtree that was merged for it. */
interface KeyRoute {
  readonly names: readonly string[];
  readonly namespace?: Namespace;
  /** The calls of `set` at, above or below the key. */
  readonly assignments: readonly Assignment[];
  isVariable?: boolean;
  last?: { readonly own: unknown; readonly remote: unknown; readonly merged: unknown };
}

/** What `ConfigService` reads. Highest first: values given to `set`, Nacos's values, the service's own. */
export class MergedConfig {
  private readonly namespaces: Namespace[] = [];
  private readonly routes = new BoundedMap<string, KeyRoute>(MAX_ROUTES);
  private assignments: readonly Assignment[] = [];
  private live?: LiveValues;
  /** What the app read before Nacos had loaded. */
  private readonly earlyReads = new BoundedMap<string, StartRead>(MAX_ROUTES);

  /** Gives the keys that were read too early, and now have other values. */
  connect(live: LiveValues): string[] {
    if (this.live) return [];
    this.live = live;
    for (const namespace of this.namespaces) namespace.connect(live);
    const reads = [...this.earlyReads.values()];
    for (const { key, readAgain, prefix } of reads) this.recordRead(key, readAgain, prefix);
    const changed = reads.filter(({ value, readAgain }) => !isDeepStrictEqual(value, copyTree(readAgain())));
    return changed.map(({ key }) => key).filter((key) => live.values.find(key));
  }

  listBindings(): BindingSpec[] {
    return this.namespaces.map(({ binding }) => binding);
  }

  /** Gives the object to inject. */
  addNamespace(name: string, local: unknown): unknown {
    const recordField = (field: string): void =>
      this.recordRead(joinKey(name, field, false), () => namespace.peek([field]), name);
    const namespace: Namespace = new Namespace(name, local, () => this.assignments, recordField);
    this.namespaces.push(namespace);
    this.routes.clear();
    if (this.live) namespace.connect(this.live);
    return namespace.value;
  }

  /** `undefined` leaves the answer to the original service. */
  get(key: string, getOwn: (key: string) => unknown): unknown {
    const route = this.routes.get(key) ?? this.addRoute(key);
    const { names, namespace, assignments } = route;
    if (namespace) return namespace.get(key, names.slice(namespace.path.length), assignments.length > 0);
    // `get('PORT')` means the variable, which the key `port` must not take over. Listing the variables is slow.
    const isOwn = process.env[key] !== undefined && (route.isVariable ??= isVariable(key));
    const remote = isOwn ? undefined : this.live?.peek(key);
    if (assignments.length === 0 && !isPlainObject(remote)) return remote;
    const own = getOwn(key);
    if (!route.last || route.last.own !== own || route.last.remote !== remote) {
      const below = this.namespaces.filter((each) => each.key.startsWith(`${key}.`));
      const merged = withAssignments(overlay(own, remote), pathOf(key), [...below, ...assignments]);
      route.last = { own, remote, merged };
    }
    return route.last.merged;
  }

  /** For `restart-needed`. A value that `set` or a variable changes later is no edit. */
  private recordRead(key: string, read: () => unknown, prefix?: string): void {
    const { live } = this;
    if (live?.startReads.isRecording === false || isVariable(key)) return;
    const found = read();
    // The object of a namespace stays current, and reports the fields that are read.
    if (Object(found) === found && this.namespaces.some(({ value }) => value === found)) return;
    if (!live) return void this.earlyReads.set(key, { key, prefix, value: copyTree(found), readAgain: read });
    const [value, remote] = [copyTree(found), live.peek(key)];
    const readAgain = (): unknown => (isDeepStrictEqual(live.peek(key), remote) ? value : copyTree(read()));
    live.startReads.record(prefix === undefined ? this : this.namespaces, { key, prefix, value, readAgain });
  }

  private set(key: string, value: unknown): void {
    const path = pathOf(key);
    this.assignments = [...this.assignments.filter((earlier) => !startsWith(earlier.path, path)), { key, path, value }];
    this.routes.clear();
    for (const namespace of this.namespaces) if (overlaps(namespace.path, path)) namespace.update();
  }

  /**
   * A `ConfigService` that reads this over the original. Copying the values in with `set` would be the official way, but
   * that writes each of them, secrets too, to `process.env`.
   */
  extend(original: ConfigService): ConfigService {
    const getOwn = (key: string): unknown => original.get(key);
    const read = (key: string, rest: unknown[]): unknown => {
      const value = this.get(key, getOwn);
      return value === undefined ? original.get(key, ...rest) : value;
    };
    const get = (key: string, rest: unknown[]): unknown => {
      this.recordRead(key, () => read(key, rest));
      return read(key, rest);
    };
    const set = this.set.bind(this);

    // `getOrThrow` is inherited, and calls `get`.
    class NacosConfigService extends (original.constructor as new () => ConfigService) {
      override get changes$(): unknown {
        return original.changes$;
      }

      override get(path: unknown, ...rest: unknown[]): unknown {
        return typeof path === 'string' ? get(path, rest) : original.get(path, ...rest);
      }

      override set(path: unknown, value: unknown): void {
        // First, so that the subscribers of `changes$` read the new value.
        if (typeof path === 'string') set(path, value);
        original.set(path, value);
      }
    }
    return Object.defineProperty(new NacosConfigService(), ORIGINAL, { value: original });
  }

  private addRoute(key: string): KeyRoute {
    const path = pathOf(key);
    // By the exact name, so that the variable `APP` is not taken for the namespace `app`.
    const holders = this.namespaces.filter(
      ({ key: name }) => key.startsWith(name) && '.['.includes(key[name.length] ?? '.'),
    );
    const route = {
      names: namesOf(key),
      namespace: holders.sort((a, b) => a.key.length - b.key.length).at(-1),
      assignments: this.assignments.filter((each) => overlaps(each.path, path) && isSameVariable(each.key, key)),
    };
    this.routes.set(key, route);
    return route;
  }
}

function overlaps(a: KeyPath, b: KeyPath): boolean {
  return startsWith(a, b) || startsWith(b, a);
}

/** `set('port', …)` leaves the variable `PORT` alone. */
function isSameVariable(assignedKey: string, key: string): boolean {
  return assignedKey === key || !isVariable(key);
}

/** By the exact name. On Windows, `process.env.username` also gives the variable `USERNAME`. */
function isVariable(key: string): boolean {
  return process.env[key] !== undefined && Object.keys(process.env).includes(key);
}

/** What a `registerAs` factory gave, with Nacos's values over it. The injected object is updated in place. */
class Namespace implements Assignment {
  readonly path: KeyPath;
  /** An edit that does not fit the types of the local values is rejected. */
  readonly binding: BindingSpec;
  value: unknown;
  private readonly local: unknown;
  private lastCopy?: unknown;
  private remote?: BoundValue;
  private live?: LiveValues;
  private stopSpying?: () => void;
  private isPeeking = false;

  constructor(
    readonly key: string,
    made: unknown,
    private readonly assignments: () => readonly Assignment[],
    /** Called for each field that the app reads while its providers are being built. */
    private readonly onStartRead: (field: string) => void,
  ) {
    this.path = pathOf(key);
    this.local = copyTree(hasFields(made) ? copyFields(made, {}) : made);
    const results = new WeakMap<object, unknown>();
    this.binding = {
      key,
      owner: `registerAs(${quote(key)})`,
      read: (values) => new TypedReader(values, results).read(key, this.local),
      fallback: { value: undefined },
      renewsNoCopy: true,
    };
    // A plain object may be a constant that other apps share. An instance may have private fields, so it is kept.
    if (!hasFields(made) || isPlainObject(made)) this.value = copyTree(made);
    else this.value = Object.isExtensible(made) ? made : Object.create(Reflect.getPrototypeOf(made));
    this.update();
  }

  connect(live: LiveValues): void {
    this.remote = live.bind(this.binding);
    this.remote.listeners.push(() => this.update());
    this.live = live;
    live.startReads.stopListeners.push(() => this.stopSpying?.());
    this.update();
  }

  /** A field has room for a key's value or for its children, not both. The other is still read by its full key. */
  get(key: string, names: readonly string[], isAssigned: boolean): unknown {
    const field = this.peek(names);
    const isMapOrAbsent = field === undefined || isPlainObject(field);
    if (!isMapOrAbsent || isAssigned || valueAt(this.local, names) !== undefined) return field;
    const remote = this.live?.peek(key) ?? '';
    return remote === '' || (field && typeof remote === 'object') ? field : remote;
  }

  /** A read that does not count as the app's. */
  peek(names: readonly string[]): unknown {
    this.isPeeking = true;
    try {
      return valueAt(this.value, names);
    } finally {
      this.isPeeking = false;
    }
  }

  update(): void {
    const merged = withAssignments(overlay(this.local, this.remote?.value), this.path, this.assignments());
    const next = (this.lastCopy = copyTree(merged, this.lastCopy));
    const target = this.value;
    // An object that the app has frozen stays as it is, and `ConfigService` still gives the new values.
    if (!Object.isExtensible(target)) this.value = next;
    else if (Array.isArray(target) && Array.isArray(next)) target.splice(0, Infinity, ...(next as unknown[]));
    else if (!hasFields(target) || !isPlainObject(next)) this.value = next;
    else {
      for (const name of Object.keys(target)) if (!Object.hasOwn(next, name)) delete target[name];
      copyFields(next, target);
      this.stopSpying = undefined;
      if (this.live?.startReads.isRecording === false) return;
      this.stopSpying = spyOnFields(target, (field) => this.isPeeking || this.onStartRead(field));
    }
  }
}
