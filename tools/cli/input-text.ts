import { createReadStream } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { quote } from '../../lib/common/log.js';
import { messageOf, NacosError } from '../../lib/common/nacos.error.js';
import { decodeText } from '../../lib/config/documents/text-file.js';
import { limitError, MAX_DOCUMENT_BYTES } from '../../lib/config/limits.js';
import type { Io } from './terminal.js';

/**
 * The text of a file, or of stdin for `-` or no path. Unless `exact` is set, a byte order mark and CRLF line ends are
 * removed, so that one text has one MD5 from every machine.
 */
export async function readInput(path: string | undefined, { stdin, signal }: Io, exact: boolean): Promise<string> {
  if (path === undefined && stdin.isTTY) throw invalid('Give a file, or pipe the content in, or give - to type it.');
  const isFile = path !== undefined && path !== '-';
  const subject = isFile ? `The file ${quote(path)}` : 'The input';
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    const stream: AsyncIterable<Buffer> = addAbortSignal(signal, isFile ? createReadStream(path) : stdin);
    for await (const chunk of stream) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_DOCUMENT_BYTES) break;
    }
  } catch (error) {
    // The path is left out: people pass the content itself in its place.
    const { code } = error as NodeJS.ErrnoException;
    throw invalid(
      `Cannot read ${isFile ? 'the file' : 'the input'}: ${code ?? messageOf(error)}. Give a path, or - for stdin.`,
    );
  }
  if (size > MAX_DOCUMENT_BYTES) throw limitError(subject, 'size');

  const text = decodeText(subject, Buffer.concat(chunks), { keepsBom: exact });
  if (text.trim() === '') throw invalid(`${subject} is blank, and Nacos takes no blank document.`);
  return exact ? text : text.replace(/\r\n?/g, '\n');
}

function invalid(message: string): NacosError {
  return new NacosError('INVALID_ARGUMENT', message);
}
