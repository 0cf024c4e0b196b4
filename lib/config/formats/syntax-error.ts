import { NacosError } from '../../common/nacos.error.js';

/** What a web page or a Chinese keyboard puts in place of a space, a colon, a comma or quotes. */
const LOOKALIKE = /[\u00a0\u3000：，“”]/;

/** The reason must be our own words or a parser's fixed ones, never the document's. */
export function syntaxError(subject: string, text: string, offset: number, reason: string): NacosError {
  let line = 1;
  let lineStart = 0;
  let lineBefore = 0;
  for (let end = text.indexOf('\n'); end !== -1 && end < offset; end = text.indexOf('\n', lineStart)) {
    line++;
    lineBefore = lineStart;
    lineStart = end + 1;
  }
  const place = `line ${line}, column ${offset - lineStart + 1}`;
  const lineEnd = text.indexOf('\n', lineStart);
  const nearby = text.slice(lineBefore, lineEnd === -1 ? undefined : lineEnd);
  const hint = LOOKALIKE.test(nearby) ? ' That line or the one above has a no-break space or a full-width sign.' : '';
  return new NacosError('DOCUMENT_INVALID', `${subject} does not parse at ${place}: ${reason}.${hint}`);
}

/** Where Spring puts a document that is one list or one text. */
export const WHOLE_DOCUMENT_KEY = 'document';
