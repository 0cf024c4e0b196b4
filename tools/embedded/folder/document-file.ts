import { chmod, readFile, stat } from 'node:fs/promises';
import { writeAtomically } from '../../../lib/common/storage/atomic-file.js';
import { md5Of, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { defaultType, type DocumentBody } from '../../memory/document-type.js';
import { MAX_CONTENT_LENGTH } from '../../memory/documents.js';
import { restoreLineEnds } from './line-ends.js';
import type { Attributes, Records } from './records.js';

/** How a person saved a file. A write keeps it, so that Git shows only the lines that changed. */
export interface FileStyle {
  readonly mode: number;
  /** The file's text, if it has a BOM or line ends that are not served. */
  readonly savedText?: string;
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

/** A blank file has no body. A text that a client published is served exactly; a saved one is normalized. */
export async function readStyledDocument(
  path: string,
  key: DocumentKey,
  records: Records,
): Promise<{ body?: DocumentBody; style: FileStyle }> {
  const stats = await stat(path);
  const { size, mode } = stats;
  // Reading a pipe would never end.
  if (!stats.isFile()) throw new Error('it is not a regular file.');
  if (size > MAX_CONTENT_LENGTH) throw new Error('it is over the limit of 10 MiB.');
  const text = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(await readFile(path));
  if (!text.trim()) return { style: { mode } };
  const versions = await records.readVersions(key);
  const publishedAs = (content: string): Attributes | undefined => versions.find(({ md5 }) => md5 === md5Of(content));
  const content = publishedAs(text) ? text : normalizeText(text);
  const { type = defaultType(key.dataId), encryptedDataKey, description } = publishedAs(content) ?? versions[0] ?? {};
  const style = { mode, savedText: content === text ? undefined : text };
  return { body: { content, type, encryptedDataKey, description }, style };
}

export async function readDocument(
  path: string,
  key: DocumentKey,
  records: Records,
): Promise<DocumentBody | undefined> {
  return (await readStyledDocument(path, key, records)).body;
}

export async function writeDocument(
  path: string,
  key: DocumentKey,
  body: DocumentBody,
  previous: DocumentBody | undefined,
  records: Records,
  style?: FileStyle,
): Promise<void> {
  const isPlain = ({ content, type, encryptedDataKey, description }: DocumentBody): boolean =>
    !encryptedDataKey && !description && type === defaultType(key.dataId) && content === normalizeText(content);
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
  if (isPlain(body)) await records.removeVersions(key);
}
