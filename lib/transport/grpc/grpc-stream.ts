import type { ClientHttp2Session, ClientHttp2Stream, IncomingHttpHeaders } from 'node:http2';
import { unescape } from 'node:querystring';
import { messageOf } from '../../common/nacos.error.js';
import { deferred } from '../../common/waiting.js';
import { FrameReader, FramingError, GRPC_CONTENT_TYPE, GrpcStatus } from '../protocol/grpc-framing.js';
import { decodePayload, MAX_MESSAGE_BYTES, type Payload } from '../protocol/payload.codec.js';
import { countBytes } from '../protocol/protobuf.js';
import { CLIENT_VERSION } from '../connection.settings.js';
import type { DialFailure } from '../transport.error.js';

/** How a stream ended. */
export interface StreamEnd extends DialFailure {
  /** The gRPC status, if the server sent one or our reader refused a message. */
  readonly status?: number;
  /** The message of the server or of a proxy. It may quote the request. */
  readonly details?: string;
}

/** Our own bound on memory. JSON escapes can make a document that was published by HTTP six times longer. */
export const MAX_CLIENT_MESSAGE_BYTES = 6 * MAX_MESSAGE_BYTES;
const UPLOAD_CHUNK_BYTES = 64 * 1024;
/** The HTTP/2 error code that tells the peer to stop working on a stream. */
const CANCEL = 8;

/** One gRPC call on an HTTP/2 stream: its headers, its messages, and the status in its trailers. */
export class GrpcStream {
  /** How many parts of large messages it has sent and received. */
  chunks = 0;
  readonly outcome = deferred<StreamEnd>();
  private readonly stream: ClientHttp2Stream;
  private readonly reader = new FrameReader(MAX_CLIENT_MESSAGE_BYTES, (bytes) =>
    this.onMessage?.(decodePayload(bytes)),
  );
  private status?: StreamEnd;

  constructor(
    session: ClientHttp2Session,
    path: string,
    /** Dropped when the call is over. Only a full collection frees Node's stream, which would keep the messages too. */
    private onMessage: ((message: Payload) => void) | undefined,
    /** Counts the parts of large messages on the whole connection. */
    private readonly shared: { chunks: number },
  ) {
    // No `grpc-timeout`: the server would cut off a large reply that is still on its way to us.
    this.stream = session.request({
      ':method': 'POST',
      ':path': path,
      'content-type': GRPC_CONTENT_TYPE,
      'user-agent': CLIENT_VERSION,
      te: 'trailers',
    });
    this.stream
      .on('response', (headers) => this.onHeaders(headers))
      .on('trailers', (trailers: IncomingHttpHeaders) => (this.status = parseStatus(trailers)))
      .on('data', (chunk: Buffer) => this.onData(chunk))
      .on('end', () => this.onClosed())
      .on('close', () => this.onClosed())
      // 'close' follows every error.
      .on('error', () => undefined);
  }

  write(frame: Buffer): void {
    if (this.onMessage) this.stream.write(frame);
  }

  /** Sends the last frame, and uses up its parts. A large one goes in chunks, so that a slow upload shows progress. */
  end(parts: Buffer[]): void {
    if (!this.onMessage) return;
    if (countBytes(parts) <= UPLOAD_CHUNK_BYTES) return void this.stream.end(Buffer.concat(parts));
    this.stream.cork();
    let room = UPLOAD_CHUNK_BYTES;
    for (; parts[0]!.length < room; room -= parts.shift()!.length) this.stream.write(parts[0]);
    this.stream.write(parts[0]!.subarray(0, room), (error) => {
      if (error) return;
      this.countChunk();
      this.end(parts);
    });
    parts[0] = parts[0]!.subarray(room);
    this.stream.uncork();
  }

  /** Ends the call, unless it is over. */
  finish(end: StreamEnd): void {
    if (!this.onMessage) return;
    this.onMessage = undefined;
    this.outcome.resolve(end);
    // After a status and a complete request, both directions have ended and the stream closes by itself.
    if (this.status && this.stream.writableEnded) return;
    if (!this.stream.closed) this.stream.close(CANCEL);
    // A stream with unread data is never released.
    this.stream.resume();
  }

  private onHeaders(headers: IncomingHttpHeaders): void {
    // A call that fails at once has its status in the headers.
    this.status = parseStatus(headers);
    const httpStatus = Number(headers[':status']);
    if (this.status || (httpStatus === 200 && headers['content-type']?.startsWith(GRPC_CONTENT_TYPE))) return;
    this.finish({ why: `it answered HTTP ${httpStatus}, and not as a gRPC server does` });
  }

  private onData(chunk: Buffer): void {
    if (!this.onMessage) return;
    try {
      this.reader.push(chunk);
    } catch (error) {
      return this.finish({ why: messageOf(error), status: error instanceof FramingError ? error.status : undefined });
    }
    if (this.reader.isMidMessage) this.countChunk();
  }

  private countChunk(): void {
    this.chunks++;
    this.shared.chunks++;
  }

  private onClosed(): void {
    if (this.status && this.status.status !== GrpcStatus.ok) this.finish(this.status);
    else if (this.reader.isMidMessage) this.finish({ why: 'the stream ended in the middle of a message' });
    else this.finish(this.status ?? { why: 'the stream ended with no status' });
  }
}

function parseStatus(headers: IncomingHttpHeaders): StreamEnd | undefined {
  if (headers['grpc-status'] === undefined) return undefined;
  const status = Number(headers['grpc-status']);
  if (status === GrpcStatus.ok) return { status, why: 'the server ended the stream' };
  return { status, why: `it answered gRPC status ${status}`, details: unescape(String(headers['grpc-message'] ?? '')) };
}
