import type { IncomingMessage } from 'node:http';
import { PassThrough, pipeline, type Readable, type Transform } from 'node:stream';
import zlib from 'node:zlib';
import { NacosError } from '../nacos.error.js';
import { afterSocketPoll } from '../waiting.js';

type CreateDecoder = (firstByte: number) => Transform;

const unzip: CreateDecoder = () => zlib.createUnzip();
/** Missing before Node 22.15. */
const { createZstdDecompress } = zlib as { createZstdDecompress?: () => Transform };
export const ACCEPTED_ENCODINGS = 'gzip, deflate, br';
export const CAN_READ_ZSTD = createZstdDecompress !== undefined;

const DECODERS = new Map<string, CreateDecoder | undefined>([
  ['gzip', unzip],
  ['x-gzip', unzip],
  ['compress', unzip],
  ['x-compress', unzip],
  // Some servers leave out the zlib header, whose low four bits are 8.
  ['deflate', (firstByte) => ((firstByte & 0x0f) === 8 ? zlib.createInflate() : zlib.createInflateRaw())],
  ['br', () => zlib.createBrotliDecompress()],
  ['zstd', createZstdDecompress && (() => createZstdDecompress())],
]);
const MAX_ENCODINGS = 5;

/** The plain content, or `body` itself if an encoding is unknown. Content that is cut short fails the stream. */
export function decompress(body: Readable, contentEncoding: string | undefined): Readable {
  const decoders = contentEncoding?.split(',').map((name) => DECODERS.get(name.trim().toLowerCase()));
  if (!decoders || decoders.length > MAX_ENCODINGS || decoders.includes(undefined)) return body;
  return decoders.reduceRight((source, createDecoder) => decode(source, createDecoder!), body);
}

/** Waits for the first byte, because some servers name an encoding for an empty body. */
function decode(source: Readable, createDecoder: CreateDecoder): Readable {
  const plain = new PassThrough().on('close', () => source.destroy());
  const endEmpty = (): unknown => plain.end();
  source.on('error', (error) => plain.destroy(error)).once('end', endEmpty);
  source.once('data', (first: Buffer) => {
    source.off('end', endEmpty).pause().unshift(first);
    // A failure reaches the reader through the last stream.
    pipeline(source, createDecoder(first[0]!), plain, () => undefined);
  });
  return plain;
}

export function replyTooLargeError(maxBytes: number): NacosError {
  return new NacosError('LIMIT_EXCEEDED', `The reply is over ${maxBytes} bytes. Raise maxReplyBytes, or stream it.`);
}

export function collect(
  content: Readable,
  maxBytes: number,
  give: (body: Buffer) => void,
  fail: (error: Error) => void,
): void {
  const chunks: Buffer[] = [];
  let size = 0;
  content.on('data', (chunk: Buffer) => {
    if ((size += chunk.length) <= maxBytes) return void chunks.push(chunk);
    fail(replyTooLargeError(maxBytes));
    content.destroy();
  });
  content.on('error', fail);
  content.on('end', () => give(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)));
}

/** Only the service's silence counts, and not the time in which the reader holds it back. */
export function failWhenSilent(response: IncomingMessage, content: Readable, idleMs: number): void {
  const check = async (): Promise<void> => {
    const before = response.socket?.bytesRead;
    // The reader may have only just caught up, with more waiting in the socket.
    await afterSocketPoll();
    if (response.complete || content.destroyed) return;
    if (content.readableLength > 0 || response.socket?.bytesRead !== before) response.setTimeout(idleMs);
    else content.destroy(Object.assign(new Error(`timeout of ${idleMs}ms exceeded`), { code: 'ECONNABORTED' }));
  };
  response.on('timeout', () => void check()).setTimeout(idleMs);
}
