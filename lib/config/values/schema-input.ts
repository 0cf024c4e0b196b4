import { ConfigNode } from './config-node.js';
import { toBigInt, toBoolean, toItems, toNumber } from './conversions.js';
import { joinKey, relax } from './key-path.js';
import type { Placeholders } from './placeholders.js';
import { Scalar } from './scalar.js';

/** One way to show a key to a schema. */
type Reading = { readonly value: unknown } | { readonly items: readonly ConfigNode[] } | 'map';

/** What the schema has shown that it wants of one key. */
interface Choice {
  readonly readings: readonly Reading[];
  index: number;
}

export interface Location {
  readonly key: string;
  readonly node?: ConfigNode;
  /** The map that holds it. */
  readonly parent?: ConfigNode;
}

function leafOf(name: string, scalar: Scalar): ConfigNode {
  return Object.assign(new ConfigNode(name), { scalar });
}

/** One item of `a, b, c`. */
class ItemOfText extends ConfigNode {
  constructor(index: number, text: string) {
    super(String(index));
    this.scalar = new Scalar(text);
  }
}

/**
 * The values below one key, shaped for a schema. A Standard Schema does not tell which names and types it wants, so we
 * learn the names from the properties that it asks for, and the types from what it refuses.
 */
export class SchemaInput {
  /** Counts what was learnt. When it has grown, `build` gives something new. */
  lessons = 0;
  /** The error of a cyclic placeholder that the schema has tried to read. One that it ignores does no harm. */
  cycle?: unknown;
  private readonly choices = new Map<ConfigNode, Choice>();
  private readonly askedNames = new Map<ConfigNode, Set<string>>();
  /** Maps that are shown to the schema as dotted names in their parent, and those names. */
  private readonly spread = new Set<ConfigNode>();
  private readonly dottedNames = new Map<ConfigNode, Map<string, ConfigNode>>();

  constructor(
    private readonly root: ConfigNode,
    private readonly prefix: string,
    private readonly placeholders: Placeholders,
  ) {}

  /** With `listening`, each map is a proxy that notes the other spellings that it is asked for. */
  build(listening: boolean, node = this.root, key = this.prefix): unknown {
    const reading = this.readingOf(node, key);
    if (reading !== 'map') {
      if ('value' in reading) return reading.value;
      return reading.items.map((item) => this.build(listening, item, joinKey(key, item.name, true)));
    }
    const entries: [string, unknown][] = [];
    const cycles = new Map<string, unknown>();
    for (const [name, child] of this.entriesOf(node)) {
      try {
        const value = this.build(listening, child, joinKey(key, name, false));
        if (value !== undefined) entries.push([name, value]);
      } catch (error) {
        cycles.set(relax(name), error);
      }
    }
    const map = Object.fromEntries(entries);
    return listening ? this.listenTo(node, map, cycles) : map;
  }

  /** The key at an issue's path, and its node if there is one. */
  locate(path: readonly PropertyKey[]): Location {
    return path.map(String).reduce<Location>(
      ({ key, node: parent }, name) => {
        const reading = parent && this.readingOf(parent, key);
        if (typeof reading === 'object' && 'items' in reading) {
          return { key: joinKey(key, name, true), node: reading.items[Number(name)] };
        }
        const dotted = parent && this.dottedNames.get(parent)?.get(name);
        if (dotted) return { key: key === '' ? name : `${key}.${name}`, node: dotted };
        return { key: joinKey(key, name, false), node: parent?.children?.get(name) ?? parent?.child(name), parent };
      },
      { key: this.prefix, node: this.root },
    );
  }

  /** Moves a refused key on to its next reading, if it has one. */
  tryNextReading({ key, node, parent }: Location): void {
    if (!node || (parent && this.trySpreading(node, parent))) return;
    const choice = this.choiceOf(node, key);
    if (choice.index + 1 === choice.readings.length) return;
    choice.index++;
    this.lessons++;
  }

