import { type Scalar, unquotedScalar } from '../values/scalar.js';
import type { Steps, TreeBuilder } from '../values/tree-builder.js';
import { syntaxError } from './syntax-error.js';

// The `.env` format. dotenv and Node's own parser skip a line that they cannot read, and do not tell which values had quotes.

const BLANK_OR_COMMENT = /[^\S\n]*(?:#[^\n]*)?(?:\n|$)/y;
const ASSIGNMENT = /[^\S\n]*(?:export[^\S\n]+)?([\p{L}\p{N}_.[\]-]+)[^\S\n]*(?:=|:(?=[^\S\n]+\S))/uy;
const OPENING_QUOTE = /[^\S\n]*(["'`])/y;
const REST_OF_LINE = /[^\n]*/y;
const ESCAPE = /\\([nr"\\])/g;
const CONTROL_ESCAPES: Record<string, string> = { n: '\n', r: '\r' };
/** The shell's `${NAME:-default}`. */
const SHELL_DEFAULT = /(\$\{\w+:)-/g;

export function* parse(text: string, builder: TreeBuilder): Steps {
  const root = builder.startPart();
  let offset = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = offset;
    const match = pattern.exec(text);
    if (match) offset = pattern.lastIndex;
    return match;
  };
  const fail = (reason: string): never => {
    throw syntaxError(builder.subject, text, offset, reason);
  };

  const readUnquoted = (): Scalar => {
    const line = take(REST_OF_LINE)![0];
    // As in a shell, a `#` inside a word starts no comment.
    const comment = line.search(/\s#/);
    return unquotedScalar((comment === -1 ? line : line.slice(0, comment)).trim().replace(SHELL_DEFAULT, '$1'));
  };
  const readQuoted = (quote: string): Scalar => {
    let end = offset;
    while (end < text.length && text[end] !== quote) end += quote === '"' && text[end] === '\\' ? 2 : 1;
    if (end >= text.length) fail('the quote is not closed');
    const typed = text.slice(offset, end);
    const opening = offset;
    offset = end + 1;
    if (!take(BLANK_OR_COMMENT)) {
      if (typed.includes('\n')) offset = opening;
      fail('the quote is not closed, or text follows the closing quote');
    }
    // In this format quotes say nothing about the type, so `"false"` is a boolean too.
    if (quote === "'") return unquotedScalar(typed, { literal: true, unquoted: true });
    const unescaped = quote === '"' ? typed.replace(ESCAPE, (_, sign: string) => CONTROL_ESCAPES[sign] ?? sign) : typed;
    return unquotedScalar(unescaped.replace(SHELL_DEFAULT, '$1'));
  };

  while (offset < text.length) {
    if (builder.endsStep()) yield;
    if (take(BLANK_OR_COMMENT)) continue;
    const name = take(ASSIGNMENT)?.[1] ?? fail('expected NAME=value');
    const quote = take(OPENING_QUOTE)?.[1];
    builder.setScalar(builder.descend(root, name), quote ? readQuoted(quote) : readUnquoted());
  }
}
