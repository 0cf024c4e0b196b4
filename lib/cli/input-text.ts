import { createReadStream } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { quote } from '../common/log.js';
import { messageOf, NacosError } from '../common/nacos.error.js';
import { limitError, MAX_DOCUMENT_BYTES } from '../config/limits.js';
import type { Io } from './terminal.js';

/**
 * The text of a file, or of stdin for `-` or no path. Unless `exact`, it loses what an editor or Git adds on Windows,
 * so that one text has one MD5 from every machine.
 */
export async function readInput(path: string | undefined, { stdin, signal }: Io, exact: boolean): Promise<string> {
  if (path === undefined && stdin.isTTY) throw invalid('Give a file, or pipe the content in, or give - to type it.');
  const isFile = path !== undefined && path !== '-';
  const subject = isFile ? `The file ${quote(path)}` : 'The input';
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of addAbortSignal(
      signal,
      isFile ? createReadStream(path) : stdin,
    ) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      if ((size += chunk.length) > MAX_DOCUMENT_BYTES) break;
    }
  } catch (error) {
    // The path is left out: people pass the content itself in its place.
    const { code } = error as NodeJS.ErrnoException;
    throw invalid(
      `Cannot read ${isFile ? 'the file' : 'the input'}: ${code ?? messageOf(error)}. Give a path, or - for stdin.`,
    );
  }
  if (size > MAX_DOCUMENT_BYTES) throw limitError(subject, 'size');

  const text = decode(Buffer.concat(chunks), exact);
  // UTF-16 with no byte order mark is valid UTF-8, full of NULs.
  if (text === undefined || text.includes('\0')) {
    throw invalid(`${subject} is not UTF-8 text. If it is UTF-16, GBK or Latin-1, save it as UTF-8.`);
  }
  if (text.trim() === '') throw invalid(`${subject} is blank, and Nacos takes no blank document.`);
  return exact ? text : text.replace(/\r\n?/g, '\n');
}

function decode(bytes: Buffer, keepsBom: boolean): string | undefined {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: keepsBom }).decode(bytes);
  } catch {
    return undefined;
  }
}

function invalid(message: string): NacosError {
  return new NacosError('INVALID_ARGUMENT', message);
}
