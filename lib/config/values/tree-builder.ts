import { limitError, MAX_DEPTH, MAX_EXPANDED_LENGTH, MAX_KEYS, MAX_KEYS_IN_MAP, MAX_MAPS } from '../limits.js';
import { ConfigNode } from './config-node.js';
import { parseKey } from './key-path.js';
import { isPlainObject, Scalar } from './scalar.js';

/** Work that yields now and then, so that a large document does not block the event loop. */
export type Steps<Result = void> = Generator<void, Result>;

const KEYS_IN_STEP = 2000;

/** Builds the trees of one document, and refuses it as soon as it passes a limit. */
export class TreeBuilder {
  /** One tree for each part of multi-document text. */
  readonly parts: ConfigNode[] = [];
  private keys = 0;
  private maps = 0;
  private length = 0;
  private keysInStep = 0;

  constructor(
    /** Starts each error, such as "The document orders.yaml (…)". */
    readonly subject: string,
    /** For text that parses, but may not mean what its author thinks. */
    readonly warn: (message: string) => void = () => undefined,
  ) {}

  /** A parser calls it for each key, and yields if it says so. */
  endsStep(): boolean {
    return ++this.keysInStep % KEYS_IN_STEP === 0;
  }

  startPart(): ConfigNode {
    const root = new ConfigNode('');
    this.parts.push(root);
    this.makeParent(root, false);
    return root;
  }

  /** The node of a key, which may be dotted, below another. */
  descend(from: ConfigNode, key: string): ConfigNode {
    this.countText(key);
    if (!key.includes('.') && !key.includes('[')) return this.addChild(from, key, false);
    return parseKey(key).reduce<ConfigNode>((node, { name, indexed }) => this.addChild(node, name, indexed), from);
  }

  item(list: ConfigNode, index: number): ConfigNode {
    return this.addChild(list, String(index), true);
  }

  setScalar(node: ConfigNode, scalar: Scalar): void {
    this.countText(scalar.text);
    node.scalar = scalar;
  }

  /** Makes the node a list or a map, even if it stays empty. */
  makeParent(node: ConfigNode, indexed: boolean): Map<string, ConfigNode> {
    if (!node.isParent) {
      if (++this.maps > MAX_MAPS) throw limitError(this.subject, 'maps');
      node.indexed = indexed;
    }
    node.indexed &&= indexed;
    return node.editChildren();
  }

  /** The node of one name, which is not split. */
  addChild(parent: ConfigNode, name: string, indexed: boolean): ConfigNode {
    if (parent.depth >= MAX_DEPTH) throw limitError(this.subject, 'depth');
    const children = this.makeParent(parent, indexed);
    let node = children.get(name);
    if (!node) {
      this.countKey();
      if (!indexed && children.size >= MAX_KEYS_IN_MAP) throw limitError(this.subject, 'width');
      children.set(name, (node = new ConfigNode(name, parent.depth + 1)));
    }
    return node;
  }

  countKey(): void {
    if (++this.keys > MAX_KEYS) throw limitError(this.subject, 'keys');
  }

  private countText(text: string): void {
    this.length += text.length;
    if (this.length > MAX_EXPANDED_LENGTH) throw limitError(this.subject, 'expansion');
  }
}

/** The tree of values given in code. `undefined` and `null` set nothing. */
export function treeOfObject(subject: string, values: object): ConfigNode {
  const builder = new TreeBuilder(subject);
  const addEntries = (node: ConfigNode, map: object): void => {
    builder.makeParent(node, false);
    for (const [key, value] of Object.entries(map)) if (value != null) add(builder.descend(node, key), value);
  };
  const add = (node: ConfigNode, value: unknown): void => {
    if (isPlainObject(value)) return addEntries(node, value);
    if (!Array.isArray(value)) return builder.setScalar(node, toScalar(value));
    builder.makeParent(node, true);
    value.forEach((item, index) => add(builder.item(node, index), item));
  };
  const root = builder.startPart();
  addEntries(root, values);
  return root;
}

function toScalar(value: unknown): Scalar {
  return value == null ? new Scalar('', null) : new Scalar(String(value as string), value);
}
