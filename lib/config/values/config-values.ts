import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import type { ConfigExplanation, ConfigOrigin } from '../config.types.js';
import { hasMistypedEntry } from '../formats/yaml-mistakes.js';
import type { ConfigSchema } from '../schemas/config-schema.js';
import { SchemaCheck } from '../schemas/schema-check.js';
import { type ConfigNode, isSameNode, mergeNodes } from './config-node.js';
import { AS_STRING, type Conversion, toItems } from './conversions.js';
import type { PlaceholderContext } from './expander.js';
import { joinKey, namesOf, valueAt } from './key-path.js';
import { Placeholders } from './placeholders.js';
import { frozenCopy } from './scalar.js';
import { buildFrozenSubtree } from './subtree.js';
import { treeOfObject } from './tree-builder.js';

export interface Layer extends ConfigOrigin {
  readonly tree: ConfigNode;
}

/** All layers merged at one moment. It never changes: an edit makes a new one. */
export class ConfigValues {
  readonly root: ConfigNode;
  readonly placeholders: Placeholders;
  /** What `config.schema` made of the values, with its conversions and defaults. */
  private output: unknown;

  constructor(
    /** Lowest first. */
    private readonly layers: readonly Layer[],
    context: PlaceholderContext,
  ) {
    const trees = layers.map(({ tree }) => tree);
    this.root = mergeNodes(trees);
    this.placeholders = new Placeholders(this.root, trees, context);
  }

  /** For `config.schema`, before anyone reads these values. */
  async applySchema(schema: ConfigSchema): Promise<void> {
    this.output = await new SchemaCheck(this, '', schema, true).run();
  }

  /** Throws if the key was mistyped as the text of its parent, since a default would otherwise take its place unseen. */
  find(key: string): ConfigNode | undefined {
    const names = namesOf(key);
    return names.reduce<ConfigNode | undefined>((node, name, depth) => {
      if (node?.scalar && hasMistypedEntry(node.scalar.text, name) && !this.isSetOverText(names, depth)) {
        const problem = `The key ${quote(key)} is only text inside the value above it`;
        throw new NacosError('VALUE_INVALID', `${problem}. In YAML, write "key: value", with a space after the colon.`);
      }
      return node?.child(name);
    }, this.root);
  }

  /** `false` means that every read of this key gives what it gave before. A layer that was not edited has the same nodes. */
  mayDifferAt(key: string, before: ConfigValues): boolean {
    const names = namesOf(key);
    const [older, node] = [before.root.find(names), this.find(key)];
    if (!older !== !node) return true;
    if (node && (!isSameNode(older!, node) || this.placeholders.differAt(node, before.placeholders))) return true;
    // A transform can make one key depend on another, so the outputs can differ where the documents do not.
    return !isDeepStrictEqual(before.outputAt(names), this.outputAt(names));
  }

  get(key: string): unknown {
    const checked = this.outputAt(namesOf(key));
    if (checked !== undefined) return checked;
    const node = this.find(key);
    if (node?.ownValue) return this.placeholders.resolve(node.ownValue, key).value;
    return node && buildFrozenSubtree(node, key, this.placeholders);
  }

  /** The children of a key, even of one that has a value too. */
  getMap(key: string): unknown {
    const node = this.find(key);
    if (!node || this.outputAs('children', namesOf(key)) !== undefined) return this.get(key);
    if (node.isParent) return buildFrozenSubtree(node, key, this.placeholders);
    if (node.scalar?.text === '') return undefined;
    throw this.invalid(key, 'a map');
  }

  /** As `get` with a fallback of this type reads it. What `config.schema` has made of the key is not converted again. */
  getAs(key: string, type: 'number' | 'boolean' | 'string', conversion: Conversion): unknown {
    const value = this.get(key);
    const isDone = typeof value === type || this.outputAs('value', namesOf(key)) !== undefined;
    return isDone ? value : this.convert(key, conversion);
  }

  convert<T>(key: string, conversion: Conversion<T>): T | undefined {
    const node = this.nodeAt(key);
    return node && this.convertNode(node, key, conversion);
  }

