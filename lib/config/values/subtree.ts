import { getOrCreate } from '../../common/get-or-create.js';
import type { ConfigNode } from './config-node.js';
import { joinKey, relax } from './key-path.js';
import { hasTextToExpand, type Placeholders } from './placeholders.js';
import { type Scalar, setField } from './scalar.js';

/** The plain value of a node. An object has room for a key's children or for its value, not both. The children are kept. */
export function buildSubtree(node: ConfigNode, key: string, read: (scalar: Scalar, key: string) => unknown): unknown {
  if (!node.isParent) return node.scalar && read(node.scalar, key);
  return mapChildren(node, key, (child, at) => buildSubtree(child, at, read));
}

/** With no placeholders in it, a subtree stays the same object until its own document is edited. */
const frozenSubtrees = new WeakMap<ConfigNode, object>();

/** As `buildSubtree`, for the app: it is frozen, and answers to camelCase names too. */
export function buildFrozenSubtree(node: ConfigNode, key: string, placeholders: Placeholders): unknown {
  if (!node.isParent) return node.scalar && placeholders.resolve(node.scalar, key).value;
  const build = (): object => {
    const built = mapChildren(node, key, (child, at) => buildFrozenSubtree(child, at, placeholders));
    return Object.freeze(Array.isArray(built) ? built : addAliases(built));
  };
  return hasTextToExpand(node) ? build() : getOrCreate(frozenSubtrees, node, build);
}

function mapChildren(
  node: ConfigNode,
  key: string,
  build: (child: ConfigNode, key: string) => unknown,
): unknown[] | Record<string, unknown> {
  const items = node.indexed ? node.items() : undefined;
  if (items) return items.map((item) => build(item, joinKey(key, item.name, true)));
  const map = {};
  for (const [name, child] of node.children!) {
    const value = build(child, joinKey(key, name, false));
    if (value !== undefined) setField(map, name, value);
  }
  return map;
}

function addAliases(map: Record<string, unknown>): object {
  for (const name of Object.keys(map).filter((each) => /^[A-Z]|[-_]/.test(each))) {
    const words = /[a-z]/.test(name) ? name[0]!.toLowerCase() + name.slice(1) : name.toLowerCase();
    const alias = words.replace(/[-_](.)/g, (_, letter: string) => letter.toUpperCase());
    // Not enumerable, so each key is still listed once.
    if (!(alias in map) && relax(alias) === relax(name)) Object.defineProperty(map, alias, { value: map[name] });
  }
  return map;
}
