import type { ConfigNode } from './config-node.js';
import { type KeyPath, relax } from './key-path.js';

/** A set of key paths. */
export class PathTree {
  readonly children = new Map<string, PathTree>();

  add(path: KeyPath, depth = 0): void {
    const name = path[depth];
    if (name === undefined) return;
    if (!this.children.has(name)) this.children.set(name, new PathTree());
    this.children.get(name)!.add(path, depth + 1);
  }
}

/**
 * Where two merged trees may differ, at and below one key. A layer that was not edited has the same nodes in both, and
 * is never entered. Each level is worked out when it is first asked for.
 */
export class Difference {
  private changedNames?: Set<string>;
  private readonly children = new Map<string, Difference | undefined>();

  private constructor(
    /** Each spelling of the key. */
    private readonly before: readonly ConfigNode[],
    private readonly after: readonly ConfigNode[],
    private readonly forced: PathTree | undefined,
  ) {}

  /** `forced` holds the keys that count as different although their nodes are the same. */
  static between(before: ConfigNode, after: ConfigNode, forced?: PathTree): Difference {
    return new Difference([before], [after], forced);
  }

  /** Whether some children are in both trees. If none is, a plain walk is quicker than one by `names`. */
  get isPartial(): boolean {
    if (this.before.length !== 1 || this.after.length !== 1) return false;
    const sources = new Set(this.before[0]!.sources);
    return this.after[0]!.sources.some((source) => sources.has(source));
  }

  /** The relaxed names of the children that may differ. */
  get names(): ReadonlySet<string> {
    return (this.changedNames ??= this.findChangedNames());
  }

  child(relaxed: string): Difference | undefined {
    if (!this.names.has(relaxed)) return undefined;
    if (!this.children.has(relaxed)) {
      const before = this.before.flatMap((node) => node.spellings(relaxed));
      const after = this.after.flatMap((node) => node.spellings(relaxed));
      const forced = this.forced?.children.get(relaxed);
      const isSame = !forced && areEqual(before, after, isSameNode);
      this.children.set(relaxed, isSame ? undefined : new Difference(before, after, forced));
    }
    return this.children.get(relaxed);
  }

  /** `false` means that every read of this key gives what it gave before. */
  affects(path: KeyPath, depth = 0): boolean {
    // Spellings that stand side by side see each other's values, so a change in one may show anywhere in the other.
    if (depth === path.length || this.before.length > 1 || this.after.length > 1) return true;
    return this.child(path[depth]!)?.affects(path, depth + 1) ?? false;
  }

  private findChangedNames(): Set<string> {
    const names = new Set<string>();
    const addNames = (nodes: readonly ConfigNode[], others: readonly ConfigNode[]): void => {
      const shared = new Set(others.flatMap(({ sources }) => sources));
      for (const { sources, occurrences = [] } of nodes) {
        for (const source of sources) {
          if (!shared.has(source)) for (const name of source.children!.keys()) names.add(relax(name));
        }
        if (occurrences !== others[0]?.occurrences) for (const { name } of occurrences) names.add(name);
      }
    };
    addNames(this.after, this.before);
    addNames(this.before, this.after);
    for (const name of this.forced?.children.keys() ?? []) names.add(name);
    return names;
  }
}

function areEqual<T>(some: readonly T[], others: readonly T[], isEqual: (one: T, other: T) => boolean): boolean {
  return some.length === others.length && some.every((one, index) => isEqual(one, others[index]!));
}

/** Two merges of the same layers are different objects with the same content. */
function isSameNode(one: ConfigNode, other: ConfigNode): boolean {
  return (
    one.name === other.name &&
    one.scalar === other.scalar &&
    one.indexed === other.indexed &&
    one.occurrences === other.occurrences &&
    areEqual(one.sources, other.sources, Object.is)
  );
}
