import { SaxesParser } from 'saxes';
import { limitError, MAX_DEPTH } from '../limits.js';
import { ConfigNode } from '../values/config-node.js';
import { Scalar, UNQUOTED, unquotedScalar } from '../values/scalar.js';
import type { TreePosition, Steps, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError } from './syntax-error.js';

interface OpenElement {
  readonly name: string;
  /** An element becomes a key only once it has something in it. */
  position?: TreePosition;
  /** The children that it has more than once, by the place of their key. */
  repeated?: Map<ConfigNode, { readonly position: TreePosition; readonly later: ConfigNode[] }>;
}

const STEP_LENGTH = 64 * 1024;
const NOT_REPEATED: readonly ConfigNode[] = [];

/**
 * As Spring reads it: the root's name starts each key, attributes are children, and a repeated element overwrites the
 * earlier one. Each use of a repeated element is kept too, for a read as a list.
 */
export function* parse(text: string, builder: TreeBuilder): Steps {
  // A blank line before the declaration is an error in XML, and an easy one to paste.
  const start = text.search(/\S/);
  if (start === -1) return;
  const parser = new SaxesParser({ position: false });
  const open: OpenElement[] = [{ name: '', position: builder.startPart() }];

  const positionAt = (level: number): TreePosition => {
    const element = open[level]!;
    if (element.position) return element.position;
    const position = builder.descend(positionAt(level - 1), element.name);
    if (!position.node.occurrences) {
      position.node.occurrences = NOT_REPEATED;
      return (element.position = position);
    }
    const repeated = (open[level - 1]!.repeated ??= new Map());
    if (!repeated.has(position.node)) repeated.set(position.node, { position, later: [] });
    const { later } = repeated.get(position.node)!;
    builder.countKey();
    later.push(new ConfigNode(String(later.length + 1)));
    return (element.position = { node: later.at(-1)!, depth: position.depth });
  };
  const setText = (content: string): void => {
    const value = content.trim();
    if (value !== '') builder.setScalar(positionAt(open.length - 1), unquotedScalar(value));
  };

  parser.on('opentag', ({ name, attributes }) => {
    if (open.push({ name }) > MAX_DEPTH + 1) throw limitError(builder.subject, 'depth');
    for (const [attribute, value] of Object.entries(attributes)) {
      if (value !== '')
        builder.setScalar(builder.descend(positionAt(open.length - 1), attribute), unquotedScalar(value));
    }
  });
  parser.on('text', setText);
  parser.on('cdata', setText);
  parser.on('comment', (comment) => {
    // Spring takes a comment after an element's text for its value.
    const node = open.at(-1)!.position?.node;
    if (!node?.scalar || comment.trim() === '') return;
    node.scalar = unquotedScalar(node.scalar.text, { ...UNQUOTED, differsInSpring: true });
  });
  parser.on('closetag', () =>
    open.pop()!.repeated?.forEach(({ position, later }) => combine(builder, position, later)),
  );
  parser.on('error', ({ message }) => {
    // What follows a colon is a name from the document.
    throw syntaxError(builder.subject, text, start + Math.max(0, parser.position - 1), message.replace(/:.*|\.$/s, ''));
  });
  for (let offset = start; offset < text.length; offset += STEP_LENGTH) {
    parser.write(text.slice(offset, offset + STEP_LENGTH));
    yield;
  }
  parser.close();
}

/** The key holds the first use so far. That moves out, and the key gets all uses laid over each other. */
function combine(builder: TreeBuilder, position: TreePosition, later: readonly ConfigNode[]): void {
  const { node } = position;
  const first = Object.assign(new ConfigNode('0'), { scalar: node.scalar });
  if (node.isParent) {
    for (const [name, child] of node.children!) first.editChildren().set(name, child);
    node.editChildren().clear();
  }
  node.occurrences = [first, ...later];
  node.scalar = undefined;
  for (const each of node.occurrences) overwrite(builder, position, each);
}

function overwrite(builder: TreeBuilder, target: TreePosition, { scalar, children }: ConfigNode): void {
  // A copy, because placeholders are expanded for each key.
  if (scalar) target.node.scalar = new Scalar(scalar.text, scalar.value, scalar.traits);
  for (const [name, child] of children ?? []) overwrite(builder, builder.addChild(target, name, false), child);
}
