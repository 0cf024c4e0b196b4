import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import type { ConfigNode } from './config-node.js';
import { Expander, type Expansion, needsExpansion, type PlaceholderContext } from './expander.js';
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
    const visit = (node: ConfigNode, key: string, path: KeyPath): void => {
      if (node.scalar && needsExpansion(node.scalar)) expander.expand(node.scalar, key, path);
      for (const child of listChildrenToExpand(node)) {
        const inList = node.indexed || node.occurrence(child.name) === child;
        visit(child, joinKey(key, child.name, inList), [...path, relax(child.name)]);
      }
    };
    visit(root, '', []);
    this.expansions = expander.expansions;
  }

  /** `undefined` for a value whose read fails. */
  tryResolve(scalar: Scalar): Scalar | undefined {
    const expansion = this.expansions.get(scalar);
    return expansion ? expansion.result : scalar;
  }

  resolve(scalar: Scalar, key: string): Scalar {
    const result = this.tryResolve(scalar);
    if (result) return result;
    throw new NacosError('VALUE_INVALID', this.expansions.get(scalar)!.failure!(quote(key)));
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
      result && ciphertexts.length > 0 ? [result.text] : [],
    );
  }

  /** Whether a value at or below a node, which both trees have, expands to something else than before. */
  differAt(node: ConfigNode, before: Placeholders): boolean {
    if (node.scalar && !isDeepStrictEqual(before.tryResolve(node.scalar), this.tryResolve(node.scalar))) return true;
    return listChildrenToExpand(node).some((child) => this.differAt(child, before));
  }
}

/** The relaxed names of the children that have a placeholder or a secret, at any depth. */
export function findNamesToExpand(parent: ConfigNode): readonly string[] {
  if (parent.namesToExpand) return parent.namesToExpand;
  const names: string[] = [];
  for (const child of parent.children!.values()) if (hasTextToExpand(child)) names.push(relax(child.name));
  return (parent.namesToExpand = names);
}

export function hasTextToExpand(node: ConfigNode): boolean {
  if (node.scalar && needsExpansion(node.scalar)) return true;
  if (node.occurrences?.some(hasTextToExpand)) return true;
  return node.isParent && node.sources.some((source) => findNamesToExpand(source).length > 0);
}

function listChildrenToExpand(node: ConfigNode): readonly ConfigNode[] {
  if (!node.isParent) return node.occurrences ?? [];
  const names = new Set(node.sources.flatMap(findNamesToExpand));
  return [...names].flatMap((name) => node.spellings(name)).concat(node.occurrences ?? []);
}
