import { diffArrays } from 'diff';
import { NacosError } from '../../../lib/common/nacos.error.js';
import { isCipherDocument } from '../../../lib/config/documents/filter-chain.js';
import { parseParts, statedFormatOf } from '../../../lib/config/formats/parse-document.js';
import type { ConfigNode } from '../../../lib/config/values/config-node.js';
import { joinKey } from '../../../lib/config/values/key-path.js';
import { EMPTY, type Scalar } from '../../../lib/config/values/scalar.js';
import { differsInSpring } from '../spring-scalars.js';
import { normalizeText } from '../../embedded/folder/document-file.js';
import type { SyncedDocument } from './synced-document.js';

/** A key, a line or an attribute. `before` is missing if it is added, and `after` if it is removed. */
export interface Difference {
  readonly kind: 'key' | 'line' | 'attribute';
  /** A key, a line number, or the name of an attribute. */
  readonly name: string;
  readonly before?: string;
  readonly after?: string;
  /** Before and after, where the text is the same, as in `"1.10"` and `1.10`. */
  readonly kinds?: readonly string[];
  /** The name may be a value that a typing mistake turned into a key. */
  readonly mayBeSecret?: boolean;
}

interface Value {
  readonly text: string;
  /** Such as `number`, `text` or `null`. */
  readonly kind?: string;
  readonly isUnderPlainKey?: boolean;
}

/** A word before `:` or `=`, or the name of an XML element. */
const DECLARED_NAME = /(?<![\p{L}\p{N}_-])[\p{L}\p{N}_-]+(?=["'\]]{0,3}[ \t]*[:=])|(?<=<)[\p{L}\p{N}_-]+/gu;
/** A character that names do not have, or a long run with a digit, as tokens and lines of Base64 are. */
const UNLIKE_A_NAME = /[^\p{L}\p{N}_.[\]-]|(?<![\p{L}\p{N}])(?=\p{L}*\p{N})[\p{L}\p{N}]{16}|[\p{L}\p{N}]{48}/u;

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

function attributesOf({ type, description, tags, appName, encryptedDataKey }: SyncedDocument): Map<string, Value> {
  const entries = Object.entries({ type, description, tags, appName, dataKey: encryptedDataKey });
  return new Map(entries.flatMap(([name, text]) => (text ? [[name, { text }]] : [])));
}

/** `undefined` for a text that has no keys, or does not parse. */
async function keysOf(document: SyncedDocument | undefined): Promise<Map<string, Value> | undefined> {
  const keys = new Map<string, Value>();
  if (!document) return keys;
  const format = statedFormatOf(document.dataId, document.type);
  if (!format || isCipherDocument(document)) return undefined;
  const declared = new Set(document.content.match(DECLARED_NAME));
  const visit = (node: ConfigNode, key: string, suffix: string): void => {
    const { scalar, children, isList } = node;
    // A line of a pasted PEM, or `{password:SECRET}`, parses as a key with no value. A stray phrase has no `:` or `=`.
    const isDeclared = declared.has(node.name) || /^\d{1,4}$/.test(node.name);
    const isPlain = isDeclared && !UNLIKE_A_NAME.test(key);
    if (scalar) {
      const isUnderPlainKey = isPlain && /[^=]/.test(scalar.text);
      keys.set(key + suffix, { text: scalar.text, kind: describeKind(scalar), isUnderPlainKey });
    } else if (key && children?.size === 0) {
      keys.set(key + suffix, { text: node.indexed ? '[]' : '{}', kind: 'empty', isUnderPlainKey: isPlain });
    }
    for (const [name, child] of children ?? []) visit(child, joinKey(key, name, isList), suffix);
  };
  try {
    const parts = await parseParts('The document', document.content, format);
    for (const [index, part] of parts.entries()) visit(part, '', index === 0 ? '' : ` (part ${index + 1})`);
    return keys;
  } catch (error) {
    if (error instanceof NacosError) return undefined;
    throw error;
  }
}

/** Quotes count only where they change what a Nest app or a Spring app reads. */
function describeKind(scalar: Scalar): string {
  if (scalar === EMPTY) return 'null';
  if (typeof scalar.value !== 'string') return typeof scalar.value;
  return differsInSpring(scalar) ? 'unquoted' : 'text';
}

function diffMaps(
  kind: Difference['kind'],
  valuesBefore: ReadonlyMap<string, Value>,
  valuesAfter: ReadonlyMap<string, Value>,
): Difference[] {
  return [...new Set([...valuesAfter.keys(), ...valuesBefore.keys()])].flatMap((name) => {
    const [before, after] = [valuesBefore.get(name), valuesAfter.get(name)];
    const hasSameText = before?.text === after?.text;
    if (hasSameText && before?.kind === after?.kind) return [];
    const kinds = hasSameText ? [before!.kind!, after!.kind!] : undefined;
    const mayBeSecret = kind === 'key' && !before?.isUnderPlainKey && !after?.isUnderPlainKey;
    return { kind, name, before: before?.text, after: after?.text, kinds, mayBeSecret };
  });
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
