import type { StandardSchemaV1 } from '@standard-schema/spec';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import type { ConfigExplanation, ConfigOrigin } from '../config.types.js';
import { type ConfigNode, mergeNodes } from './config-node.js';
import { AS_STRING, type Conversion, toItems } from './conversions.js';
import { joinKey, namesOf, relax } from './key-path.js';
import { Placeholders, type Surroundings } from './placeholders.js';
import { frozenCopy, isPlainObject, type Scalar } from './scalar.js';
import { SchemaCheck } from './schema-check.js';
import { treeOfObject } from './tree-builder.js';

export interface Layer extends Pick<ConfigOrigin, 'layer' | 'document' | 'source'> {
  readonly tree: ConfigNode;
}

/** All layers merged at one moment. It never changes: an edit makes a new one. */
export class ConfigValues {
  readonly root: ConfigNode;
  readonly placeholders: Placeholders;
  /** What `config.schema` made of the values, with its conversions and defaults. */
  private output: unknown;
  private readonly outputNames = new Map<object, Map<string, string>>();

  private constructor(
    /** Lowest first. */
    private readonly layers: readonly Layer[],
    surroundings: Surroundings,
  ) {
    const trees = layers.map(({ tree }) => tree);
    this.root = mergeNodes(trees);
    this.placeholders = new Placeholders(this.root, trees, surroundings);
  }

  static async build(
    layers: readonly Layer[],
    surroundings: Surroundings,
    schema?: StandardSchemaV1,
  ): Promise<ConfigValues> {
    const values = new ConfigValues(layers, surroundings);
    if (schema) values.output = frozenCopy(await new SchemaCheck(values, '', schema).run());
    return values;
  }

  get(key: string): unknown {
    const names = namesOf(key);
    const checked = this.outputAt(names);
    if (checked !== undefined) return checked;
    const node = this.root.find(names);
    return node && valueOf(node, key, (scalar, at) => this.placeholders.resolve(scalar, at).value);
  }

  /** The children of a key, even of one that has a value too. */
  getMap(key: string): unknown {
    const node = this.root.find(namesOf(key));
    if (!node || this.outputAt(namesOf(key)) !== undefined) return this.get(key);
    if (!node.children) {
      if (node.scalar?.text === '') return undefined;
      throw this.invalid(key, 'a map');
    }
    return subtreeOf(node, key, (scalar, at) => this.placeholders.resolve(scalar, at).value);
  }

  convert<T>(key: string, conversion: Conversion<T>): T | undefined {
    const node = this.nodeAt(key);
    return node && this.convertNode(node, key, conversion);
  }

  /** A list, or text with commas. With no conversion, the items of a list are read untyped. */
  convertList(key: string, conversion?: Conversion): readonly unknown[] | undefined {
    const node = this.nodeAt(key);
    if (!node) return undefined;
    const items = node.items();
    if (!items && !node.scalar) throw this.invalid(key, 'a list');
    const list = items
      ? items.map((item, index) => {
          const at = joinKey(key, String(index), true);
          return conversion ? this.convertNode(item, at, conversion) : this.get(at);
        })
      : toItems(this.convertNode(node, key, AS_STRING)!).map((item) => (conversion ?? AS_STRING).convert(item));
    if (list.includes(undefined)) throw this.invalid(key, `a list whose items are each ${conversion?.expected}`);
    return Object.freeze(list);
  }

  read(prefix: string, schema: StandardSchemaV1): unknown {
    return new SchemaCheck(this, prefix, schema).runSync();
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
    let value = this.output;
    for (const name of names) {
      if (!isPlainObject(value) && !Array.isArray(value)) return undefined;
      const map = value as Record<string, unknown>;
      const spelling = Object.prototype.propertyIsEnumerable.call(map, name) ? name : this.spellingIn(map, name);
      value = spelling === undefined ? undefined : map[spelling];
    }
    return value;
  }

  private spellingIn(map: object, name: string): string | undefined {
    if (!this.outputNames.has(map))
      this.outputNames.set(map, new Map(Object.keys(map).map((own) => [relax(own), own])));
    return this.outputNames.get(map)!.get(relax(name));
  }

  /** Typed reads use the typed text, and the schema's default only for a key that no layer has. */
  private nodeAt(key: string): ConfigNode | undefined {
    const names = namesOf(key);
    return this.root.find(names) ?? treeOfObject('The schema', { value: this.outputAt(names) }).child('value');
  }

  private convertNode<T>(node: ConfigNode, key: string, conversion: Conversion<T>): T | undefined {
    if (!node.scalar) {
      if (node.children?.size) throw this.invalid(key, `${conversion.expected}, not a ${node.isList ? 'list' : 'map'}`);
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

type ReadScalar = (scalar: Scalar, key: string) => unknown;

function valueOf(node: ConfigNode, key: string, read: ReadScalar): unknown {
  const { scalar, children } = node;
  return scalar && !(children && scalar.traits.yieldsToChildren) ? read(scalar, key) : subtreeOf(node, key, read);
}

/** An object has room for a key's children or for its value, not both. The children are kept. */
function subtreeOf(node: ConfigNode, key: string, read: ReadScalar): unknown {
  if (!node.children) return node.scalar && read(node.scalar, key);
  const items = node.indexed ? node.items() : undefined;
  if (items) return Object.freeze(items.map((item) => subtreeOf(item, joinKey(key, item.name, true), read)));
  const entries = [...node.children].map(([name, child]) => [name, subtreeOf(child, joinKey(key, name, false), read)]);
  return Object.freeze(Object.fromEntries(entries));
}
