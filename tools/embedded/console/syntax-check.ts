// This uses the client's code, because the editor must show the very error that an app would report.
/* oxlint-disable no-restricted-imports */
import { hasCode } from '../../../lib/common/nacos.error.js';
import { type Format, formatOf, parseParts, statedFormatOf } from '../../../lib/config/formats/parse-document.js';
import { DocumentSyntaxError } from '../../../lib/config/formats/syntax-error.js';
import type { SyntaxView } from './views.js';

/**
 * An app reads `orders` in the format of its `orders.yaml` or `orders.properties`, and by default as YAML. Other plain
 * text, HTML and TOML have no parser.
 */
function findFormat(dataId: string, type: string | undefined, neighbours: readonly string[]): Format | undefined {
  const stated = statedFormatOf(dataId, type);
  if (stated) return stated;
  const namesakes = neighbours.filter((other) => other.replace(/\.[^.]+$/, '') === dataId);
  const format = namesakes.map((other) => statedFormatOf(other)).find(Boolean);
  return format ?? (type === 'text' && !dataId.includes('.') ? formatOf(dataId) : undefined);
}

/** `neighbours` are the data ids of the group, those that apps listen to first. */
export async function checkSyntax(
  dataId: string,
  type: string | undefined,
  content: string,
  neighbours: readonly string[],
): Promise<SyntaxView> {
  const format = findFormat(dataId, type, neighbours);
  try {
    if (format) await parseParts(dataId, content, format, { pauses: true });
    return {};
  } catch (error) {
    if (!hasCode(error, 'DOCUMENT_INVALID', 'LIMIT_EXCEEDED')) throw error;
    const place = error instanceof DocumentSyntaxError && { line: error.line, column: error.column };
    return { problem: { message: error.message, format, ...place } };
  }
}
