import { diffArrays } from 'diff';
import { NacosError } from '../../../lib/common/nacos.error.js';
import { isCipherDocument } from '../../../lib/config/documents/filter-chain.js';
import { parseParts, statedFormatOf } from '../../../lib/config/formats/parse-document.js';
import { normalizeText } from '../../embedded/folder/document-file.js';
import type { SyncedDocument } from './sync-scope.js';

/** A key, a line or an attribute. `before` is missing if it is added, and `after` if it is removed. */
export interface Difference {
  readonly kind: 'key' | 'line' | 'attribute';
  /** A key, a line number, or `type`, `description` or `dataKey`. */
  readonly name: string;
  readonly before?: string;
  readonly after?: string;
}

/** Past this many changed lines, the search for the fewest ones takes seconds. */
const MAX_EDIT_LENGTH = 2000;

/** Key by key if both texts parse and a key differs. Otherwise line by line, which also shows a changed comment. */
export async function diffDocuments(before?: SyncedDocument, after?: SyncedDocument): Promise<Difference[]> {
  const attributes = before && after ? diffMaps('attribute', attributesOf(before), attributesOf(after)) : [];
  const [textBefore, textAfter] = [normalizeText(before?.content ?? ''), normalizeText(after?.content ?? '')];
  if (textBefore === textAfter) return attributes;
  const [keysBefore, keysAfter] = [await keysOf(before), await keysOf(after)];
  const keys = keysBefore && keysAfter ? diffMaps('key', keysBefore, keysAfter) : [];
  return [...attributes, ...(keys.length > 0 ? keys : diffLines(textBefore, textAfter))];
}

function attributesOf({ type, description, encryptedDataKey }: SyncedDocument): Map<string, string | undefined> {
  return new Map(Object.entries({ type, description, dataKey: encryptedDataKey }));
}

/** `undefined` for a text that has no keys, or does not parse. */
async function keysOf(document: SyncedDocument | undefined): Promise<Map<string, string> | undefined> {
  const keys = new Map<string, string>();
  if (!document) return keys;
  const format = statedFormatOf(document.dataId, document.type);
  if (!format || isCipherDocument(document)) return undefined;
  try {
    const parts = await parseParts('The document', document.content, format);
    for (const [index, part] of parts.entries()) {
      part.forEachScalar(({ text }, key) => keys.set(index === 0 ? key : `${key} (part ${index + 1})`, text));
    }
    return keys;
  } catch (error) {
    if (error instanceof NacosError) return undefined;
    throw error;
  }
}

function diffMaps(
  kind: Difference['kind'],
  before: ReadonlyMap<string, string | undefined>,
  after: ReadonlyMap<string, string | undefined>,
): Difference[] {
  return [...new Set([...after.keys(), ...before.keys()])]
    .map((name) => ({ kind, name, before: before.get(name), after: after.get(name) }))
    .filter((one) => one.before !== one.after);
}

function diffLines(textBefore: string, textAfter: string): Difference[] {
  const [before, after] = [textBefore, textAfter].map((text) => (text === '' ? [] : text.split('\n'))) as [
    string[],
    string[],
  ];
  const runs = diffArrays(before, after, { maxEditLength: MAX_EDIT_LENGTH }) ?? [
    { value: before, removed: true, added: false },
    { value: after, removed: false, added: true },
  ];
  const differences: Difference[] = [];
  let [lineBefore, lineAfter] = [0, 0];
  for (const { value, added, removed } of runs) {
    for (const line of value) {
      if (!added) lineBefore++;
      if (!removed) lineAfter++;
      if (added) differences.push({ kind: 'line', name: String(lineAfter), after: line });
      if (removed) differences.push({ kind: 'line', name: String(lineBefore), before: line });
    }
  }
  return differences;
}
