import { getOrCreate } from '../../common/get-or-create.js';
import { joinKey, relax } from './key-path.js';
import type { Scalar } from './scalar.js';

export type Children = ReadonlyMap<string, ConfigNode>;

/** For each group of spellings: all of them merged, and that with one of them on top. */
const mergedSpellings = new WeakMap<object, Map<object, ConfigNode>>();

/** One key. It can have both a value and children, as `logging.level` and `logging.level.sql` do. Fixed once built. */
export class ConfigNode {
  scalar?: Scalar;
  /** Every child was given as an item or as `[n]`. */
  indexed = false;
  /** For an XML element: each use of it, if it is repeated. Empty if it is not. They can be read by index. */
  occurrences?: readonly ConfigNode[];
  /** Kept for `findNamesToExpand`, so that an edit does not walk the layers beside it. */
  namesToExpand?: readonly string[];
  protected byName?: Map<string, ConfigNode>;
  /** The children by their relaxed names, unless those are their names already. */
  private groups?: ReadonlyMap<string, readonly ConfigNode[]>;

  constructor(
    readonly name: string,
    /** In its document, for the builder of the tree. */
    readonly depth = 0,
  ) {}

  /** By their names as typed. On a merged node this merges all of them, so prefer `isParent` and `child`. */
  get children(): Children | undefined {
    return this.byName;
  }

  /** It is a list or a map, even if an empty one. */
  get isParent(): boolean {
    return this.byName !== undefined;
  }

  get hasChildren(): boolean {
    return Boolean(this.byName?.size);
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
    if (!this.isParent || (this.hasChildren && this.group('0').length === 0)) return undefined;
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
    const spellings = this.spellings(relax(name));
    if (spellings.length <= 1) return spellings[0];
    // Siblings such as `myApp` and `my-app`. Each keeps its own values, and sees the other's where it has none.
    const merges = getOrCreate(mergedSpellings, spellings, () => new Map());
    const all = getOrCreate(merges, spellings, () => mergeNodes(spellings.toReversed()));
    const exact = this.children!.get(name);
    return exact ? getOrCreate(merges, exact, () => mergeNodes([all, exact], name)) : all;
  }

  /** The use of an XML element that has this index, or else each child that has this relaxed name. */
  spellings(relaxed: string): readonly ConfigNode[] {
    const occurrence = this.occurrence(relaxed);
    return occurrence ? [occurrence] : this.group(relaxed);
  }

  group(relaxed: string): readonly ConfigNode[] {
    const children = this.byName ?? this.children;
    if (!children) return [];
    // A number has one spelling only, so a long list needs no index.
    const group = /^\d/.test(relaxed) ? undefined : (this.groups ??= groupBySpelling(children)).get(relaxed);
    return group ?? (children.has(relaxed) ? [children.get(relaxed)!] : []);
  }

