import { SaxesParser } from 'saxes';
import { limitError, MAX_DEPTH } from '../limits.js';
import { unquotedScalar } from '../values/scalar.js';
import type { Place, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError } from './syntax-error.js';

/** As Spring reads it: the root's name starts each key, attributes are children, and a repeated element overwrites. */
export function parse(text: string, builder: TreeBuilder): void {
  // A blank line before the declaration is an error in XML, and an easy one to paste.
  const start = text.search(/\S/);
  if (start === -1) return;
  const parser = new SaxesParser({ position: false });
  const root = builder.startPart();
  const open: { name: string; place?: Place }[] = [];
  // An element becomes a key only once it has something in it.
  const placeAt = (level: number): Place => {
    const element = open[level];
    return element ? (element.place ??= builder.descend(placeAt(level - 1), element.name)) : root;
  };
  const setText = (content: string): void => {
    if (content.trim() !== '') builder.setScalar(placeAt(open.length - 1), unquotedScalar(content.trim()));
  };

  parser.on('opentag', ({ name, attributes }) => {
    if (open.push({ name }) > MAX_DEPTH) throw limitError(builder.subject, 'depth');
    for (const [attribute, value] of Object.entries(attributes)) {
      if (value !== '') builder.setScalar(builder.descend(placeAt(open.length - 1), attribute), unquotedScalar(value));
    }
  });
  parser.on('text', setText);
  parser.on('cdata', setText);
  parser.on('comment', (comment) => {
    // Spring takes a comment after an element's text for its value.
    const node = open.at(-1)?.place?.node;
    if (node?.scalar && comment.trim() !== '')
      node.scalar = unquotedScalar(node.scalar.text, { unquoted: true, differsInSpring: true });
  });
  parser.on('closetag', () => open.pop());
  parser.on('error', ({ message }) => {
    // What follows a colon is a name from the document.
    throw syntaxError(builder.subject, text, start + Math.max(0, parser.position - 1), message.replace(/:.*|\.$/s, ''));
  });
  parser.write(text.slice(start)).close();
}
