import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import type { ConfigNode } from './config-node.js';
import { Difference } from './difference.js';
import {
  CYCLE,
  Expander,
  type Expansion,
  Unresolved,
  needsExpansion,
  type PlaceholderContext,
  type Reference,
} from './expander.js';
import { isSamePath, joinKey, type KeyPath } from './key-path.js';
import type { Scalar } from './scalar.js';

/**
 * The placeholders and secrets of a merged tree. All are expanded at once, so that a document that is past a limit, or a
 * secret that does not decrypt, is rejected before it is live.
 */
export class Placeholders {
  private readonly expansions: ReadonlyMap<Scalar, Expansion>;
  private readonly hidden: ReadonlySet<Scalar>;
  private readonly variables: ReadonlyMap<string, string>;

  /** What `earlier` has expanded is reused, unless an edit has touched it. */
  constructor(
    private readonly root: ConfigNode,
    layers: readonly ConfigNode[],
    context: PlaceholderContext,
    earlier?: Placeholders,
  ) {
    const expander = new Expander(root, layers, context);
    this.expansions = expander.expansions;
    this.hidden = expander.hidden;
    this.variables = context.variables;
    if (earlier && isDeepStrictEqual(earlier.variables, context.variables)) {
      const difference = Difference.between(earlier.root, root);
      reuse(earlier.expansions, earlier.hidden, difference, expander);
      expandTree(root, difference, expander);
    } else {
      expandTree(root, undefined, expander);
    }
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
      if (earlier && earlier !== expansion && !isDeepStrictEqual(earlier.result, expansion.result))
        yield expansion.path;
    }
  }
}

function reuse(
  earlier: ReadonlyMap<Scalar, Expansion>,
  hidden: ReadonlySet<Scalar>,
  difference: Difference,
  expander: Expander,
): void {
  const outdated = new Map<Scalar, Expansion>();
  const isUnchanged = (reference: Reference, user: Scalar, userPath: KeyPath): boolean => {
    const { path, scalar } = reference;
    // The difference does not show an edit to a value that is hidden.
    const mayDiffer = difference.affects(path) || isSamePath(path, userPath);
    const current = mayDiffer ? expander.findKey(reference, user, userPath) : scalar;
    if (current && needsExpansion(current)) return current === scalar && expander.expansions.has(current);
    return current?.text === scalar?.text && current?.value === scalar?.value;
  };
  for (const [scalar, expansion] of earlier) {
    // If such a value is still there, the walk of the edited layers finds it.
    if (difference.affects(expansion.path) || hidden.has(scalar)) continue;
    const { result, references, ciphertexts } = expansion;
    // A failure from a cycle, or from a secret that was not yet decrypted, depends on more than its references.
    const isFinal = result !== CYCLE && !(result instanceof Unresolved && ciphertexts.length > 0);
    if (isFinal && references.every((reference) => isUnchanged(reference, scalar, expansion.path)))
      expander.keep(scalar, expansion);
    else outdated.set(scalar, expansion);
  }
  for (const [scalar, { key }] of outdated) expander.expand(scalar, key);
}

/** With a `difference`, only the parts that it names are entered. */
function expandTree(root: ConfigNode, rootDifference: Difference | undefined, expander: Expander): void {
  const trail: ConfigNode[] = [];
  // Few values need a key, so it is not built on the way down.
  const currentKey = (): string =>
    trail.reduce((key, { name }, depth) => {
      const parent = trail[depth - 1] ?? root;
      return joinKey(key, name, parent.indexed || parent.occurrences?.[Number(name)] !== undefined);
    }, '');
  const visitChild = (child: ConfigNode, difference?: Difference): void => {
    trail.push(child);
    visit(child, difference);
    trail.pop();
  };
  const visit = (node: ConfigNode, difference?: Difference): void => {
    if (node.scalar && needsExpansion(node.scalar)) expander.expand(node.scalar, currentKey());
    if (difference?.isPartial) {
      for (const relaxed of difference.names) {
        const inner = difference.child(relaxed);
        if (inner) for (const child of node.spellings(relaxed)) visitChild(child, inner);
      }
      return;
    }
    if (node.isParent) for (const child of node.children!.values()) visitChild(child);
    if (node.occurrences) for (const child of node.occurrences) visitChild(child);
  };
  visit(root, rootDifference);
}
