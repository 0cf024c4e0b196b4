import { constants, type ServerHttp2Stream } from 'node:http2';
import {
  encodeFrame,
  FrameReader,
  FramingError,
  GRPC_CONTENT_TYPE,
  GrpcStatus,
} from '../../../lib/transport/protocol/grpc-framing.js';
import { encodePayload, MAX_MESSAGE_BYTES, type Payload } from '../../../lib/transport/protocol/payload.codec.js';
import { decodeRequest } from './request.codec.js';

const RESPONSE_HEADERS = { ':status': 200, 'content-type': GRPC_CONTENT_TYPE };

/** The server's side of one gRPC call. */
export class ServerCall {
  private hasEnded = false;

  constructor(private readonly stream: ServerHttp2Stream) {
    // A client may reset its call at any time. That only makes the call unwritable.
    stream.on('error', () => {});
  }

  get isWritable(): boolean {
    return !this.hasEnded && !this.stream.closed && !this.stream.destroyed;
  }

  /** `onMessage` gets `undefined` for a message that is no Nacos payload. `onEnd` runs after the client's last one. */
  read(onMessage: (message: Payload | undefined) => void, onEnd: () => void): void {
    const reader = new FrameReader(MAX_MESSAGE_BYTES, (message) => onMessage(tryDecode(message)));
    this.stream.on('data', (chunk: Buffer) => {
      try {
        if (!this.hasEnded) reader.push(chunk);
      } catch (error) {
        if (error instanceof FramingError) this.end(error.status, error.message);
        else this.end(GrpcStatus.internal, 'the message cannot be handled');
      }
    });
    this.stream.on('end', () => {
      if (reader.isMidMessage) this.end(GrpcStatus.internal, 'the stream ended in the middle of a message');
      else if (this.isWritable) onEnd();
    });
  }

  write(message: Payload): void {
    if (!this.isWritable) return;
    if (!this.stream.headersSent) this.stream.respond(RESPONSE_HEADERS, { waitForTrailers: true });
    this.stream.write(encodeFrame(encodePayload(message)));
  }

  end(status: number = GrpcStatus.ok, message?: string): void {
    if (!this.isWritable) return;
    this.hasEnded = true;
    const { stream } = this;
    const trailers = { 'grpc-status': status, ...(message && { 'grpc-message': encodeURIComponent(message) }) };
    if (stream.headersSent) {
      stream.once('wantTrailers', () => stream.sendTrailers(trailers)).end();
    } else {
      stream.respond({ ...RESPONSE_HEADERS, ...trailers }, { endStream: true });
      // Tells a client that is still sending a large message to stop.
      stream.close(constants.NGHTTP2_NO_ERROR);
    }
    // A stream with unread data is never released.
    stream.resume();
  }
}

function tryDecode(message: Buffer): Payload | undefined {
  try {
    return decodeRequest(message);
  } catch {
    return undefined;
  }
}
