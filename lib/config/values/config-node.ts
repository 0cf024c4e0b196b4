import { joinKey, relax } from './key-path.js';
import type { Scalar } from './scalar.js';

/** The children of one node that have the same relaxed name. There is nearly always just one. */
type Group = ConfigNode | SimilarNames;

/** One key. It can have both a value and children, as `logging.level` and `logging.level.sql` do. Fixed once built. */
export class ConfigNode {
  scalar?: Scalar;
  /** Every child was given as an item or as `[n]`. */
  indexed = false;
  /** For an XML element: each use of it, if it is repeated. Empty if it is not. They can be read by index. */
  occurrences?: readonly ConfigNode[];
  protected byName?: Map<string, ConfigNode>;
  protected groups?: Map<string, Group>;

  constructor(readonly name: string) {}

  /** By their names as typed. On a merged node this merges all of them, so prefer `isParent` and `child`. */
  get children(): ReadonlyMap<string, ConfigNode> | undefined {
    return this.byName;
  }

  /** It is a list or a map, even if an empty one. */
  get isParent(): boolean {
    return this.byName !== undefined;
  }

  /** The value that an untyped read gives, unless that gives the children. */
  get ownValue(): Scalar | undefined {
    return this.isParent && this.scalar?.traits.onlyIfChildless ? undefined : this.scalar;
  }

  /** The nodes that its children come from, lowest first. */
  get sources(): readonly ConfigNode[] {
    return this.byName ? [this] : [];
  }

  /** Indexes with a gap, such as a lone `errors[404]`, make a map. */
  get isList(): boolean {
    return this.indexed && this.items() !== undefined;
  }

  /** Only for the builder of the tree. */
  editChildren(): Map<string, ConfigNode> {
    return (this.byName ??= new Map());
  }

  /** The children in order, if their names count from 0. */
  items(): ConfigNode[] | undefined {
    if (!this.isParent || (!this.group('0') && this.sources.some(({ children }) => children!.size > 0)))
      return undefined;
    const children = this.children!;
    const items: ConfigNode[] = [];
    for (let item = children.get('0'); item; item = children.get(String(items.length))) items.push(item);
    return items.length === children.size ? items : undefined;
  }

  /** The items of a list, or the uses of a repeated XML element. */
  listItems(): readonly ConfigNode[] | undefined {
    return this.occurrences?.length ? this.occurrences : this.items();
  }

  /** The child of that name in any spelling. */
  child(name: string): ConfigNode | undefined {
    const group = this.group(relax(name));
    return group instanceof SimilarNames ? group.preferring(name) : (group ?? this.occurrence(name));
  }

  /** Each child that has this relaxed name. */
  spellings(relaxed: string): readonly ConfigNode[] {
    return listNodes(this.group(relaxed) ?? this.occurrence(relaxed));
  }

  group(relaxed: string): Group | undefined {
    if (!this.isParent) return undefined;
    // A number has one spelling only, so a long list needs no index.
    if (/^\d/.test(relaxed)) return this.children!.get(relaxed);
    return (this.groups ??= groupBySpelling(this.children!.values())).get(relaxed);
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

  private occurrence(name: string): ConfigNode | undefined {
    const found = this.occurrences?.[Number(name)];
    return found?.name === name ? found : undefined;
  }
}

/** With more sources than this, merging all children once is cheaper than asking each source for each name. */
const MAX_LAZY_SOURCES = 32;

/** Merges a child only when it is asked for, so that a new merge costs nothing for the keys that nobody reads. */
class MergedNode extends ConfigNode {
  parents: ConfigNode[] = [];
  private readonly merged = new Map<string, Group>();

  override get sources(): readonly ConfigNode[] {
    return this.parents;
  }

  override get isParent(): boolean {
    return this.parents.length > 0;
  }

  override get children(): ReadonlyMap<string, ConfigNode> | undefined {
    if (this.parents.length <= 1) return this.parents[0]?.children;
    if (this.byName) return this.byName;
    this.byName = mergeChildren(this.parents.map(({ children }) => children!));
    // A child that was handed out before stays the same object.
    for (const node of [...this.merged.values()].flatMap(listNodes)) this.byName.set(node.name, node);
    return this.byName;
  }

