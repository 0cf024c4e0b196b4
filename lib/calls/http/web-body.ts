import { Readable } from 'node:stream';
import { afterSocketPoll } from '../../common/waiting.js';

const MAX_GATHERED_BYTES = 4 * 1024 * 1024;

/**
 * A web `Request` shows every body as a stream, even one that was given as text. What is there at once becomes a buffer,
 * which can be sent again. A body that is long, or still on its way, stays a stream.
 */
export async function readWebBody(body: ReadableStream<Uint8Array> | null): Promise<Buffer | Readable | undefined> {
  if (!body) return undefined;
  const reader = body.getReader();
  const chunks: Uint8Array[] = [];
  const patience = afterSocketPoll();
  let next = reader.read();
  for (let size = 0; ; next = reader.read()) {
    const ready = await Promise.race([next, patience]);
    if (ready?.done) return Buffer.concat(chunks);
    if (!ready || size > MAX_GATHERED_BYTES) break;
    chunks.push(ready.value);
    size += ready.value.length;
  }
  async function* rest(): AsyncGenerator<Uint8Array> {
    yield* chunks.splice(0);
    for (let read = await next; !read.done; read = await reader.read()) yield read.value;
  }
  // A failure of the source reaches the reader of the stream, if there is one by then.
  next.catch(() => undefined);
  return Readable.from(rest(), { objectMode: false }).on('close', () => void reader.cancel().catch(() => undefined));
}
