import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable, Transform } from 'node:stream';
import zlib from 'node:zlib';

export const ACCEPTED_ENCODINGS = 'gzip, deflate, br';

// These accept an empty body, which some servers send with a Content-Encoding.
const unzip = (): Transform => zlib.createUnzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH });
const unbrotli = (): Transform => zlib.createBrotliDecompress({ finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH });

const DECODERS = new Map<string, () => Transform[]>([
  ['gzip', () => [unzip()]],
  ['x-gzip', () => [unzip()]],
  ['deflate', () => [withZlibHeader(), unzip()]],
  ['br', () => [unbrotli()]],
]);

/** The plain content of a reply. The headers that describe the compressed form are removed. */
export function decompressed(response: IncomingMessage, method: string): Readable {
  const { headers, statusCode } = response;
  const encoding = headers['content-encoding'];
  if (!encoding || method === 'HEAD' || statusCode === 204 || statusCode === 304) return response;
  const decoders = DECODERS.get(encoding.toLowerCase())?.();
  if (!decoders) return response;
  delete headers['content-encoding'];
  delete headers['content-length'];
  // A failure reaches the reader through the last stream.
  pipeline([response, ...decoders], () => undefined);
  return decoders.at(-1)!;
}

const ZLIB_HEADER = Buffer.from([0x78, 0x9c]);

/** Some servers send `deflate` without the zlib header. */
function withZlibHeader(): Transform {
  let isFirst = true;
  return new Transform({
    transform(chunk: Buffer, _encoding, done): void {
      if (isFirst && chunk[0] !== ZLIB_HEADER[0]) this.push(ZLIB_HEADER);
      isFirst = false;
      done(null, chunk);
    },
  });
}
