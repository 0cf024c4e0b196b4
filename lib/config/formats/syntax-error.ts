import { NacosError } from '../../common/nacos.error.js';

/** The reason must be our own words or a parser's fixed ones, never the document's. */
export function syntaxError(subject: string, text: string, offset: number, reason: string): NacosError {
  let line = 1;
  let lineStart = 0;
  for (let end = text.indexOf('\n'); end !== -1 && end < offset; end = text.indexOf('\n', lineStart)) {
    line++;
    lineStart = end + 1;
  }
  const place = `line ${line}, column ${offset - lineStart + 1}`;
  return new NacosError('DOCUMENT_INVALID', `${subject} does not parse at ${place}: ${reason}.`);
}

/** Where Spring puts a document that is one list or one text. */
export const WHOLE_DOCUMENT_KEY = 'document';
