import { ConfigNode } from '../values/config-node.js';
import { joinKey, relax } from '../values/key-path.js';
import type { Placeholders } from '../values/placeholders.js';
import { type Scalar, setField } from '../values/scalar.js';
import { lazyMap } from './lazy-map.js';
import { firstReading, fits, type Reading, readingsFor } from './readings.js';
import { Shape } from './shape.js';

/** A key, and what the schema wants there. */
export interface Location {
  readonly key: string;
  readonly node?: ConfigNode;
  readonly shape: Shape;
  /** The map that holds it. */
  readonly parent?: Found;
}

type Found = Location & { readonly node: ConfigNode };

/**
 * The values below one key, with the names and types that a schema wants. Where its shape does not tell them, we learn the
 * names from the properties that it asks for, and the types from what it refuses.
 */
export class SchemaInput {
  /** Grows with each thing that we learn. When it has grown, `build` gives something new. */
  version = 0;
  /** The error of a value that the schema has asked for and that cannot be read. One that it ignores does no harm. */
  failure?: unknown;
  /** Keys with no reading that fits, where the schema would coerce a wrong value and report nothing. */
  readonly mismatches = new Map<ConfigNode, Location>();
  /** Once the check is over, a map that the schema has kept throws like any other read. */
  isOver = false;
  /** For `config.schema`: top-level keys that it would only pass on are left out, and with them whole layers. */
  listsDeclaredOnly = false;
  /** The readings that are left for a key. The first is in use. */
  private readonly choices = new Map<ConfigNode, Reading[]>();
  private readonly askedNames = new Map<ConfigNode, Set<string>>();
  /** Maps that are shown to the schema as dotted names in their parent, and those names. */
  private readonly flattened = new Set<ConfigNode>();
  private readonly dottedNames = new Map<ConfigNode, Map<string, ConfigNode>>();

  constructor(
    private readonly top: Found,
    private readonly placeholders: Placeholders,
  ) {}

  build(at = this.top): unknown {
    const reading = this.readingAt(at);
    if (at.shape.coerces && !at.shape.preprocess && !fits(reading, at.shape)) this.mismatches.set(at.node, at);
    if (reading === 'map')
      return at.shape.isExact || at.shape === Shape.UNCHECKED ? this.plainMap(at) : this.probingMap(at);
    if ('value' in reading) return reading.value;
    return reading.items.map((node, index) => this.build(itemOf(at, String(index), node)));
  }

  /** The key at an issue's path, and its node if there is one. */
  locate(path: readonly PropertyKey[]): Location {
    return path.map(String).reduce<Location>((at, name) => {
      if (!isFound(at)) return { key: joinKey(at.key, name, false), shape: Shape.UNKNOWN };
      const reading = this.readingAt(at);
      const isList = typeof reading === 'object' && 'items' in reading;
      return isList ? itemOf(at, name, reading.items[Number(name)]) : this.memberOf(at, name);
    }, this.top);
  }

  /** Moves a refused key on to its next reading, if it has one. */
  tryNextReading(at: Location): void {
    if (!isFound(at)) return;
    if (at.parent && !at.parent.shape.isKnown && this.flatten(at.node, at.parent.node)) {
      this.version++;
      return;
    }
    const readings = this.choices.get(at.node) ?? [...this.readingsAt(at)];
    if (readings.length === 1) return;
    this.choices.set(at.node, readings.slice(1));
    this.version++;
  }

  private readingAt(at: Found): Reading {
    const chosen = this.choices.get(at.node)?.[0];
    if (chosen) return chosen;
    const first = firstReading(at.node, at.shape, () => this.scalarAt(at));
    if (first === 'map' || 'value' in first) return first;
    // Items must be the same nodes in each round, and are worked out once, not for each issue within the list.
    this.choices.set(at.node, at.node.isList ? [first] : [...this.readingsAt(at)]);
    return this.readingAt(at);
  }

