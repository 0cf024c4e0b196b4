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
  private readonly choices = new Map<ConfigNode, Choice>();
  private readonly askedNames = new Map<ConfigNode, Set<string>>();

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
    const entries = this.entriesOf(node)
      .map(([name, child]) => [name, this.build(listening, child, joinKey(key, name, false))] as const)
      .filter(([, value]) => value !== undefined);
    const map = Object.fromEntries(entries);
    return listening ? this.listenTo(node, map) : map;
  }

  /** The key at an issue's path, and its node if there is one. */
  locate(path: readonly PropertyKey[]): { key: string; node?: ConfigNode } {
    let key = this.prefix;
    let node: ConfigNode | undefined = this.root;
    for (const step of path) {
      const name = String(step);
      const reading: Reading | undefined = node && this.readingOf(node, key);
      const items: readonly ConfigNode[] | undefined =
        typeof reading === 'object' && 'items' in reading ? reading.items : undefined;
      key = joinKey(key, name, items !== undefined);
      node = items ? items[Number(name)] : (node?.children?.get(name) ?? node?.child(name));
    }
    return { key, node };
  }

  /** Moves a refused key on to its next reading, if it has one. */
  tryNextReading(node: ConfigNode, key: string): void {
    const choice = this.choices.get(node) ?? { readings: [...this.readingsOf(node, key)], index: 0 };
    this.choices.set(node, choice);
    if (choice.index + 1 === choice.readings.length) return;
    choice.index++;
    this.lessons++;
  }

  private readingOf(node: ConfigNode, key: string): Reading {
    const choice = this.choices.get(node);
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
    const typed = [...(node.children ?? [])];
    const asked = [...(this.askedNames.get(node) ?? [])];
    if (asked.length === 0) return typed;
    const replaced = new Set(asked.map(relax));
    return [
      ...typed.filter(([name]) => !replaced.has(relax(name))),
      ...asked.map((name) => [name, node.child(name)!] as const),
    ];
  }

  private listenTo(node: ConfigNode, map: Record<string, unknown>): object {
    const note = (name: string | symbol): void => {
      if (typeof name === 'symbol' || name in map || !node.child(name)) return;
      const asked = this.askedNames.get(node) ?? new Set();
      if (!asked.has(name)) this.lessons++;
      this.askedNames.set(node, asked.add(name));
    };
    return new Proxy(map, {
      get: (target, name) => (note(name), Reflect.get(target, name)),
      has: (target, name) => (note(name), Reflect.has(target, name)),
      getOwnPropertyDescriptor: (target, name) => (note(name), Reflect.getOwnPropertyDescriptor(target, name)),
    });
  }
}
