import { Scalar } from '../values/scalar.js';
import type { Place, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError } from './syntax-error.js';

// The format of java.util.Properties, with Spring's additions: `#---` between parts, and `key[]=a,b`.

const LEADING_BLANKS = /^[ \t\f]+/;
const SEPARATOR = /[ \t\f]*[=:]?[ \t\f]*/y;
const PART_SEPARATOR = /^[#!]---[ \t\f]*$/;
const ESCAPE = /\\(u[\da-fA-F]{4}|.)/gs;
const CONTROL_ESCAPES: Record<string, string> = { t: '\t', n: '\n', r: '\r', f: '\f' };
/** A backslash that Java drops, as in `\d`, or that Spring garbles, and the full-width space, which it garbles too. */
const LOST_IN_SPRING = /(?<!\\)(?:\\\\)*\\(?![tnrfu])[\p{L}\p{N}\P{ASCII}]|\u3000/u;

export function parse(text: string, builder: TreeBuilder): void {
  let part: Place | undefined;
  let offset = 0;
  const nextLine = (): string => {
    const end = text.indexOf('\n', offset);
    const line = text.slice(offset, end === -1 ? undefined : end);
    offset += line.length + 1;
    return line;
  };
  const checkEscapes = (line: string): string => {
    for (const { 1: escaped, index } of line.includes('\\u') ? line.matchAll(ESCAPE) : []) {
      if (escaped !== 'u') continue;
      const reason = '\\u needs four hex digits. Write a backslash as \\\\';
      throw syntaxError(builder.subject, text, offset - 1 - line.length + index, reason);
    }
    return line;
  };

  let commentAbove: string | undefined;
  while (offset < text.length) {
    const line = nextLine();
    let piece = line.replace(LEADING_BLANKS, '');
    const comment = piece[0] === '#' || piece[0] === '!' ? piece[0] : undefined;
    // Next to a comment of its own kind, `#---` is only a rule drawn in that comment.
    if (PART_SEPARATOR.test(line) && commentAbove !== comment && text[offset] !== comment) part = undefined;
    commentAbove = comment;
    if (comment || piece === '') continue;

    let entry = '';
    for (; isContinued(piece); piece = nextLine().replace(LEADING_BLANKS, ''))
      entry += checkEscapes(piece).slice(0, -1);
    addEntry(builder, (part ??= builder.startPart()), entry + checkEscapes(piece));
  }
}

function isContinued(line: string): boolean {
  let backslashes = 0;
  while (line[line.length - 1 - backslashes] === '\\') backslashes++;
  return backslashes % 2 === 1;
}

function addEntry(builder: TreeBuilder, root: Place, entry: string): void {
  const keyEnd = indexOfUnescaped(entry, '=: \t\f', 0);
  const key = unescape(entry.slice(0, keyEnd)).trim();
  SEPARATOR.lastIndex = keyEnd;
  const value = entry.slice(keyEnd + SEPARATOR.exec(entry)![0].length);
  if (key === '') return;
  if (!key.endsWith('[]')) return builder.setScalar(builder.descend(root, key), scalarOf(value));

  const list = builder.descend(root, key.slice(0, -2));
  for (let start = 0, index = 0; start <= value.length; index++) {
    const end = indexOfUnescaped(value, ',', start);
    builder.setScalar(builder.item(list, index), scalarOf(value.slice(start, end).replace(LEADING_BLANKS, '')));
    start = end + 1;
  }
}

/** The end of the text when there is none. */
function indexOfUnescaped(text: string, characters: string, start: number): number {
  for (let index = start; index < text.length; index++) {
    if (text[index] === '\\') index++;
    else if (characters.includes(text[index]!)) return index;
  }
  return text.length;
}

function scalarOf(typed: string): Scalar {
  const text = unescape(typed);
  return new Scalar(text, text, false, LOST_IN_SPRING.test(typed));
}

function unescape(text: string): string {
  if (!text.includes('\\')) return text;
  return text.replace(ESCAPE, (whole, escaped: string) => {
    if (escaped.length > 1) return String.fromCharCode(parseInt(escaped.slice(1), 16));
    // Nothing outside ASCII needs an escape, so the backslash of `D:\资料` is meant as one.
    return escaped > '\x7f' ? whole : (CONTROL_ESCAPES[escaped] ?? escaped);
  });
}