  private readingsAt(at: Found): Generator<Reading> {
    return readingsFor(at.node, at.shape, () => this.scalarAt(at));
  }

  private scalarAt({ node, key }: Found): Scalar {
    return this.placeholders.resolve(node.scalar!, key);
  }

  private memberOf(parent: Found, name: string): Location {
    const shape = parent.shape.member('map', name);
    const dotted = this.dottedNames.get(parent.node)?.get(name);
    if (dotted) return { key: parent.key === '' ? name : `${parent.key}.${name}`, node: dotted, shape };
    return { key: joinKey(parent.key, name, false), node: parent.node.child(name), shape, parent };
  }

  private valueOf(parent: Found, name: string): unknown {
    const at = this.memberOf(parent, name);
    try {
      return isFound(at) ? this.build(at) : undefined;
    } catch (error) {
      if (at.shape === Shape.UNCHECKED) return undefined;
      if (this.isOver) throw error;
      this.failure ??= error;
      return undefined;
    }
  }

  private plainMap(at: Found): object {
    const names = at.shape.ignoresOtherKeys ? at.shape.names : this.namesIn(at);
    const map = {};
    for (const name of names) {
      const value = this.valueOf(at, name);
      if (value !== undefined) setField(map, name, value);
    }
    return map;
  }

  private probingMap(at: Found): object {
    const { node } = at;
    return lazyMap({
      names: () => this.namesIn(at),
      valueOf: (name) => this.valueOf(at, name),
      onAsk: (name, wasListed) => {
        const asked = this.askedNames.get(node) ?? new Set();
        if (asked.has(name) || !node.child(name)) return;
        this.askedNames.set(node, asked.add(name));
        // The list that the schema has already seen had another spelling.
        if (wasListed) this.version++;
      },
    });
  }

  /** A name that the schema wants takes the place of the typed one, which a strict schema would refuse. */
  private namesIn({ node, shape }: Found): string[] {
    const wanted = [...shape.names, ...(this.askedNames.get(node) ?? [])].filter((name) => node.child(name));
    if (this.listsDeclaredOnly && node === this.top.node && shape.passesOtherKeys) return [...new Set(wanted)];
    const replaced = new Set(wanted.map(relax));
    const others = [...(node.children?.values() ?? [])].filter(
      ({ name }) => wanted.length === 0 || !replaced.has(relax(name)),
    );
    // A schema that asks for a name is no record.
    if (wanted.length > 0) return [...new Set([...others.map(({ name }) => name), ...wanted])];
    for (const child of others) if (!shape.member('map', child.name).takes('map')) this.flatten(child, node);
    const kept = others.filter((child) => !this.flattened.has(child)).map(({ name }) => name);
    return [...kept, ...(this.dottedNames.get(node)?.keys() ?? [])];
  }

  /** A record of plain values gets nested keys as dotted names, such as `com.shop` in `logging.level`. */
  private flatten(node: ConfigNode, parent: ConfigNode): boolean {
    if (!node.isParent || node.listItems() || this.flattened.has(node)) return false;
    const names = this.dottedNames.get(parent) ?? new Map<string, ConfigNode>();
    const add = (inner: ConfigNode, name: string): void => {
      const { scalar } = inner;
      if (!inner.isParent || inner.isList) return void names.set(name, inner);
      if (scalar && !scalar.traits.yieldsToChildren) names.set(name, Object.assign(new ConfigNode(name), { scalar }));
      for (const child of inner.children!.values()) add(child, `${name}.${child.name}`);
    };
    add(node, node.name);
    this.dottedNames.set(parent, names);
    this.flattened.add(node);
    return true;
  }
}

function isFound(at: Location): at is Found {
  return at.node !== undefined;
}

function itemOf<N extends ConfigNode | undefined>(list: Found, index: string, node: N): Location & { node: N } {
  return { key: joinKey(list.key, index, true), node, shape: list.shape.member('list', index) };
}