  occurrence(index: string): ConfigNode | undefined {
    const found = this.occurrences?.[Number(index)];
    return found?.name === index ? found : undefined;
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

/** With more sources than this, merging all children once is cheaper than asking each source for each name. */
const MAX_LAZY_SOURCES = 32;

/** Merges a child only when it is asked for, so that a new merge costs nothing for the keys that nobody reads. */
class MergedNode extends ConfigNode {
  parents: ConfigNode[] = [];
  /** Read as a list, `a=x,y` then wins over the `a.0` of a lower layer. */
  isTextOnTop = false;
  private readonly merged = new Map<string, readonly ConfigNode[]>();

  override get sources(): readonly ConfigNode[] {
    return this.parents;
  }

  override get isParent(): boolean {
    return this.parents.length > 0;
  }

  override get hasChildren(): boolean {
    return this.parents.some((parent) => parent.hasChildren);
  }

  override get children(): Children | undefined {
    if (this.parents.length <= 1) return this.parents[0]?.children;
    return (this.byName ??= mergeChildren(this.parents.map(({ children }) => children!)));
  }

  override listItems(): readonly ConfigNode[] | undefined {
    return this.isTextOnTop ? undefined : super.listItems();
  }

  override group(relaxed: string): readonly ConfigNode[] {
    if (this.parents.length === 1) return this.parents[0]!.group(relaxed);
    if (this.byName || this.parents.length > MAX_LAZY_SOURCES) return super.group(relaxed);
    if (this.merged.has(relaxed)) return this.merged.get(relaxed)!;
    const group = [...mergeChildren(this.parents.map((parent) => byName(parent.group(relaxed)))).values()];
    // Names that do not exist may come from requests, and would fill the memory.
    if (group.length > 0) this.merged.set(relaxed, group);
    return group;
  }
}

export function byName(nodes: readonly ConfigNode[]): Children {
  return new Map(nodes.map((node) => [node.name, node]));
}

const NO_GROUPS = new Map<string, ConfigNode[]>();

function groupBySpelling(children: Children): Map<string, ConfigNode[]> {
  if ([...children.keys()].every((name) => relax(name) === name)) return NO_GROUPS;
  const groups = new Map<string, ConfigNode[]>();
  for (const [name, child] of children) getOrCreate(groups, relax(name), (): ConfigNode[] => []).push(child);
  return groups;
}

/** Lays nodes over each other, lowest first. Maps merge, lists are replaced whole, and untouched parts are shared. */
export function mergeNodes(nodes: readonly ConfigNode[], name = nodes[0]?.name ?? ''): ConfigNode {
  if (nodes.length === 1 && nodes[0]!.name === name) return nodes[0]!;
  const merged = new MergedNode(name);
  for (const node of nodes) {
    if (node.isList || replacesItems(node, merged)) {
      merged.parents = [];
      merged.scalar = undefined;
      merged.indexed = node.isParent && !node.occurrences;
    }
    merged.isTextOnTop = node.scalar?.text ? !node.listItems() : merged.isTextOnTop && !node.isParent;
    merged.scalar = node.scalar ?? merged.scalar;
    merged.occurrences = node.occurrences ?? editOccurrences(merged, node);
    if (node.isParent) merged.parents.push(node);
  }
  return merged;
}

/** Text such as `a,b`, a map that starts at `0`, and XML elements are other ways to write a list. */
function replacesItems({ scalar, sources, occurrences }: ConfigNode, below: ConfigNode): boolean {
  const has = (name: string, parents: readonly ConfigNode[]): boolean => parents.some((p) => p.children!.has(name));
  if (!below.indexed) return occurrences?.some(({ name }) => has(name, below.sources)) ?? false;
  return occurrences !== undefined || (sources.length > 0 ? has('0', sources) : scalar !== undefined);
}

/** The uses of a repeated XML element, with a higher layer's `[n]` laid over them as over the items of a list. */
function editOccurrences({ occurrences, scalar }: ConfigNode, top: ConfigNode): ConfigNode[] | undefined {
  if (!occurrences?.length || top.scalar || top.isList || !top.children || top.children.has('0')) return undefined;
  const uses = [...occurrences];
  for (let index = 1; index <= uses.length; index++) {
    const edit = top.children.get(String(index));
    if (edit) uses[index] = mergeNodes([...uses.slice(index, index + 1), edit]);
  }
  // `server.ip` does not say which of several maps it edits, so a read as a list must fail.
  return scalar || [...top.children.keys()].every((name) => uses[Number(name)]) ? uses : undefined;
}

/** A key keeps the spelling of the lowest layer, so that an override does not change the shape of a subtree. */
function mergeChildren(layers: readonly Children[]): Map<string, ConfigNode> {
  type Stack = { readonly name: string; readonly nodes: ConfigNode[]; lastLayer: Children };
  const stacks = new Map<string, Stack>();
  const byRelaxedName = new Map<string, Stack>();
  for (const layer of layers) {
    for (const [name, child] of layer) {
      const relaxed = relax(name);
      const similar = byRelaxedName.get(relaxed);
      // Two spellings side by side in one map are two keys.
      const isFree = similar && similar.lastLayer !== layer && !layer.has(similar.name);
      let stack = stacks.get(name) ?? (isFree ? similar : undefined);
      if (!stack) stacks.set(name, (stack = { name, nodes: [], lastLayer: layer }));
      if (!similar) byRelaxedName.set(relaxed, stack);
      stack.nodes.push(child);
      stack.lastLayer = layer;
    }
  }
  return new Map(Array.from(stacks.values(), ({ name, nodes }) => [name, mergeNodes(nodes, name)]));
}

/** Two merges of the same layers are different objects with the same content. */
export function isSameNode(one: ConfigNode, other: ConfigNode): boolean {
  const { scalar, occurrences, indexed, sources } = other;
  if (one.scalar !== scalar || one.occurrences !== occurrences || one.indexed !== indexed) return false;
  return one.sources.length === sources.length && one.sources.every((source, at) => source === sources[at]);
}
