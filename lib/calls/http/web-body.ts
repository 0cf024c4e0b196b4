import { Readable } from 'node:stream';
import type { UnderlyingSource } from 'node:stream/web';
import { afterSocketPoll } from '../../common/waiting.js';

const MAX_GATHERED_BYTES = 4 * 1024 * 1024;
/** A reply of this size frees its connection even if nobody reads it. */
const READ_AHEAD_BYTES = 64 * 1024;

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

/** Not `Readable.toWeb`, which on Node 20 reads 16,384 chunks ahead, and can throw after a cancellation. */
export function toWebBody(content: Readable): ReadableStream<Uint8Array> {
  const chunks = content[Symbol.asyncIterator]() as AsyncIterator<Uint8Array, undefined>;
  const source: UnderlyingSource<Uint8Array> = {
    start: (controller) => void content.on('error', (error) => controller.error(error)),
    async pull(controller) {
      const { value } = await chunks.next();
      if (value) controller.enqueue(value);
      else controller.close();
    },
    cancel: () => void content.destroy(),
  };
  return new ReadableStream(source, new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD_BYTES }));
}
