import { quote } from '../../common/log.js';
import { type ScalarTraits, unquotedScalar } from '../values/scalar.js';
import type { Steps, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError } from './syntax-error.js';

// Each value is the one that dotenv gives. But dotenv skips a line that it cannot read, and does not tell which values had quotes.

const BLANK_OR_COMMENT = /[^\S\n]*(?:#[^\n]*)?(?:\n|$)/y;
const ASSIGNMENT = /[^\S\n]*(?:export[^\S\n]+)?([\p{L}\p{N}_.[\]-]+)(?:[^\S\n]*=|:(?=[^\S\n]+\S))[^\S\n]*/uy;
const UP_TO_COMMENT = /[^#\n]*/y;
const QUOTES = new Set(['"', "'", '`']);
// In this format quotes say nothing about the type, so `"false"` is a boolean too.
const EXPANDED: ScalarTraits = { unquoted: true, shell: true };
const LITERAL: ScalarTraits = { unquoted: true, literal: true };

export function* parse(text: string, builder: TreeBuilder): Steps {
  const root = builder.startPart();
  let offset = 0;
  const matchAt = (pattern: RegExp, index: number): RegExpExecArray | null => {
    pattern.lastIndex = index;
    return pattern.exec(text);
  };
  const fail = (reason: string): never => {
    throw syntaxError(builder.subject, text, offset, reason);
  };
  /** The value with its quotes, if a closing one ends a line. A quote after a backslash may close it, or be text. */
  const findQuoted = (mark: string): string | undefined => {
    let quoted: string | undefined;
    for (let end = text.indexOf(mark, offset + 1); end !== -1; end = text.indexOf(mark, end + 1)) {
      if (matchAt(BLANK_OR_COMMENT, end + 1)) quoted = text.slice(offset, end + 1);
      if (text[end - 1] !== '\\') break;
    }
    return quoted;
  };

  while (offset < text.length) {
    if (builder.endsStep()) yield;
    const blank = matchAt(BLANK_OR_COMMENT, offset);
    const [start, name = ''] = blank ?? matchAt(ASSIGNMENT, offset) ?? fail('expected NAME=value');
    offset += start.length;
    if (blank) continue;
    const mark = QUOTES.has(text[offset]!) ? text[offset] : undefined;
    const quoted = mark && findQuoted(mark);
    const typed = quoted ?? matchAt(UP_TO_COMMENT, offset)![0];
    if (mark && !typed.includes(mark, 1)) fail('the quote is not closed');
    offset += typed.length;
    if (!quoted && text[offset] === '#' && /\S/.test(text[offset - 1]!)) {
      builder.warn(
        `${builder.subject} has a # in the value of ${quote(name)}, which ends there. Put the value in quotes.`,
      );
    }

    let value = typed.trim();
    const isQuoted = mark !== undefined && value.endsWith(mark);
    if (isQuoted) value = value.slice(1, -1);
    if (mark === '"') value = value.replaceAll('\\n', '\n').replaceAll('\\r', '\r');
    builder.setScalar(
      builder.descend(root, name),
      unquotedScalar(value, isQuoted && mark === "'" ? LITERAL : EXPANDED),
    );
  }
}