  override group(relaxed: string): Group | undefined {
    if (this.parents.length <= 1) return this.parents[0]?.group(relaxed);
    if (this.merged.has(relaxed)) return this.merged.get(relaxed);
    if (this.byName || this.parents.length > MAX_LAZY_SOURCES) return super.group(relaxed);
    const found = this.parents.map((parent) => listNodes(parent.group(relaxed))).filter(({ length }) => length > 0);
    const children = mergeChildren(found.map((nodes) => new Map(nodes.map((node) => [node.name, node]))));
    const group = groupBySpelling(children.values()).get(relaxed);
    if (group) this.merged.set(relaxed, group);
    return group;
  }
}

/** Siblings such as `myApp` and `my-app`. Each keeps its own values, and sees the other's where it has none. */
class SimilarNames {
  private all?: ConfigNode;
  private readonly views = new Map<string, ConfigNode>();

  constructor(readonly nodes: Map<string, ConfigNode>) {}

  preferring(name: string): ConfigNode {
    this.all ??= mergeNodes([...this.nodes.values()].reverse());
    const exact = this.nodes.get(name);
    if (!exact) return this.all;
    if (!this.views.has(name)) this.views.set(name, mergeNodes([this.all, exact], name));
    return this.views.get(name)!;
  }
}

function listNodes(group: Group | undefined): ConfigNode[] {
  if (group instanceof SimilarNames) return [...group.nodes.values()];
  return group ? [group] : [];
}

function groupBySpelling(children: Iterable<ConfigNode>): Map<string, Group> {
  const groups = new Map<string, Group>();
  for (const child of children) {
    const relaxed = relax(child.name);
    const earlier = groups.get(relaxed);
    if (earlier instanceof SimilarNames) earlier.nodes.set(child.name, child);
    else if (earlier) groups.set(relaxed, new SimilarNames(new Map([earlier, child].map((node) => [node.name, node]))));
    else groups.set(relaxed, child);
  }
  return groups;
}

/** Lays nodes over each other, lowest first. Maps merge, lists are replaced whole, and untouched parts are shared. */
export function mergeNodes(nodes: readonly ConfigNode[], name = nodes[0]?.name ?? ''): ConfigNode {
  if (nodes.length === 1 && nodes[0]!.name === name) return nodes[0]!;
  const merged = new MergedNode(name);
  for (const node of nodes) {
    // Text such as `a,b`, or a map that starts at `0`, is another way to write a list.
    const replacesList = merged.indexed && (node.isParent ? node.children!.has('0') : node.scalar !== undefined);
    if (node.isList || replacesList) {
      merged.parents = [];
      merged.scalar = undefined;
      merged.indexed = node.isParent;
    }
    merged.scalar = node.scalar ?? merged.scalar;
    merged.occurrences = node.occurrences;
    if (node.isParent) merged.parents.push(node);
  }
  return merged;
}

export type Children = ReadonlyMap<string, ConfigNode>;

/** A key keeps the spelling of the lowest layer, so that an override does not change the shape of a subtree. */
function mergeChildren(layers: readonly Children[]): Map<string, ConfigNode> {
  type Stack = { readonly name: string; readonly nodes: ConfigNode[]; lastLayer: Children };
  const byName = new Map<string, Stack>();
  const byRelaxedName = new Map<string, Stack>();
  for (const layer of layers) {
    for (const [name, child] of layer) {
      const relaxed = relax(name);
      const similar = byRelaxedName.get(relaxed);
      // Two spellings side by side in one map are two keys.
      const isFree = similar && similar.lastLayer !== layer && !layer.has(similar.name);
      let stack = byName.get(name) ?? (isFree ? similar : undefined);
      if (!stack) byName.set(name, (stack = { name, nodes: [], lastLayer: layer }));
      if (!similar) byRelaxedName.set(relaxed, stack);
      stack.nodes.push(child);
      stack.lastLayer = layer;
    }
  }
  const children = new Map<string, ConfigNode>();
  for (const { name, nodes } of byName.values()) children.set(name, mergeNodes(nodes, name));
  return children;
}
