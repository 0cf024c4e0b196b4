import type { ConfigNode } from './config-node.js';
import { joinKey, relax } from './key-path.js';
import { type Scalar, setField } from './scalar.js';

/**
 * The plain value of a node. An object has room for a key's children or for its value, not both, and the children are
 * kept. A frozen one is for the app, and answers to camelCase names too.
 */
export function buildSubtree(
  node: ConfigNode,
  key: string,
  read: (scalar: Scalar, key: string) => unknown,
  options: { readonly frozen: boolean },
): unknown {
  if (!node.children) return node.scalar && read(node.scalar, key);
  const items = node.indexed ? node.items() : undefined;
  const list = items?.map((item) => buildSubtree(item, joinKey(key, item.name, true), read, options));
  if (list) return options.frozen ? Object.freeze(list) : list;
  const map: Record<string, unknown> = {};
  for (const [name, child] of node.children) {
    const value = buildSubtree(child, joinKey(key, name, false), read, options);
    if (value !== undefined) setField(map, name, value);
  }
  if (!options.frozen) return map;
  for (const name of node.children.keys()) {
    const alias = toCamelCase(name);
    // Not enumerable, so each key is still listed once.
    if (!(alias in map) && relax(alias) === relax(name)) Object.defineProperty(map, alias, { value: map[name] });
  }
  return Object.freeze(map);
}

function toCamelCase(name: string): string {
  if (!/^[A-Z]|[-_]/.test(name)) return name;
  const words = /[a-z]/.test(name) ? name[0]!.toLowerCase() + name.slice(1) : name.toLowerCase();
  return words.replace(/[-_](.)/g, (_, letter: string) => letter.toUpperCase());
}
