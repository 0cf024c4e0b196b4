import { ConfigNode, mergeNodes } from '../values/config-node.js';
import { toBigInt, toBoolean, toDate, toItems, toNumber } from '../values/conversions.js';
import { joinKey, relax } from '../values/key-path.js';
import type { Placeholders } from '../values/placeholders.js';
import { type Scalar, setField, unquotedScalar } from '../values/scalar.js';
import { buildSubtree } from '../values/subtree.js';
import type { DeclaredType } from './declared-type.js';

/** One key, and what the schema declares there. */
export interface InputKey {
  readonly key: string;
  readonly node: ConfigNode;
  readonly type?: DeclaredType;
  readonly parent?: InputKey;
}

/** Builds what a schema is given: the values below one key, with the names and types that it declares. */
export class SchemaInput {
  /** Keys whose value is of no declared type. A schema that coerces would make something of it, and report nothing. */
  readonly mismatches: InputKey[] = [];

  constructor(
    private readonly placeholders: Placeholders,
    /** For `config.schema`: top-level keys that it would only pass on are left out, and with them whole layers. */
    private readonly isWholeConfig: boolean,
  ) {}

  build(at: InputKey): unknown {
    const { node, key, type } = at;
    if (type?.preprocess && node.scalar && !node.isParent && !node.listItems()) {
      const scalar = this.placeholders.resolve(node.scalar, key);
      // Code such as `value === 'true'` is written for the text that properties and variables have.
      return type.preprocess === 'text' || scalar.traits.unquoted ? scalar.text : untypedValue(scalar);
    }
    if (!type || type.tellsNothing) return this.buildUntyped(at);
    // An XML element that is used once can be a list of one.
    const isLoneElement = node.occurrences && node.isParent && !type.takes('map');
    const items = node.listItems() ?? (isLoneElement ? [mergeNodes([node, new ConfigNode('')], '0')] : undefined);
    const prefersMap = node.isParent && !node.isList && !node.occurrences?.length && type.takes('map');
    if (items && type.takes('list') && !prefersMap) return this.buildList(at, items);
    if (node.isParent && type.takes('map') && !node.isList) return this.buildMap(at);
    if (!node.scalar) return node.isParent ? this.mismatch(at, this.buildUntyped(at)) : this.buildEmpty(at);

    const scalar = this.placeholders.resolve(node.scalar, key);
    const { text } = scalar;
    const converted = convertScalar(scalar, type);
    if (converted !== undefined) return converted;
    if (text.trim() === '') return this.buildEmpty(at);
    // Code that gets the map above may be the one that splits the text.
    if (!type.takes('list') || node instanceof ItemOfText || isPreprocessed(at)) return this.mismatch(at, text);
    return this.buildList(
      at,
      toItems(text).map((item, index) => new ItemOfText(index, item)),
    );
  }

  private buildUntyped({ node, key, parent }: InputKey): unknown {
    const read = (scalar: Scalar, at: string): unknown => untypedValue(this.placeholders.resolve(scalar, at));
    if (!parent && node.ownValue) return read(node.ownValue, key);
    // A copy, since the schema may change its input.
    return buildSubtree(node, key, read);
  }

  /** For an empty value, or a prefix that no layer has. An empty map lets the defaults inside the schema apply. */
  private buildEmpty(at: InputKey): unknown {
    const type = at.type!;
    if (type.takesValue(undefined)) return undefined;
    if (at.node.scalar && type.takesValue(null)) return null;
    if (at.node.scalar && type.takes('list')) return [];
    if (at.node.scalar && type.takes('string')) return '';
    return type.takes('map') ? {} : this.mismatch(at, undefined);
  }

  private buildList(parent: InputKey, items: readonly ConfigNode[]): unknown[] {
    const list = parent.type!.only('list');
    return items.map((node, index) => {
      const name = String(index);
      return this.build({ key: joinKey(parent.key, name, true), node, type: list.member(name), parent });
    });
  }

