import { joinKey, relax } from './key-path.js';
import type { Scalar } from './scalar.js';

/** One key. It can have both a value and children, as `logging.level` and `logging.level.sql` do. Fixed once built. */
export class ConfigNode {
  scalar?: Scalar;
  /** By their names as typed. */
  children?: Map<string, ConfigNode>;
  /** Every child was given as an item or as `[n]`. */
  indexed = false;
  private byRelaxedName?: Map<string, ConfigNode | Spellings>;

  constructor(readonly name: string) {}

  /** Indexes with a gap, such as a lone `errors[404]`, make a map. */
  get isList(): boolean {
    return this.indexed && this.items() !== undefined;
  }

  /** The children in order, if their names count from 0. */
  items(): ConfigNode[] | undefined {
    if (!this.children) return undefined;
    const items: ConfigNode[] = [];
    for (let item = this.children.get('0'); item; item = this.children.get(String(items.length))) items.push(item);
    return items.length === this.children.size ? items : undefined;
  }

  /** The child of that name in any spelling. */
  child(name: string): ConfigNode | undefined {
    if (!this.children || this.indexed) return this.children?.get(name);
    const found = (this.byRelaxedName ??= indexSpellings(this.children)).get(relax(name));
    return found instanceof Spellings ? found.preferring(this.children.get(name)) : found;
  }

  find(names: readonly string[]): ConfigNode | undefined {
    return names.reduce<ConfigNode | undefined>((node, name) => node?.child(name), this);
  }

  findExactly(names: readonly string[]): ConfigNode | undefined {
    return names.reduce<ConfigNode | undefined>((node, name) => node?.children?.get(name), this);
  }

  /** Calls back for each value here and below, with its full key. */
  forEachScalar(visit: (scalar: Scalar, key: string) => void, key = ''): void {
    if (this.scalar) visit(this.scalar, key);
    if (!this.children) return;
    const { isList } = this;
    for (const [name, child] of this.children) child.forEachScalar(visit, joinKey(key, name, isList));
  }
}

/** Siblings such as `myApp` and `my-app`. Each keeps its own values, and sees the other's where it has none. */
class Spellings {
  readonly nodes: ConfigNode[] = [];
  private all?: ConfigNode;
  private readonly views = new Map<ConfigNode, ConfigNode>();

  preferring(exact: ConfigNode | undefined): ConfigNode {
    this.all ??= mergeNodes(this.nodes.toReversed());
    if (!exact) return this.all;
    if (!this.views.has(exact)) this.views.set(exact, mergeNodes([this.all, exact], exact.name));
    return this.views.get(exact)!;
  }
}

function indexSpellings(children: Map<string, ConfigNode>): Map<string, ConfigNode | Spellings> {
  const index = new Map<string, ConfigNode | Spellings>();
  for (const [name, child] of children) {
    const relaxed = relax(name);
    const earlier = index.get(relaxed);
    if (earlier instanceof Spellings) earlier.nodes.push(child);
    else if (!earlier) index.set(relaxed, child);
    else {
      const spellings = new Spellings();
      spellings.nodes.push(earlier, child);
      index.set(relaxed, spellings);
    }
  }
  return index;
}

/** Lays nodes over each other, lowest first. Maps merge, lists are replaced whole, and untouched parts are shared. */
export function mergeNodes(nodes: readonly ConfigNode[], name = nodes[0]?.name ?? ''): ConfigNode {
  if (nodes.length === 1 && nodes[0]!.name === name) return nodes[0]!;
  const merged = new ConfigNode(name);
  let parents: ConfigNode[] = [];
  for (const node of nodes) {
    // Text such as `a,b`, or a map that starts at `0`, is another way to write a list.
    const replacesList = merged.indexed && (node.children ? node.children.has('0') : node.scalar !== undefined);
    if (node.isList || replacesList) {
      parents = [];
      merged.scalar = undefined;
      merged.indexed = node.children !== undefined;
    }
    merged.scalar = node.scalar ?? merged.scalar;
    if (node.children) parents.push(node);
  }
  merged.children = parents.length > 1 ? mergeChildren(parents) : parents[0]?.children;
  return merged;
}

/** A key keeps the spelling of the lowest layer, so that an override does not change the shape of a subtree. */
function mergeChildren(parents: readonly ConfigNode[]): Map<string, ConfigNode> {
  type Stack = { readonly name: string; readonly nodes: ConfigNode[]; lastParent: ConfigNode };
  const byName = new Map<string, Stack>();
  const byRelaxedName = new Map<string, Stack>();
  for (const parent of parents) {
    for (const [name, child] of parent.children!) {
      const relaxed = relax(name);
      const similar = byRelaxedName.get(relaxed);
      // Two spellings side by side in one map are two keys.
      const isFree = similar && similar.lastParent !== parent && !parent.children!.has(similar.name);
      let stack = byName.get(name) ?? (isFree ? similar : undefined);
      if (!stack) byName.set(name, (stack = { name, nodes: [], lastParent: parent }));
      if (!similar) byRelaxedName.set(relaxed, stack);
      stack.nodes.push(child);
      stack.lastParent = parent;
    }
  }
  const children = new Map<string, ConfigNode>();
  for (const { name, nodes } of byName.values()) children.set(name, mergeNodes(nodes, name));
  return children;
}
