import { SaxesParser } from 'saxes';
import { limitError, MAX_DEPTH } from '../limits.js';
import { ConfigNode } from '../values/config-node.js';
import { Scalar, UNQUOTED, unquotedScalar } from '../values/scalar.js';
import type { Cursor, Steps, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError } from './syntax-error.js';

interface OpenElement {
  readonly name: string;
  /** An element becomes a key only once it has something in it. */
  cursor?: Cursor;
  /** The children that it has more than once, by the place of their key. */
  repeated?: Map<ConfigNode, { readonly cursor: Cursor; readonly later: ConfigNode[] }>;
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
  const open: OpenElement[] = [{ name: '', cursor: builder.startPart() }];

  const cursorAt = (level: number): Cursor => {
    const element = open[level]!;
    if (element.cursor) return element.cursor;
    const cursor = builder.descend(cursorAt(level - 1), element.name);
    if (!cursor.node.occurrences) {
      cursor.node.occurrences = NOT_REPEATED;
      return (element.cursor = cursor);
    }
    const repeated = (open[level - 1]!.repeated ??= new Map());
    if (!repeated.has(cursor.node)) repeated.set(cursor.node, { cursor, later: [] });
    const { later } = repeated.get(cursor.node)!;
    later.push(new ConfigNode(String(later.length + 1)));
    return (element.cursor = { node: later.at(-1)!, depth: cursor.depth });
  };
  const setText = (content: string): void => {
    const value = content.trim();
    if (value !== '') builder.setScalar(cursorAt(open.length - 1), unquotedScalar(value));
  };

  parser.on('opentag', ({ name, attributes }) => {
    if (open.push({ name }) > MAX_DEPTH + 1) throw limitError(builder.subject, 'depth');
    for (const [attribute, value] of Object.entries(attributes)) {
      if (value !== '') builder.setScalar(builder.descend(cursorAt(open.length - 1), attribute), unquotedScalar(value));
    }
  });
  parser.on('text', setText);
  parser.on('cdata', setText);
  parser.on('comment', (comment) => {
    // Spring takes a comment after an element's text for its value.
    const node = open.at(-1)!.cursor?.node;
    if (!node?.scalar || comment.trim() === '') return;
    node.scalar = unquotedScalar(node.scalar.text, { ...UNQUOTED, differsInSpring: true });
  });
  parser.on('closetag', () => open.pop()!.repeated?.forEach(({ cursor, later }) => combine(builder, cursor, later)));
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
function combine(builder: TreeBuilder, cursor: Cursor, later: readonly ConfigNode[]): void {
  const { node } = cursor;
  const first = Object.assign(new ConfigNode('0'), { scalar: node.scalar });
  if (node.isParent) {
    for (const [name, child] of node.children!) first.editChildren().set(name, child);
    node.editChildren().clear();
  }
  node.occurrences = [first, ...later];
  node.scalar = undefined;
  for (const each of node.occurrences) overwrite(builder, cursor, each);
}

function overwrite(builder: TreeBuilder, target: Cursor, { scalar, children }: ConfigNode): void {
  if (scalar) {
    // A copy, because placeholders are expanded for each key.
    const copy = new Scalar(scalar.text, scalar.value, scalar.traits);
    if (target.node.scalar) target.node.scalar = copy;
    else builder.setScalar(target, copy);
  }
  for (const [name, child] of children ?? []) overwrite(builder, builder.childOf(target, name, false), child);
}