  private buildMap(parent: InputKey): object {
    const declared = parent.type!.only('map', (part) => this.hasConstants(parent.node, part));
    const map = {};
    const add = (name: string, node: ConfigNode, key = joinKey(parent.key, name, false)): void => {
      const type = declared.member(name);
      // A value that the schema does not check must not fail it.
      const value = type ? this.build({ key, node, type, parent }) : this.buildUnchecked(node, key);
      if (value !== undefined) setField(map, name, value);
    };
    // A record of plain values gets nested keys as dotted names, such as `com.shop` in `logging.level`.
    const addDotted = (name: string, node: ConfigNode): void => {
      const key = parent.key === '' ? name : `${parent.key}.${name}`;
      if (!node.isParent || node.isList) return add(name, node, key);
      if (node.ownValue) add(name, Object.assign(new ConfigNode(name), { scalar: node.scalar }), key);
      for (const child of node.children!.values()) addDotted(`${name}.${child.name}`, child);
    };

    for (const name of declared.names) {
      const node = parent.node.child(name);
      if (node) add(name, node);
    }
    const passesOn = (parent.parent || !this.isWholeConfig) && declared.alternatives.some((a) => a.passesOtherKeys);
    if (!passesOn && !isPreprocessed(parent) && !declared.alternatives.some(({ rest }) => rest)) return map;
    const taken = new Set(Array.from(declared.names, relax));
    for (const [name, node] of parent.node.children!) {
      if (taken.size > 0 && taken.has(relax(name))) continue;
      const type = declared.member(name);
      const isPlain = taken.size === 0 && type && !type.tellsNothing && !type.takes('map');
      const staysList = isPlain && node.listItems() && (!node.ownValue || type.takes('list'));
      if (isPlain && node.isParent && !staysList) addDotted(name, node);
      else add(name, node);
    }
    return map;
  }

  private buildUnchecked(node: ConfigNode, key: string): unknown {
    return buildSubtree(node, key, (scalar) => untypedValue(this.placeholders.tryResolve(scalar)));
  }

  /** Whether a map has the fixed values, such as `kind: 's3'`, that tell one branch of a union from the others. */
  private hasConstants(map: ConfigNode, branch: DeclaredType): boolean {
    return [...branch.names].every((name) => {
      const type = branch.member(name)!;
      const scalar = map.child(name)?.scalar;
      const resolved = scalar && this.placeholders.tryResolve(scalar);
      return (
        !resolved?.text || type.tellsNothing || type.types.length > 0 || convertScalar(resolved, type) !== undefined
      );
    });
  }

  private mismatch(at: InputKey, value: unknown): unknown {
    if (!isPreprocessed(at) && !isAtOrBelow(at, (type) => type.catches)) this.mismatches.push(at);
    return value;
  }
}

/** One item of `a, b, c`. */
class ItemOfText extends ConfigNode {
  constructor(index: number, text: string) {
    super(String(index));
    this.scalar = unquotedScalar(text);
  }
}

function isAtOrBelow(at: InputKey | undefined, test: (type: DeclaredType) => unknown): boolean {
  return at !== undefined && (Boolean(test(at.type!)) || isAtOrBelow(at.parent, test));
}

function isPreprocessed(at: InputKey): boolean {
  return isAtOrBelow(at, (type) => type.preprocess);
}

/** What `get` gives, but the text wherever that would change what was typed, as for `1.10` or `NO`. */
function untypedValue(scalar: Scalar | undefined): unknown {
  if (typeof scalar?.value !== 'number' && typeof scalar?.value !== 'boolean') return scalar?.value;
  return String(scalar.value) === scalar.text ? scalar.value : scalar.text;
}

/** The value as the first declared type that it converts to. */
function convertScalar({ text, value, traits }: Scalar, type: DeclaredType): unknown {
  // Where both are declared, `port=80` is a number, as it is in YAML.
  if (traits.unquoted && type.takes('number') && String(toNumber(text)) === text) return Number(text);
  if (type.takesValue(value)) return value;
  if (type.takesValue(text)) return text;
  for (const convert of [toNumber, toBoolean, toBigInt, toDate]) {
    const converted = convert(text);
    if (converted !== undefined && type.takesValue(converted)) return converted;
  }
  return undefined;
}
