import { NacosError } from '../../common/nacos.error.js';

/** What a web page or a Chinese keyboard puts in place of a space, a colon, a comma or quotes. */
const LOOKALIKE = /[\u00a0\u2000-\u200b\u202f\u3000：，＝“”‘’]/;
/** An indented fence may be part of a long value, unless nothing comes before it. */
const MARKDOWN_FENCE = /(?:^\s*|\n)(?:```|~~~)/;

/** It has the place in fields too, for an editor to mark. Both count from 1. */
export class DocumentSyntaxError extends NacosError {
  constructor(
    subject: string,
    reason: string,
    readonly line: number,
    readonly column: number,
  ) {
    super('DOCUMENT_INVALID', `${subject} does not parse at line ${line}, column ${column}: ${reason}.`);
  }
}

/** The reason must be our own words or a parser's fixed ones, never the document's. */
export function syntaxError(subject: string, text: string, offset: number, reason: string): NacosError {
  const fence = MARKDOWN_FENCE.exec(text);
  if (fence) {
    const cause = 'this is a Markdown code fence. Keep only the lines between the fences';
    return errorAt(subject, text, fence.index + fence[0].length - 3, cause);
  }
  if (text.includes('\0')) {
    return errorAt(subject, text, text.indexOf('\0'), 'it has a zero byte, as UTF-16 text does. Save it as UTF-8');
  }
  const hasLookalike = LOOKALIKE.test(linesAround(text, offset));
  const hint = '. That line or the one above has a no-break space, a curly quote or a full-width sign';
  return errorAt(subject, text, offset, hasLookalike ? reason + hint : reason);
}

/** In some formats Git's markers would parse, and one side would win. An indented one may be part of a long value. */
export function checkNoConflict(subject: string, text: string): void {
  if (!['<', '>', '|'].some((sign) => text.includes(sign.repeat(7)))) return;
  const offset = text.search(/^(?:<{7}|>{7}|\|{7})(?: |$)/m);
  if (offset !== -1) throw errorAt(subject, text, offset, 'this is a marker of a merge conflict. Resolve the conflict');
}

/** For a cause that is certain, and needs no hint. */
export function errorAt(subject: string, text: string, offset: number, reason: string): NacosError {
  let line = 1;
  for (let end = text.indexOf('\n'); end !== -1 && end < offset; end = text.indexOf('\n', end + 1)) line++;
  return new DocumentSyntaxError(subject, reason, line, offset - startOfLine(text, offset) + 1);
}

export function startOfLine(text: string, offset: number): number {
  return offset <= 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;
}

/** The line at the offset, and the one above. A parser often stops one line after the mistake. */
export function linesAround(text: string, offset: number): string {
  const end = text.indexOf('\n', offset);
  return text.slice(startOfLine(text, startOfLine(text, offset) - 1), end === -1 ? undefined : end);
}

/** Where Spring puts a document that is one list. */
export const WHOLE_DOCUMENT_KEY = 'document';