  /** A list, or text with commas. With no conversion, the items of a list are read by `readItem`. */
  convertList(
    key: string,
    conversion?: Conversion,
    readItem = (at: string) => this.get(at),
  ): readonly unknown[] | undefined {
    const node = this.nodeAt(key);
    if (!node) return undefined;
    const items = node.listItems();
    // An XML list with one element in it.
    if (!items && !node.scalar && node.occurrences && !conversion) return Object.freeze([readItem(key)]);
    if (!items && !node.scalar) throw this.invalid(key, 'a list');
    const list = items
      ? items.map((item, index) => {
          const at = joinKey(key, String(index), true);
          return conversion ? this.convertNode(item, at, conversion) : readItem(at);
        })
      : toItems(this.convertNode(node, key, AS_STRING)!).map((item) => (conversion ?? AS_STRING).convert(item));
    if (conversion && list.includes(undefined))
      throw this.invalid(key, `a list whose items are each ${conversion.expected}`);
    return Object.freeze(list);
  }

  read(prefix: string, schema: ConfigSchema): unknown {
    return new SchemaCheck(this, prefix, schema).run();
  }

  explain(key: string): ConfigExplanation | undefined {
    const names = namesOf(key);
    const winner = this.root.find(names);
    if (!winner) return this.outputAt(names) === undefined ? undefined : { layer: 'schema', hides: [] };
    const origins: ConfigOrigin[] = [];
    for (const { tree, ...origin } of this.layers.toReversed()) {
      const node = tree.find(names);
      // A layer that only has keys below a value did not give that value.
      if (node && (node.scalar || node.isList || !winner.scalar)) origins.push(origin);
    }
    return frozenCopy({ ...origins[0]!, hides: origins.slice(1) });
  }

  /** Such as `"pool.size" in orders.yaml`. */
  describeKey(key: string): string {
    const layer = this.explain(key)?.layer;
    return layer === undefined ? quote(key) : `${quote(key)} in ${layer}`;
  }

  outputAt(names: readonly string[]): unknown {
    return valueAt(this.output, names);
  }

  /** As `outputAt`, but nothing if the key has both a value and children, and the schema took the other of the two. */
  outputAs(wanted: 'value' | 'children', names: readonly string[]): unknown {
    const output = this.outputAt(names);
    const node = output === undefined ? undefined : this.root.find(names);
    if (!node?.ownValue || !node.hasChildren) return output;
    // A schema can make a list, a `Date` or a `URL` of the value.
    const isMap = Object.prototype.toString.call(output) === '[object Object]';
    const tookChildren = Array.isArray(output) ? node.listItems() : isMap;
    return wanted === (tookChildren ? 'children' : 'value') ? output : undefined;
  }

  /** Whether the key is in the layer that gives the text of its ancestor at that depth, or in a higher one. */
  private isSetOverText(names: readonly string[], depth: number): boolean {
    const ancestor = names.slice(0, depth);
    const withText = this.layers.findLastIndex(({ tree }) => tree.find(ancestor)?.scalar);
    return this.layers.slice(withText).some(({ tree }) => tree.find(names));
  }

  /** Typed reads use the typed text, and the schema's default only for a key that no layer has. */
  private nodeAt(key: string): ConfigNode | undefined {
    return this.find(key) ?? treeOfObject('The schema', { value: this.outputAt(namesOf(key)) }).child('value');
  }

  private convertNode<T>(node: ConfigNode, key: string, conversion: Conversion<T>): T | undefined {
    if (!node.scalar) {
      if (node.hasChildren) throw this.invalid(key, `${conversion.expected}, not a ${node.isList ? 'list' : 'map'}`);
      return undefined;
    }
    const { text } = this.placeholders.resolve(node.scalar, key);
    const value = conversion.convert(text);
    // As in Spring, an empty value is no number, rather than a bad one.
    if (value === undefined && text.trim() !== '') throw this.invalid(key, conversion.expected);
    return value;
  }

  private invalid(key: string, expected: string): NacosError {
    return new NacosError('VALUE_INVALID', `The key ${this.describeKey(key)} must be ${expected}.`);
  }
}