  /** A record that refuses the map `com` may be after `com.shop: warn`, as in `logging.level`. */
  private trySpreading(node: ConfigNode, parent: ConfigNode): boolean {
    if (!node.children || node.items() || this.spread.has(node)) return false;
    const names = this.dottedNames.get(parent) ?? new Map<string, ConfigNode>();
    const add = (inner: ConfigNode, name: string): void => {
      if (!inner.children || inner.isList) return void names.set(name, inner);
      if (inner.scalar && !inner.scalar.traits.yieldsToChildren) names.set(name, leafOf(name, inner.scalar));
      for (const child of inner.children.values()) add(child, `${name}.${child.name}`);
    };
    add(node, node.name);
    this.dottedNames.set(parent, names);
    this.spread.add(node);
    this.lessons++;
    return true;
  }

  private choiceOf(node: ConfigNode, key: string): Choice {
    if (!this.choices.has(node)) this.choices.set(node, { readings: [...this.readingsOf(node, key)], index: 0 });
    return this.choices.get(node)!;
  }

  private readingOf(node: ConfigNode, key: string): Reading {
    // A list's items are worked out once, not for each issue within it.
    const choice = node.children && !node.scalar ? this.choiceOf(node, key) : this.choices.get(node);
    return choice ? choice.readings[choice.index]! : (this.readingsOf(node, key).next().value as Reading);
  }

  /** The untyped reading comes first. */
  private *readingsOf(node: ConfigNode, key: string): Generator<Reading> {
    const items = node.items();
    if (node.children && !node.isList) yield 'map';
    if (items) yield { items };
    if (!node.scalar) {
      // Only a prefix that no layer has can be neither. As an empty map, it lets the schema's defaults apply.
      if (!node.children) yield* [{ value: undefined }, 'map' as const];
      return;
    }
    const { text, value } = this.placeholders.resolve(node.scalar, key);
    yield { value };
    const converted = [text, toNumber(text), toBoolean(text), toBigInt(text)].filter((other) => other !== undefined);
    for (const other of text === '' ? [undefined, null, text] : converted) if (other !== value) yield { value: other };
    if (node.children || node instanceof ItemOfText) return;
    yield { items: toItems(text).map((item, index) => new ItemOfText(index, item)) };
    if (text === '') yield 'map';
  }

  /** A name that the schema asked for takes the place of the typed one, which a strict schema would refuse. */
  private entriesOf(node: ConfigNode): (readonly [string, ConfigNode])[] {
    const asked = [...(this.askedNames.get(node) ?? [])];
    const replaced = new Set(asked.map(relax));
    const isReplaced = (name: string): boolean => replaced.size > 0 && replaced.has(relax(name));
    return [
      ...[...(node.children ?? [])].filter(([name, child]) => !isReplaced(name) && !this.spread.has(child)),
      // A schema that asks for a name is no record.
      ...(asked.length > 0 ? [] : (this.dottedNames.get(node) ?? [])),
      ...asked.map((name) => [name, node.child(name)!] as const),
    ];
  }

  private listenTo(node: ConfigNode, map: Record<string, unknown>, cycles: Map<string, unknown>): object {
    const note = (name: string | symbol): void => {
      if (typeof name === 'symbol' || name in map || !node.child(name)) return;
      if (cycles.size > 0) this.cycle ??= cycles.get(relax(name));
      const asked = this.askedNames.get(node) ?? new Set();
      if (!asked.has(name)) this.lessons++;
      this.askedNames.set(node, asked.add(name));
    };
    return new Proxy(map, {
      get: (target, name) => (note(name), Reflect.get(target, name)),
      has: (target, name) => (note(name), Reflect.has(target, name)),
      ownKeys: (target) => ((this.cycle ??= [...cycles.values()][0]), Reflect.ownKeys(target)),
      getOwnPropertyDescriptor: (target, name) => (note(name), Reflect.getOwnPropertyDescriptor(target, name)),
    });
  }
}
