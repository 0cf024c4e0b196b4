import { isDeepStrictEqual } from 'node:util';
import type { ConfigChange } from '../config.types.js';
import type { Children, ConfigNode } from './config-node.js';
import type { ConfigValues } from './config-values.js';
import type { Difference } from './difference.js';
import { joinKey, pathOf, relax } from './key-path.js';
import type { Scalar } from './scalar.js';

type Side = ConfigNode | undefined;
type Pair = readonly [name: string, before: Side, after: Side];

const MAX_ORDERED_KEYS = 100;
const NO_CHILDREN: Children = new Map();

/** The values that differ, at or below a prefix. A new spelling of a key is no change; a new text of a number is. */
export function changesBetween(before: ConfigValues, after: ConfigValues, prefix = ''): readonly ConfigChange[] {
  const wanted = pathOf(prefix);
  const changes: ConfigChange[] = [];
  const names: string[] = [];

  const compare = (key: string, oldNode: Side, newNode: Side): void => {
    const oldScalar = resolveValue(before, oldNode);
    const newScalar = resolveValue(after, newNode);
    if (isSameScalar(oldScalar, newScalar)) return;
    const type = !oldScalar ? 'added' : newScalar ? 'modified' : 'removed';
    const oldValue = before.outputAt(names) ?? oldScalar?.value;
    const newValue = after.outputAt(names) ?? newScalar?.value;
    changes.push(Object.freeze({ key, type, oldValue, newValue }));
  };
  // Most of an edited document is as it was. This finds that out with no keys built, and may say `false` when in doubt.
  const isUnchanged = (oldNode: Side, newNode: Side): boolean => {
    if (!oldNode || !newNode || oldNode.occurrences?.length || newNode.occurrences?.length) return false;
    if (!isSameScalar(resolveValue(before, oldNode), resolveValue(after, newNode))) return false;
    const oldChildren = oldNode.children ?? NO_CHILDREN;
    const newChildren = newNode.children ?? NO_CHILDREN;
    if (oldChildren.size !== newChildren.size) return false;
    for (const child of newChildren.values()) if (!isUnchanged(oldChildren.get(child.name), child)) return false;
    return true;
  };
  // With no `difference`, everything below is compared.
  const visit = (key: string, oldNode: Side, newNode: Side, difference?: Difference): void => {
    const step = wanted[names.length];
    const partial = difference?.isPartial ? difference : undefined;
    if (step === undefined && !partial && isUnchanged(oldNode, newNode)) return;
    if (step === undefined) compare(key, oldNode, newNode);
    if (!hasChildren(oldNode) && !hasChildren(newNode)) return;
    const { isList } = hasChildren(newNode) ? newNode! : oldNode!;
    const visitPairs = (pairs: Iterable<Pair>, inner?: Difference): void => {
      for (const [name, oldChild, newChild] of pairs) {
        const isOccurrence = [oldNode, newNode].some((node) => node?.occurrences?.[Number(name)]);
        names.push(name);
        visit(joinKey(key, name, isList || isOccurrence), oldChild, newChild, inner);
        names.pop();
      }
    };
    const relaxedNames = step === undefined ? partial && inMergedOrder(partial.names, oldNode!, newNode!) : [step];
    if (!relaxedNames) return visitPairs(pairUp(listChildren(oldNode), listChildren(newNode)));
    for (const relaxed of relaxedNames) {
      const inner = partial?.child(relaxed);
      if (partial && !inner) continue;
      visitPairs(pairUp(byName(oldNode?.spellings(relaxed)), byName(newNode?.spellings(relaxed))), inner);
    }
  };

  const difference = after.differenceFrom(before);
  if (difference.affects(wanted)) visit('', before.root, after.root, difference);
  return Object.freeze(changes);
}

/** The names in the order of the merged map, and the removed ones last. In a wide map, finding that order costs too much. */
function inMergedOrder(names: ReadonlySet<string>, oldNode: ConfigNode, newNode: ConfigNode): Iterable<string> {
  const sources = [...newNode.sources, ...oldNode.sources];
  if (names.size < 2 || sources.some(({ children }) => children!.size > MAX_ORDERED_KEYS)) return names;
  const all = sources.flatMap(({ children }) => [...children!.keys()].map(relax));
  return new Set([...all.filter((name) => names.has(name)), ...names]);
}

function resolveValue(values: ConfigValues, node: Side): Scalar | undefined {
  return node?.ownValue && values.placeholders.tryResolve(node.ownValue);
}

function isSameScalar(one: Scalar | undefined, other: Scalar | undefined): boolean {
  return (
    one?.text === other?.text && (Object.is(one?.value, other?.value) || isDeepStrictEqual(one?.value, other?.value))
  );
}

function hasChildren(node: Side): boolean {
  if (!node?.isParent) return Boolean(node?.occurrences?.length);
  return node.sources.some(({ children }) => children!.size > 0);
}

function byName(nodes: readonly ConfigNode[] = []): Children {
  return new Map(nodes.map((node) => [node.name, node]));
}

function listChildren(node: Side): Children {
  if (!node?.occurrences?.length) return node?.children ?? NO_CHILDREN;
  return new Map([...(node.children ?? []), ...byName(node.occurrences)]);
}

function* pairUp(before: Children, after: Children): Generator<Pair> {
  const gone = [...before.values()].filter(({ name }) => !after.has(name));
  const goneBySpelling = new Map(gone.map((node) => [relax(node.name), node]));
  const respelt = new Set<Side>();
  for (const [name, child] of after) {
    let earlier = before.get(name);
    if (!earlier && goneBySpelling.size > 0) respelt.add((earlier = goneBySpelling.get(relax(name))));
    yield [name, earlier, child];
  }
  for (const node of gone) if (!respelt.has(node)) yield [node.name, node, undefined];
}
