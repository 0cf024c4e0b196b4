import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import type { ConfigNode } from './config-node.js';
import { Expander, type Expansion, needsExpansion, type PlaceholderContext, Unresolved } from './expander.js';
import { joinKey, type KeyPath, relax } from './key-path.js';
import type { Scalar } from './scalar.js';

/**
 * The placeholders and secrets of a merged tree. All are expanded at once, so that a document that is past a limit, or a
 * secret that does not decrypt, is rejected before it is live.
 */
export class Placeholders {
  private readonly expansions: ReadonlyMap<Scalar, Expansion>;

  constructor(root: ConfigNode, layers: readonly ConfigNode[], context: PlaceholderContext) {
    const expander = new Expander(root, layers, context);
    const visit = (node: ConfigNode, key: string): void => {
      if (node.scalar) expander.expand(node.scalar, key);
      for (const name of new Set(node.sources.flatMap(findNamesToExpand)))
        for (const child of node.spellings(name)) visit(child, joinKey(key, child.name, node.indexed));
      for (const each of node.occurrences ?? []) visit(each, joinKey(key, each.name, true));
    };
    visit(root, '');
    this.expansions = expander.expansions;
  }

  /** `undefined` for a value whose read fails. */
  tryResolve(scalar: Scalar): Scalar | undefined {
    const result = this.expansions.get(scalar)?.result ?? scalar;
    return result instanceof Unresolved ? undefined : result;
  }

  resolve(scalar: Scalar, key: string): Scalar {
    const result = this.expansions.get(scalar)?.result ?? scalar;
    if (result instanceof Unresolved) throw new NacosError('VALUE_INVALID', result.describe(quote(key)));
    return result;
  }

  /** Each ciphertext in use, with a key that has it. */
  ciphertexts(): Map<string, string> {
    const keys = new Map<string, string>();
    for (const { ciphertexts, key } of this.expansions.values()) for (const each of ciphertexts) keys.set(each, key);
    return keys;
  }

  /** The values that have a decrypted text in them. */
  secrets(): string[] {
    return [...this.expansions.values()].flatMap(({ ciphertexts, result }) =>
      ciphertexts.length > 0 && !(result instanceof Unresolved) ? [result.text] : [],
    );
  }

  /** The keys whose text is the same as before, but which expand to something else. */
  *changedSince(before: Placeholders): Generator<KeyPath> {
    for (const [scalar, expansion] of this.expansions) {
      const earlier = before.expansions.get(scalar);
      if (earlier && !isDeepStrictEqual(earlier.result, expansion.result)) yield expansion.path;
    }
  }
}

/** It is kept with the nodes of each layer, so an edit does not walk the layers beside it. */
const namesToExpand = new WeakMap<ConfigNode, readonly string[]>();

/** The relaxed names of the children that have a placeholder or a secret, at any depth. */
function findNamesToExpand(parent: ConfigNode): readonly string[] {
  let names = namesToExpand.get(parent);
  if (!names) {
    names = [...parent.children!.values()].filter(hasTextToExpand).map(({ name }) => relax(name));
    namesToExpand.set(parent, names);
  }
  return names;
}

function hasTextToExpand(node: ConfigNode): boolean {
  if (node.scalar && needsExpansion(node.scalar)) return true;
  if (node.occurrences?.some(hasTextToExpand)) return true;
  return node.isParent && node.sources.some((source) => findNamesToExpand(source).length > 0);
}
