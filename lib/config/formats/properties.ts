import type { ConfigNode } from '../values/config-node.js';
import { type Scalar, UNQUOTED, unquotedScalar } from '../values/scalar.js';
import type { Steps, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError } from './syntax-error.js';

// The format of java.util.Properties, with Spring's additions: `#---` between parts, and `key[]=a,b`.

// Text that was copied from a web page has no-break spaces in place of spaces.
const LEADING_BLANKS = /^[ \t\f\u00a0]+/;
const ENTRY_INDENT = /^[\s\u200b]+/;
const SEPARATOR = /[ \t\f\u00a0]*[=:]?[ \t\f\u00a0]*/y;
const KEY_END = /[\\=: \t\f\u00a0]/g;
const ITEM_END = /[\\,]/g;
const PARENT_AND_NAME = /^(.*[^.])\.([^.[\]]+)$/;
const PART_SEPARATOR = /^[#!]---[ \t\f]*$/;
const ESCAPE = /\\(u[\da-fA-F]{4}|.)/gs;
const CONTROL_ESCAPES: Record<string, string> = { t: '\t', n: '\n', r: '\r', f: '\f' };
/** A backslash that Java drops, as in `\d`, or that Spring garbles, and the full-width space, which it garbles too. */
const LOST_IN_SPRING = /(?<!\\)(?:\\\\)*\\(?![tnrfu])[\p{L}\p{N}\P{ASCII}]|\u3000/u;
const YAML_PARENT = /^\s*[^\s=:]+:(?:\s+[|>][-+]?)?(?:\s+#.*|\s*)$/;
/** JSON, XML, a Markdown fence, YAML's `---`, an INI section, a full-width separator, or UTF-16 text. */
const ODD_ENTRY = /^(?:\{\s*(?:"|$)|<[?!a-z].*>|```|~~~|---\s*$|\[[^=:]*\]\s*$|[\w.-]+ *[＝：]|[^\0]{0,3}\0)/i;
const CHANGE_FORMAT = 'give the document the extension or type of its format';

export function* parse(text: string, builder: TreeBuilder): Steps {
  let part: Descend | undefined;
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
  let entryAbove = '';
  while (offset < text.length) {
    if (builder.endsStep()) yield;
    const line = nextLine();
    let piece = line.replace(ENTRY_INDENT, '');
    const comment = piece[0] === '#' || piece[0] === '!' ? piece[0] : undefined;
    // Next to a comment of its own kind, `#---` is only a rule drawn in that comment.
    if (commentAbove !== comment && text[offset] !== comment && PART_SEPARATOR.test(line)) part = undefined;
    commentAbove = comment;
    if (comment || piece === '') continue;
    const mistake = findMistake(piece, line, entryAbove);
    if (mistake) throw syntaxError(builder.subject, text, offset - 1 - piece.length, mistake);
    entryAbove = line;

    let entry = '';
    for (; isContinued(piece); piece = nextLine().replace(LEADING_BLANKS, ''))
      entry += checkEscapes(piece).slice(0, -1);
    addEntry(builder, (part ??= startPart(builder)), entry + checkEscapes(piece));
  }
}

type Descend = (key: string) => ConfigNode;

/** Most keys have the parent of the key above them, which is then not split and looked up again. */
function startPart(builder: TreeBuilder): Descend {
  const root = builder.startPart();
  let above = { key: '', node: root };
  return (key) => {
    const split = PARENT_AND_NAME.exec(key);
    if (!split) return builder.descend(root, key);
    if (split[1] !== above.key) above = { key: split[1]!, node: builder.descend(root, split[1]!) };
    return builder.addChild(above.node, split[2]!, false);
  };
}

/** Every line is valid in this format, so text in another format would give wrong keys with no error. */
function findMistake(entry: string, line: string, lineAbove: string): string | undefined {
  if (YAML_PARENT.test(lineAbove) && (line.length - entry.length > lineAbove.search(/\S/) || entry.startsWith('- '))) {
    return `it is nested as in YAML, but is read as properties. Write a.b=value, or ${CHANGE_FORMAT}`;
  }
  if (/^(?:<{7}|>{7}) /.test(entry)) return 'this is a marker of a merge conflict. Resolve the conflict';
  if (!ODD_ENTRY.test(entry)) return undefined;
  if (entry.startsWith('---')) return 'in properties, the line between two parts is #---';
  if (entry.startsWith('[')) return 'properties have no [sections]. Write section.key=value';
  return /^[{<]/.test(entry)
    ? `it looks like JSON or XML, but is read as properties. Write key=value, or ${CHANGE_FORMAT}`
    : 'expected key=value';
}

function isContinued(line: string): boolean {
  let backslashes = 0;
  while (line[line.length - 1 - backslashes] === '\\') backslashes++;
  return backslashes % 2 === 1;
}

function addEntry(builder: TreeBuilder, descend: Descend, entry: string): void {
  const keyEnd = indexOfUnescaped(entry, KEY_END, 0);
  const key = unescape(entry.slice(0, keyEnd)).trim();
  SEPARATOR.lastIndex = keyEnd;
  const value = entry.slice(keyEnd + SEPARATOR.exec(entry)![0].length);
  if (key === '') return;
  if (!key.endsWith('[]')) return builder.setScalar(descend(key), toScalar(value));

  const list = descend(key.slice(0, -2));
  for (let start = 0, index = 0; start <= value.length; index++) {
    const end = indexOfUnescaped(value, ITEM_END, start);
    builder.setScalar(builder.item(list, index), toScalar(value.slice(start, end).replace(LEADING_BLANKS, '')));
    start = end + 1;
  }
}

/** `pattern` finds a backslash too. Gives the end of the text when there is none. */
function indexOfUnescaped(text: string, pattern: RegExp, start: number): number {
  for (pattern.lastIndex = start; pattern.test(text); pattern.lastIndex++) {
    if (text[pattern.lastIndex - 1] !== '\\') return pattern.lastIndex - 1;
  }
  return text.length;
}

function toScalar(typed: string): Scalar {
  const differsInSpring = (typed.includes('\\') || typed.includes('\u3000')) && LOST_IN_SPRING.test(typed);
  return unquotedScalar(unescape(typed), differsInSpring ? { ...UNQUOTED, differsInSpring } : UNQUOTED);
}

function unescape(text: string): string {
  if (!text.includes('\\')) return text;
  return text.replace(ESCAPE, (whole, escaped: string, offset: number) => {
    if (escaped.length > 1) return String.fromCharCode(parseInt(escaped.slice(1), 16));
    // Nothing outside ASCII needs an escape, so the backslash of `D:\资料` is meant as one.
    // `\${` stays too, since it keeps a placeholder as text.
    return escaped > '\x7f' || text.startsWith('${', offset + 1) ? whole : (CONTROL_ESCAPES[escaped] ?? escaped);
  });
}
