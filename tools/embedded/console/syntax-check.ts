// The one place where the server uses the client's code: the editor must show the very error that an app would report.
/* oxlint-disable no-restricted-imports */
import { hasCode } from '../../../lib/common/nacos.error.js';
import { parseParts, statedFormatOf } from '../../../lib/config/formats/parse-document.js';
import { DocumentSyntaxError } from '../../../lib/config/formats/syntax-error.js';
import type { SyntaxView } from './views.js';

/** Plain text, HTML and TOML have no parser, and always pass. */
export async function checkSyntax(dataId: string, type: string | undefined, content: string): Promise<SyntaxView> {
  const format = statedFormatOf(dataId, type);
  try {
    if (format) await parseParts(dataId, content, format, { pauses: true });
    return {};
  } catch (error) {
    if (!hasCode(error, 'DOCUMENT_INVALID', 'LIMIT_EXCEEDED')) throw error;
    const place = error instanceof DocumentSyntaxError && { line: error.line, column: error.column };
    return { problem: { message: error.message, ...place } };
  }
}
