import { PassThrough, Readable, Stream } from 'node:stream';
import type { UnderlyingSource } from 'node:stream/web';
import { afterSocketPoll } from '../../common/waiting.js';
import { readKind } from './exact-json.js';

const MAX_GATHERED_BYTES = 4 * 1024 * 1024;
/** A reply of this size frees its connection even if nobody reads it. */
const READ_AHEAD_BYTES = 64 * 1024;

export interface RawBody {
  readonly content: Buffer | Readable | ReadableStream<Uint8Array>;
  /** The body's own Content-Type. That of a form holds its boundary, so a declared one would be wrong. */
  readonly type?: string;
  readonly isForm?: boolean;
  readonly length?: number;
}

/** A form of the `form-data` package. */
interface StreamedForm extends Readable {
  getHeaders(): Record<string, string>;
  hasKnownLength(): boolean;
  getLengthSync(): number;
}

/** Bytes, a stream, a blob or a form, as a request can carry it. Gives nothing for any other value. */
export function toRawBody(body: unknown): RawBody | undefined {
  if (ArrayBuffer.isView(body)) return { content: Buffer.from(body.buffer, body.byteOffset, body.byteLength) };
  if (body instanceof Stream) {
    const form = body as StreamedForm;
    if (!('getBoundary' in body)) return { content: form };
    // It is a stream of the old kind, which can only be piped.
    const content = new PassThrough();
    const length = form.hasKnownLength() ? form.getLengthSync() : undefined;
    form.on('error', (error) => content.destroy(error)).pipe(content.on('error', () => undefined));
    return { content, type: form.getHeaders()['content-type'], isForm: true, length };
  }
  if (isWebStream(body)) return { content: body };
  const kind = readKind(body);
  if (kind === 'ArrayBuffer') return { content: Buffer.from(body as ArrayBuffer) };
  if (kind !== 'FormData' && kind !== 'Blob' && kind !== 'File') return undefined;
  const encoded = new Response(body as FormData | Blob);
  const type = encoded.headers.get('content-type') ?? 'application/octet-stream';
  return { content: encoded.body!, type, isForm: kind === 'FormData', length: (body as Partial<Blob>).size };
}

export function isWebStream(body: unknown): body is ReadableStream<Uint8Array> {
  return typeof (body as Partial<ReadableStream> | undefined)?.getReader === 'function';
}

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
export function toWebBody(content: Readable, onRead: (bytes: number) => void): ReadableStream<Uint8Array> {
  const chunks = content[Symbol.asyncIterator]() as AsyncIterator<Uint8Array, undefined>;
  const source: UnderlyingSource<Uint8Array> = {
    start: (controller) => void content.on('error', (error) => controller.error(error)),
    async pull(controller) {
      const { value } = await chunks.next();
      if (!value) return controller.close();
      onRead(value.length);
      controller.enqueue(value);
    },
    cancel: () => void content.destroy(),
  };
  return new ReadableStream(source, new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD_BYTES }));
}
