import { isDeepStrictEqual } from 'node:util';
import type { ConfigChange } from '../config.types.js';
import type { ConfigNode } from './config-node.js';
import type { ConfigValues } from './config-values.js';
import { joinKey, namesOf, relax } from './key-path.js';
import type { Scalar } from './scalar.js';

type Pair = readonly [name: string, before: ConfigNode | undefined, after: ConfigNode | undefined];

/** The values that differ, at or below a prefix. A new spelling of a key is no change; a new text of a number is. */
export function changesBetween(before: ConfigValues, after: ConfigValues, prefix = ''): readonly ConfigChange[] {
  const wanted = namesOf(prefix);
  const changes: ConfigChange[] = [];
  const names: string[] = [];

  const compare = (key: string, oldNode?: ConfigNode, newNode?: ConfigNode): void => {
    const [oldScalar, newScalar] = [scalarOf(before, oldNode), scalarOf(after, newNode)];
    if (oldScalar?.text === newScalar?.text && isDeepStrictEqual(oldScalar?.value, newScalar?.value)) return;
    const type = !oldScalar ? 'added' : newScalar ? 'modified' : 'removed';
    const oldValue = before.outputAt(names) ?? oldScalar?.value;
    const newValue = after.outputAt(names) ?? newScalar?.value;
    changes.push(Object.freeze({ key, type, oldValue, newValue }));
  };
  const visit = (key: string, oldNode?: ConfigNode, newNode?: ConfigNode): void => {
    const step = wanted[names.length];
    if (step === undefined) compare(key, oldNode, newNode);
    if (!oldNode?.children && !newNode?.children) return;
    const { isList } = newNode?.children?.size ? newNode : (oldNode ?? newNode!);
    for (const [name, oldChild, newChild] of pairUp(oldNode, newNode)) {
      if (step !== undefined && relax(step) !== relax(name)) continue;
      names.push(name);
      visit(joinKey(key, name, isList), oldChild, newChild);
      names.pop();
    }
  };

  visit('', before.root, after.root);
  return Object.freeze(changes);
}

function scalarOf(values: ConfigValues, node: ConfigNode | undefined): Scalar | undefined {
  if (!node?.scalar || (node.children && node.scalar.traits.yieldsToChildren)) return undefined;
  return values.placeholders.tryResolve(node.scalar);
}

function* pairUp(before: ConfigNode | undefined, after: ConfigNode | undefined): Generator<Pair> {
  const gone = [...(before?.children?.values() ?? [])].filter(({ name }) => !after?.children?.has(name));
  const goneBySpelling = new Map(gone.map((node) => [relax(node.name), node]));
  const respelt = new Set<ConfigNode | undefined>();
  for (const [name, child] of after?.children ?? []) {
    let earlier = before?.children?.get(name);
    if (!earlier && goneBySpelling.size > 0) respelt.add((earlier = goneBySpelling.get(relax(name))));
    yield [name, earlier, child];
  }
  for (const node of gone) if (!respelt.has(node)) yield [node.name, node, undefined];
}
