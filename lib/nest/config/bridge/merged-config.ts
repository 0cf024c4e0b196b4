import type { LiveValues } from '../../../config/layers/live-values.js';
import { type KeyPath, pathOf } from '../../../config/values/key-path.js';
import { isPlainObject } from '../../../config/values/scalar.js';
import { Namespace } from './namespace.js';
import { type Assignment, overlay, startsWith, valueAt, withAssignments } from './object-tree.js';

/** Keys that are built from requests would otherwise fill the memory. */
const MAX_ROUTES = 10_000;

/** Where a key is read from, and the last subtree that was merged for it. */
interface Route {
  readonly path: KeyPath;
  readonly namespace?: Namespace;
  /** The calls of `set` at, above or below the key. */
  readonly assignments: readonly Assignment[];
  last?: { readonly own: unknown; readonly remote: unknown; readonly merged: unknown };
}

/** What `ConfigService` reads. Highest first: values given to `set`, Nacos's values, the service's own. */
export class MergedConfig {
  private readonly namespaces: Namespace[] = [];
  private readonly routes = new Map<string, Route>();
  private assignments: readonly Assignment[] = [];
  private live?: LiveValues;

  connect(live: LiveValues): void {
    this.live = live;
    for (const namespace of this.namespaces) namespace.connect(live);
  }

  /** Gives the object to inject. */
  addNamespace(name: string, local: unknown): unknown {
    const namespace = new Namespace(name, local, () => this.assignments);
    this.namespaces.push(namespace);
    this.routes.clear();
    if (this.live) namespace.connect(this.live);
    return namespace.value;
  }

  /** `undefined` leaves the answer to the original service. */
  get(key: string, getOwn: (key: string) => unknown): unknown {
    const route = this.routes.get(key) ?? this.addRoute(key);
    const { path, namespace, assignments } = route;
    if (namespace) return valueAt(namespace.value, path.slice(namespace.path.length));
    // `get('PORT')` means the variable, which the key `port` must not take over.
    const remote = process.env[key] === undefined ? this.live?.get(key) : undefined;
    if (assignments.length === 0 && !isPlainObject(remote)) return remote;
    const own = getOwn(key);
    if (!route.last || route.last.own !== own || route.last.remote !== remote) {
      const merged = overlay(own, remote, (value) => this.namespaces.some((each) => each.value === value));
      route.last = { own, remote, merged: withAssignments(merged, path, assignments) };
    }
    return route.last.merged;
  }

  set(key: string, value: unknown): void {
    const path = pathOf(key);
    this.assignments = [...this.assignments.filter((earlier) => !startsWith(earlier.path, path)), { key, path, value }];
    this.routes.clear();
    for (const namespace of this.namespaces) if (overlaps(namespace.path, path)) namespace.update();
  }

  private addRoute(key: string): Route {
    const path = pathOf(key);
    // By the exact name, so that the variable `APP` is not taken for the namespace `app`.
    const holders = this.namespaces.filter(
      ({ name }) => key.startsWith(name) && '.['.includes(key[name.length] ?? '.'),
    );
    const route = {
      path,
      namespace: holders.sort((a, b) => a.name.length - b.name.length).at(-1),
      assignments: this.assignments.filter((each) => overlaps(each.path, path) && isSameVariable(each.key, key)),
    };
    if (this.routes.size >= MAX_ROUTES) this.routes.clear();
    this.routes.set(key, route);
    return route;
  }
}

function overlaps(a: KeyPath, b: KeyPath): boolean {
  return startsWith(a, b) || startsWith(b, a);
}

/** `set('port', …)` leaves the variable `PORT` alone. */
function isSameVariable(assignedKey: string, key: string): boolean {
  return assignedKey === key || process.env[key] === undefined;
}
