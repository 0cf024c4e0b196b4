import { isDeepStrictEqual } from 'node:util';
import type { ConfigChange } from '../config.types.js';
import { byName, type Children, type ConfigNode } from './config-node.js';
import type { ConfigValues } from './config-values.js';
import { needsExpansion } from './expander.js';
import { joinKey, pathOf, relax } from './key-path.js';
import { findNamesToExpand } from './placeholders.js';
import type { Scalar } from './scalar.js';

type Side = ConfigNode | undefined;

/** Where layers meet, changes come in the order of the merged map. In a wider one, finding that order costs too much. */
const MAX_ORDERED_KEYS = 100;

/** The values that differ, at or below a prefix. A new spelling of a key is no change; a new text of a number is. */
export function changesBetween(
  before: ConfigValues | undefined,
  after: ConfigValues,
  prefix = '',
): readonly ConfigChange[] {
  const wanted = pathOf(prefix);
  const changes: ConfigChange[] = [];
  const names: string[] = [];

  const haveSameValue = (older: Side, newer: Side): boolean => {
    const one = resolveValue(before, older);
    const other = resolveValue(after, newer);
    return one?.text === other?.text && (one?.value === other?.value || isDeepStrictEqual(one?.value, other?.value));
  };
  const report = (key: string, oldScalar?: Scalar, newScalar?: Scalar): void => {
    const type = !oldScalar ? 'added' : newScalar ? 'modified' : 'removed';
    const oldValue = before?.outputAs('value', names) ?? oldScalar?.value;
    const newValue = after.outputAs('value', names) ?? newScalar?.value;
    changes.push(Object.freeze({ key, type, oldValue, newValue }));
  };
  // Most of an edited document is as it was. This finds that out with no keys built, and may say `false` when in doubt.
  const isUnchanged = (older: Side, newer: Side): boolean => {
    if (!older || !newer || older.occurrences?.length || newer.occurrences?.length) return false;
    const { scalar, children } = newer;
    const { scalar: earlier, children: others } = older;
    if (scalar?.text !== earlier?.text || scalar?.value !== earlier?.value || scalar?.traits !== earlier?.traits)
      return false;
    if (scalar && needsExpansion(scalar) && !haveSameValue(older, newer)) return false;
    if (!children || others?.size !== children.size) return !others && !children;
    for (const child of children.values()) if (!isUnchanged(others.get(child.name), child)) return false;
    return true;
  };
  const visit = (key: string, oldNode: Side, newNode: Side): void => {
    const step = wanted[names.length];
    const relaxedNames = step === undefined ? findNamesToCompare(oldNode, newNode) : [step];
    if (step === undefined && !haveSameValue(oldNode, newNode))
      report(key, resolveValue(before, oldNode), resolveValue(after, newNode));
    if (![oldNode, newNode].some((node) => node?.isParent || node?.occurrences)) return;
    const [wasList, isList] = [oldNode?.isList, newNode?.isList];
    forEachPair(listChildren(oldNode, relaxedNames), listChildren(newNode, relaxedNames), (name, older, newer) => {
      if (!relaxedNames && isUnchanged(older, newer)) return;
      const isItem = newer ? isList || newNode!.occurrence(name) : wasList || oldNode!.occurrence(name);
      names.push(name);
      visit(joinKey(key, name, Boolean(isItem)), older, newer);
      names.pop();
    });
  };
  visit('', before?.root, after.root);
  return Object.freeze(changes);
}

function resolveValue(values: ConfigValues | undefined, node: Side): Scalar | undefined {
  return node?.ownValue && values?.placeholders.tryResolve(node.ownValue);
}

/**
 * A layer that was not edited has the same nodes on both sides, so only its placeholders can have changed. `undefined`
 * if the sides share no node, and all children must be compared.
 */
function findNamesToCompare(oldNode: Side, newNode: Side): string[] | undefined {
  if (!oldNode || !newNode || oldNode.occurrences?.length || newNode.occurrences?.length) return undefined;
  const [oldSources, newSources] = [new Set(oldNode.sources), new Set(newNode.sources)];
  const isShared = (source: ConfigNode): boolean => oldSources.has(source) && newSources.has(source);
  if (!newNode.sources.some(isShared)) return undefined;
  const sources = [...new Set([...newSources, ...oldSources])];
  const isEdited = !sources.every(isShared);
  const names = sources.flatMap((source) =>
    isShared(source) && (!isEdited || source.children!.size > MAX_ORDERED_KEYS)
      ? findNamesToExpand(source)
      : Array.from(source.children!.keys(), relax),
  );
  return [...new Set(names)];
}

function listChildren(node: Side, relaxedNames?: readonly string[]): Children {
  if (node && relaxedNames) return byName(relaxedNames.flatMap((relaxed) => node.spellings(relaxed)));
  if (node?.children && !node.occurrences?.length) return node.children;
  return byName([...(node?.children?.values() ?? []), ...(node?.occurrences ?? [])]);
}

/** A child that is gone pairs with a new one that is the same name in another spelling. */
function forEachPair(before: Children, after: Children, visit: (name: string, older: Side, newer: Side) => void): void {
  const gone = [...before.values()].filter(({ name }) => !after.has(name));
  const goneBySpelling = new Map(gone.map((node) => [relax(node.name), node]));
  const respelt = new Set<Side>();
  for (const [name, child] of after) {
    let earlier = before.get(name);
    if (!earlier && gone.length > 0) respelt.add((earlier = goneBySpelling.get(relax(name))));
    visit(name, earlier, child);
  }
  for (const node of gone) if (!respelt.has(node)) visit(node.name, node, undefined);
}
