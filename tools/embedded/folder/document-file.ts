import { existsSync, readFileSync, statSync } from 'node:fs';
import { chmod, stat } from 'node:fs/promises';
import { writeAtomically } from '../../../lib/common/storage/atomic-file.js';
import { md5Of, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { defaultType, type DocumentBody } from '../../memory/document-type.js';
import { MAX_CONTENT_LENGTH } from '../../memory/documents.js';
import {
  formatAttributesFile,
  readAttributesFile,
  type StatedAttributes,
  toAttributesPath,
} from './attributes-file.js';
import { restoreLineEnds } from './line-ends.js';
import type { Attributes, Records } from './records.js';

/** How a person saved a file. A write keeps it, so that Git shows only the lines that changed. */
export interface FileStyle {
  readonly mode: number;
  /** The file's text, if it has a BOM or line ends that are not served. */
  readonly savedText?: string;
}

/** A document's file, with what the folder says of it. */
export interface SavedDocument {
  readonly content: string;
  readonly stated: StatedAttributes;
  /** Where `stated` comes from. */
  readonly source?: 'attributes file' | 'record';
  /** The folder has this very text's MD5, so nobody has edited it since it was published. */
  readonly isAsPublished: boolean;
  /** Only for a text that is as published. */
  readonly encryptedDataKey?: string;
  /** The key of the text that an edit has replaced. */
  readonly earlierDataKey?: string;
  readonly style: FileStyle;
}

/** Removes a byte order mark and turns CRLF into LF, so that one text has one MD5 on every machine. */
export function normalizeText(text: string): string {
  // Not `replaceAll`, which takes some 60 bytes of heap for each line.
  return text
    .replace(/^\uFEFF/, '')
    .split('\r\n')
    .join('\n');
}

function attributesOf({ content, type, encryptedDataKey, description }: DocumentBody): Attributes {
  return { md5: md5Of(content), type, encryptedDataKey, description };
}

function applyStyle(content: string, savedText: string | undefined): string {
  if (savedText === undefined || content !== normalizeText(content)) return content;
  const bom = savedText.startsWith('\uFEFF') ? '\uFEFF' : '';
  return bom + restoreLineEnds(content, savedText.slice(bom.length));
}

/** Whether a file alone says all of it. */
export function isPlainDocument({ dataId }: DocumentKey, body: DocumentBody): boolean {
  const { content, type, encryptedDataKey, description, tags, appName } = body;
  const hasAttributes = encryptedDataKey || description || tags || appName || type !== defaultType(dataId);
  return !hasAttributes && content === normalizeText(content);
}

/** `undefined` for a blank file. A text that a client published is read exactly; a saved one is normalized. */
export async function readSavedDocument(
  path: string,
  key: DocumentKey,
  records: Records,
): Promise<SavedDocument | undefined> {
  // For small files, the trips to the thread pool would take several times as long as the work.
  const stats = statSync(path);
  const { size, mode } = stats;
  // Reading a pipe would never end.
  if (!stats.isFile()) throw new Error('it is not a regular file.');
  if (size > MAX_CONTENT_LENGTH) throw new Error('it is over the limit of 10 MiB.');
  const text = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(readFileSync(path));
  const [file, recorded] = [await readAttributesFile(path), await records.readVersions(key)];
  const versions = file ? [{ md5: file.md5, encryptedDataKey: file.dataKey || undefined }, ...recorded] : recorded;
  const isPublished = (content: string): boolean => versions.some(({ md5 }) => md5 === md5Of(content));
  const content = isPublished(text) ? text : normalizeText(text);
  const hasContent = ({ md5 }: { md5?: string }): boolean => md5 === md5Of(content);
  const published = versions.find(hasContent);
  if (!published && !text.trim()) return undefined;
  const record = recorded.find(hasContent) ?? recorded[0];
  const type = record?.type === defaultType(key.dataId) ? undefined : record?.type;
  return {
    content,
    stated: file ?? { type, description: record?.description },
    source: file ? 'attributes file' : record && 'record',
    isAsPublished: published !== undefined,
    encryptedDataKey: published?.encryptedDataKey,
    earlierDataKey: published ? undefined : versions[0]?.encryptedDataKey,
    style: { mode, savedText: content === text ? undefined : text },
  };
}

/** As it is served. */
export async function readServedDocument(
  path: string,
  key: DocumentKey,
  records: Records,
): Promise<{ body: DocumentBody; style: FileStyle } | undefined> {
  const saved = await readSavedDocument(path, key, records);
  if (!saved) return undefined;
  const { content, stated, style, encryptedDataKey = saved.earlierDataKey } = saved;
  const [description, tags, appName] = [stated.description, stated.tags, stated.appName].map((one) => one || undefined);
  const type = stated.type ?? defaultType(key.dataId);
  return { body: { content, type, encryptedDataKey, description, tags, appName }, style };
}

export async function writeDocument(
  path: string,
  key: DocumentKey,
  body: DocumentBody,
  previous: DocumentBody | undefined,
  records: Records,
  style?: FileStyle,
): Promise<void> {
  const isPlain = (one: DocumentBody): boolean => isPlainDocument(key, one);
  const mode = (await stat(path).catch(() => style))?.mode;
  const styled = applyStyle(body.content, style?.savedText);
  // The record comes first and describes both texts, so that after a crash either one is found with its own key.
  const bodies = previous ? [body, previous] : [body];
  if (!bodies.every(isPlain)) await records.writeVersions(key, bodies.map(attributesOf));
  await writeAtomically(
    path,
    Buffer.byteLength(styled) > MAX_CONTENT_LENGTH ? body.content : styled,
    mode && mode & 0o777,
  );
  // The umask has taken some of its bits.
  if (mode) await chmod(path, mode & 0o777);
  // Only an attributes file holds tags and an app name, and where there is one, it wins over the record.
  if (body.tags || body.appName || existsSync(toAttributesPath(path))) {
    const { description = '', tags = '', appName = '', content, encryptedDataKey } = body;
    const namesText = encryptedDataKey !== undefined || content !== normalizeText(content);
    const text = await formatAttributesFile({ ...body, description, tags, appName }, namesText);
    await writeAtomically(toAttributesPath(path), text, mode && mode & 0o777);
  }
  if (isPlain(body)) await records.removeVersions(key);
}
