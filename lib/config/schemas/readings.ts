import { ConfigNode, mergeNodes } from '../values/config-node.js';
import { toBigInt, toBoolean, toItems, toNumber } from '../values/conversions.js';
import { type Scalar, unquotedScalar } from '../values/scalar.js';
import type { Shape } from './shape.js';

/** One way to show a key to a schema. */
export type Reading = { readonly value: unknown } | { readonly items: readonly ConfigNode[] } | 'map';

/** One item of `a, b, c`. */
class ItemOfText extends ConfigNode {
  constructor(index: number, text: string) {
    super(String(index));
    this.scalar = unquotedScalar(text);
  }
}

export function fits(reading: Reading, shape: Shape): boolean {
  if (reading === 'map') return shape.takes('map');
  return 'items' in reading ? shape.takes('list') : shape.takesValue(reading.value);
}

/**
 * The readings to try, best first. There is always one: if none fits, it is one that the schema will refuse. `resolve`
 * gives the key's value after its placeholders, and is called only if that value is needed.
 */
export function* readingsFor(node: ConfigNode, shape: Shape, resolve: () => Scalar): Generator<Reading> {
  let count = 0;
  // Code that gets the map above may be the one that splits `a, b`.
  const maySplit = shape.isInsidePreprocess && shape.takes('list');
  if ((shape.preprocess || maySplit) && node.scalar && !node.listItems() && !node.isParent) {
    const { text, value, traits } = resolve();
    // Code such as `value === 'true'` is written for the text that properties and variables have.
    yield { value: shape.preprocess === 'text' || traits.unquoted ? text : value };
    count++;
  }
  for (const reading of allReadings(node, shape, resolve)) {
    if (!fits(reading, shape)) continue;
    yield reading;
    count++;
  }
  if (count > 0) return;
  // The text, and not a boolean, which a schema that coerces would turn into 0 or 1.
  yield node.isParent ? allReadings(node, shape, resolve).next().value! : { value: resolve().text };
}

/** The first of `readingsFor`. Most keys are just what the schema wants, and need no search. */
export function firstReading(node: ConfigNode, shape: Shape, resolve: () => Scalar): Reading {
  if (!node.occurrences?.length && !shape.preprocess && !shape.isInsidePreprocess) {
    if (node.isParent && !node.isList && shape.takes('map')) return 'map';
    if (!node.isParent && node.scalar) {
      const { value } = resolve();
      if (shape.takesValue(value)) return { value };
    }
  }
  return readingsFor(node, shape, resolve).next().value as Reading;
}

/** The untyped reading comes first. */
function* allReadings(node: ConfigNode, shape: Shape, resolve: () => Scalar): Generator<Reading, undefined> {
  const { occurrences } = node;
  const wantsList = shape.isKnown && shape.takes('list');
  if (occurrences?.length && wantsList) yield { items: occurrences };
  if (node.isParent && !node.isList) yield 'map';
  const items = node.items();
  if (items) yield { items };
  // An XML list with one element in it.
  else if (occurrences?.length === 0 && node.isParent && wantsList)
    yield { items: [mergeNodes([node, new ConfigNode('')], '0')] };
  if (node.scalar) yield* scalarReadings(node, shape, resolve());
  // Only a prefix that no layer has can be neither. As an empty map, it lets the schema's defaults apply.
  else if (!node.isParent) yield* [{ value: undefined }, 'map' as const];
}

function* scalarReadings(node: ConfigNode, shape: Shape, { text, value }: Scalar): Generator<Reading> {
  yield { value };
  const converted = [text, toNumber(text), toBoolean(text), toBigInt(text)].filter((other) => other !== undefined);
  for (const other of text === '' ? [undefined, null, text] : converted) if (other !== value) yield { value: other };
  if (node.occurrences?.length) return yield { items: node.occurrences };
  if (node.isParent || node instanceof ItemOfText || !(shape.takes('list') || text === '')) return;
  yield { items: toItems(text).map((item, index) => new ItemOfText(index, item)) };
  if (text === '') yield 'map';
}
