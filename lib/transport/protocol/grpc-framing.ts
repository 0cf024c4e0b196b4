// How gRPC puts messages on an HTTP/2 stream. The client and the embedded server share it.
import type { Http2Session, SessionOptions } from 'node:http2';
import { countBytes } from './protobuf.js';

export const GRPC_CONTENT_TYPE = 'application/grpc';

/** The values of the `grpc-status` trailer that we send or act on. */
export const GrpcStatus = { ok: 0, resourceExhausted: 8, unimplemented: 12, internal: 13 } as const;

/** One byte that says whether the message is compressed, then four for its length. */
const PREFIX_BYTES = 5;

/** With HTTP/2's default of 64 kB, a large document would take a round trip for each 64 kB. */
const RECEIVE_WINDOW_BYTES = 16 * 1024 * 1024;

export const HTTP2_OPTIONS = {
  settings: { initialWindowSize: RECEIVE_WINDOW_BYTES, enablePush: false },
  // In megabytes. With Node's default of 10, one large message that waits to be sent would fail every new stream.
  maxSessionMemory: 1024,
} satisfies SessionOptions;

/** The settings cover each stream's window. The window of the whole connection is raised separately, once it is open. */
export function raiseConnectionWindow(session: Http2Session): void {
  if (!session.destroyed) session.setLocalWindowSize(RECEIVE_WINDOW_BYTES);
}

export class FramingError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** The parts of the message's frame. */
export function addPrefix(messageParts: readonly Buffer[]): Buffer[] {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(countBytes(messageParts), 1);
  return [prefix, ...messageParts];
}

export function encodeFrame(messageParts: readonly Buffer[]): Buffer {
  return Buffer.concat(addPrefix(messageParts));
}

/** Cuts the bytes of one stream into messages, wherever the chunks begin and end. */
export class FrameReader {
  private chunks: Buffer[] = [];
  private bufferedBytes = 0;
  /** Nothing can be read until this many bytes are here, so a large message is joined once. */
  private neededBytes = PREFIX_BYTES;

  constructor(
    private readonly maxMessageBytes: number,
    private readonly onMessage: (message: Buffer) => void,
  ) {}

  /** Whether a message has begun and is not complete. */
  get isMidMessage(): boolean {
    return this.bufferedBytes > 0;
  }

  /** Throws a `FramingError` as soon as a prefix announces a message that we cannot take. Do not call it again then. */
  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.bufferedBytes += chunk.length;
    if (this.bufferedBytes < this.neededBytes) return;

    let rest = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    while (rest.length >= (this.neededBytes = this.frameLength(rest))) {
      this.onMessage(rest.subarray(PREFIX_BYTES, this.neededBytes));
      rest = rest.subarray(this.neededBytes);
    }
    this.chunks = rest.length > 0 ? [rest] : [];
    this.bufferedBytes = rest.length;
  }

  /** The length of the first frame, or of a prefix if that is not complete yet. */
  private frameLength(bytes: Buffer): number {
    if (bytes.length < PREFIX_BYTES) return PREFIX_BYTES;
    // We offer no compression, so a peer may not use any.
    if (bytes[0] !== 0) throw new FramingError(GrpcStatus.unimplemented, 'the message is compressed, or is not gRPC');
    const length = bytes.readUInt32BE(1);
    if (length <= this.maxMessageBytes) return PREFIX_BYTES + length;
    const message = `gRPC message of ${length} bytes exceeds maximum size ${this.maxMessageBytes}`;
    throw new FramingError(GrpcStatus.resourceExhausted, message);
  }
}
