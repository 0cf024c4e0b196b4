import { SaxesParser } from 'saxes';
import { getOrCreate } from '../../common/get-or-create.js';
import { limitError, MAX_DEPTH } from '../limits.js';
import { ConfigNode } from '../values/config-node.js';
import { Scalar, UNQUOTED, unquotedScalar } from '../values/scalar.js';
import type { Steps, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError } from './syntax-error.js';

interface OpenElement {
  readonly name: string;
  /** An element becomes a key only once it has something in it. */
  node?: ConfigNode;
  /** The children that it has more than once, each with its uses after the first. */
  repeated?: Map<ConfigNode, ConfigNode[]>;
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
  const open: OpenElement[] = [{ name: '', node: builder.startPart() }];

  const nodeAt = (level: number): ConfigNode => (open[level]!.node ??= addElement(level));
  const addElement = (level: number): ConfigNode => {
    const node = builder.descend(nodeAt(level - 1), open[level]!.name);
    if (!node.occurrences) return Object.assign(node, { occurrences: NOT_REPEATED });
    const later = getOrCreate((open[level - 1]!.repeated ??= new Map()), node, (): ConfigNode[] => []);
    builder.countKey();
    later.push(new ConfigNode(String(later.length + 1), node.depth));
    return later.at(-1)!;
  };
  const setText = (content: string): void => {
    const value = content.trim();
    if (value !== '') builder.setScalar(nodeAt(open.length - 1), unquotedScalar(value));
  };

  parser.on('opentag', ({ name, attributes }) => {
    if (open.push({ name }) > MAX_DEPTH + 1) throw limitError(builder.subject, 'depth');
    for (const [attribute, value] of Object.entries(attributes)) {
      if (value !== '') builder.setScalar(builder.descend(nodeAt(open.length - 1), attribute), unquotedScalar(value));
    }
  });
  parser.on('text', setText);
  parser.on('cdata', setText);
  parser.on('comment', (comment) => {
    // Spring takes a comment after an element's text for its value.
    const node = open.at(-1)!.node;
    if (!node?.scalar || comment.trim() === '') return;
    node.scalar = unquotedScalar(node.scalar.text, { ...UNQUOTED, differsInSpring: true });
  });
  parser.on('closetag', () => open.pop()!.repeated?.forEach((later, node) => combine(builder, node, later)));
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
function combine(builder: TreeBuilder, node: ConfigNode, later: readonly ConfigNode[]): void {
  const first = Object.assign(new ConfigNode('0'), { scalar: node.scalar });
  if (node.isParent) {
    for (const [name, child] of node.children!) first.editChildren().set(name, child);
    node.editChildren().clear();
  }
  node.occurrences = [first, ...later];
  node.scalar = undefined;
  for (const each of node.occurrences) overwrite(builder, node, each);
}

function overwrite(builder: TreeBuilder, target: ConfigNode, { scalar, children }: ConfigNode): void {
  // A copy, because placeholders are expanded for each key.
  if (scalar) target.scalar = new Scalar(scalar.text, scalar.value, scalar.traits);
  for (const [name, child] of children ?? []) overwrite(builder, builder.addChild(target, name, false), child);
}
