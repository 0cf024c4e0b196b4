import { isUtf8 } from 'node:buffer';
import { readFile, stat } from 'node:fs/promises';
import { NacosError } from '../../common/nacos.error.js';
import { limitError, MAX_DOCUMENT_BYTES } from '../limits.js';

/** The text of a document on disk. `undefined` if the path is a folder, a pipe or anything else but a file. */
export async function readTextFile(path: string): Promise<string | undefined> {
  const stats = await stat(path);
  if (!stats.isFile()) return undefined;
  if (stats.size > MAX_DOCUMENT_BYTES) throw limitError('It', 'size');
  return decodeText('It', await readFile(path));
}

export function decodeText(subject: string, bytes: Buffer, { keepsBom = false } = {}): string {
  // UTF-16 with no byte order mark is valid UTF-8, full of NULs.
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw new NacosError(
      'INVALID_ARGUMENT',
      `${subject} is not UTF-8 text. If it is UTF-16, GBK or Latin-1, save it as UTF-8.`,
    );
  }
  return new TextDecoder('utf-8', { ignoreBOM: keepsBom }).decode(bytes);
}
