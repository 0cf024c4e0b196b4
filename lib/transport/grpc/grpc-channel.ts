import { type ClientHttp2Session, connect as connectHttp2 } from 'node:http2';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import { deferred } from '../../common/waiting.js';
import { addPrefix, encodeFrame, GrpcStatus, HTTP2_OPTIONS, raiseConnectionWindow } from '../protocol/grpc-framing.js';
import { encodePayload, MAX_MESSAGE_BYTES, type Payload, STREAM_PATH, UNARY_PATH } from '../protocol/payload.codec.js';
import { countBytes } from '../protocol/protobuf.js';
import { addressOf } from '../server-list/server.js';
import { buildGrpcTarget, type ConnectionSettings, nodeTlsOptions, type ServerNode } from '../connection.settings.js';
import { IdleTimeout } from '../idle-timeout.js';
import {
  type DialFailure,
  noAnswerWithin,
  secretsIn,
  socketFailure,
  unreachable,
  withoutSecrets,
} from '../transport.error.js';
import { GrpcStream, MAX_CLIENT_MESSAGE_BYTES, type StreamEnd } from './grpc-stream.js';

/** The longest that a request waits behind other messages, as a number of request timeouts. */
const MAX_SHARED_TIMEOUTS = 20;

/** A request or a PING. */
type Call = Pick<GrpcStream, 'outcome' | 'finish' | 'chunks'>;

/** One socket to the gRPC port of one node. Nacos knows a client by its socket, so a channel never reconnects. */
export class GrpcChannel {
  readonly address: string;
  private readonly socket: Socket;
  private readonly session: ClientHttp2Session;
  /** Counts the parts of large messages, in both directions, and the replies. */
  private readonly traffic = { chunks: 0, replies: 0 };
  /** How many requests and PINGs wait for their answers. */
  private waiting = 0;
  /** Set by a GOAWAY: the requests in flight may finish, and then the channel closes. */
  private draining?: DialFailure;
  private closed?: DialFailure;

  constructor(
    node: ServerNode,
    private readonly settings: ConnectionSettings,
    /** Called once, when the channel can carry no more requests. */
    private readonly onClosed: (why: string) => void,
  ) {
    const { host, port, secure } = buildGrpcTarget(node, settings);
    this.address = addressOf({ host, port });
    const target = { host: node.ip ?? host, port };
    const tls = { servername: isIP(host) ? '' : host, ALPNProtocols: ['h2'], ...nodeTlsOptions(settings.tls) };
    this.socket = secure ? connectTls({ ...target, ...tls }) : connectTcp(target);
    // These come before the session's own listeners, so that each request fails with the socket's reason.
    this.socket
      .on('error', (error) => this.close(socketFailure(error)))
      .on('close', () => this.close({ why: 'the connection closed', kind: 'connection-reset' }));
    this.session = connectHttp2(`${secure ? 'https' : 'http'}://${this.address}`, {
      ...HTTP2_OPTIONS,
      createConnection: () => this.socket,
    });
    this.session
      .on('connect', () => raiseConnectionWindow(this.session))
      .on('goaway', (code: number, _lastStreamId: number, data?: Buffer) => this.onGoaway(code, data))
      .on('error', (error) => this.close(socketFailure(error)));
  }

  get isBusy(): boolean {
    return this.waiting > 0;
  }

  async call(request: Payload): Promise<Payload> {
    const frame = addPrefix(this.encode(request));
    const bytes = countBytes(frame);
    if (bytes > MAX_CLIENT_MESSAGE_BYTES) throw tooLarge(`The request of ${bytes} bytes is too large.`);
    this.throwIfClosed();
    let reply: Payload | undefined;
    const stream = new GrpcStream(this.session, UNARY_PATH, (message) => (reply ??= message), this.traffic);
    stream.end(frame);
    const end = await this.waitFor(stream);
    if (end.status === GrpcStatus.ok && reply) return reply;
    throw this.explainEnd(end, request, bytes);
  }

  /** An HTTP/2 PING. It costs much less than a request, and shows only that the socket works. */
  async ping(): Promise<void> {
    this.throwIfClosed();
    const outcome = deferred<StreamEnd>();
    this.session.ping((error) => outcome.resolve(error ? socketFailure(error) : { why: '', status: GrpcStatus.ok }));
    const end = await this.waitFor({ outcome, finish: outcome.resolve, chunks: 0 });
    if (end.status !== GrpcStatus.ok) throw this.failure(end);
  }

  /** Opens the two-way stream, and gives a function that writes to it. The channel closes when the stream ends. */
  openStream(onMessage: (message: Payload) => void): (message: Payload) => void {
    this.throwIfClosed();
    const stream = new GrpcStream(this.session, STREAM_PATH, onMessage, this.traffic);
    void stream.outcome.promise.then((end) => this.findCause(end)).then(({ why }) => this.close({ why }));
    return (message) => stream.write(encodeFrame(this.encode(message)));
  }

  failure(failure: DialFailure): NacosError {
    return unreachable(`${this.address} over gRPC`, failure);
  }

  /** Ends each call and PING. A graceful close would never end if the server is silent. */
  close(failure: DialFailure): void {
    if (this.closed) return;
    this.closed = failure;
    // This may run inside one of nghttp2's callbacks, where destroying a session with open streams corrupts Node's memory.
    void setImmediate().then(() => {
      this.session.destroy();
      this.socket.destroy();
    });
    this.onClosed(failure.why);
  }

  private throwIfClosed(): void {
    if (this.session.destroyed) this.close({ why: 'the connection closed' });
    const failure = this.closed ?? this.draining;
    if (failure) throw this.failure(failure);
  }

  private encode(message: Payload): Buffer[] {
    return encodePayload({ ...message, clientIp: message.clientIp ?? this.socket.localAddress });
  }

  /** When a session fails, Node ends its streams before it reports the cause. The cause is the better error. */
  private async findCause(end: StreamEnd): Promise<StreamEnd> {
    if (this.session.destroyed && !this.closed) await setImmediate();
    return this.closed ?? end;
  }

  private async waitFor(call: Call): Promise<StreamEnd> {
    const timeoutMs = this.settings.requestTimeoutMs;
    const timeout = new IdleTimeout(timeoutMs, () => call.finish(noAnswerWithin(timeoutMs)), this.progressMeter(call));
    this.waiting++;
    let end = await call.outcome.promise;
    timeout.stop();
    if (end.status === GrpcStatus.ok) this.traffic.replies++;
    else end = await this.findCause(end);
    if (--this.waiting === 0 && this.draining) this.close(this.draining);
    return end;
  }

  /**
   * All replies share one socket, so on a slow link a reply waits behind others. Large messages count as progress for
   * every request, and so do as many replies as there are requests waiting beside it. Both are bounded, or a request
   * that the server has lost would wait for ever on a busy connection.
   */
  private progressMeter(call: Call): () => number {
    const chunksAtStart = this.traffic.chunks;
    const sharedUntil = performance.now() + MAX_SHARED_TIMEOUTS * this.settings.requestTimeoutMs;
    let queue: { repliesAtStart: number; length: number } | undefined;
    let shared = 0;
    return () => {
      // Measured at the first check, to include the requests that started together with this one.
      queue ??= { repliesAtStart: this.traffic.replies, length: this.waiting - 1 };
      const replies = Math.min(this.traffic.replies - queue.repliesAtStart, queue.length);
      if (performance.now() < sharedUntil) shared = this.traffic.chunks - chunksAtStart + replies;
      return shared + call.chunks;
    };
  }

  private onGoaway(code: number, data?: Buffer): void {
    const detail = data?.length ? ` ${quote(data.toString())}` : '';
    this.draining = { why: `the server ended the connection (GOAWAY ${code}${detail})` };
    if (code !== 0 || this.waiting === 0) this.close(this.draining);
  }

  private explainEnd({ why, kind, status, details }: StreamEnd, request: Payload, sentBytes: number): NacosError {
    const isOurLimit = status === GrpcStatus.resourceExhausted && details === undefined;
    if (isOurLimit) return tooLarge(`The reply from ${this.address} is too large: ${why}.`);
    // Older servers refuse a large message by resetting the stream, with no status.
    const isServerLimit =
      status === undefined
        ? !kind && !this.closed && sentBytes > MAX_MESSAGE_BYTES
        : status === GrpcStatus.resourceExhausted && /larger than|exceeds maximum/.test(details ?? '');
    if (isServerLimit) {
      return tooLarge(`Nacos refused a gRPC message of ${sentBytes} bytes. Its limit is 10 MiB by default.`);
    }
    // The details may quote any part of a document that we sent.
    const detail = details && !('content' in request.body) && quote(withoutSecrets(details, secretsIn(request)));
    return this.failure({ why: detail ? `${why}, ${detail}` : why, kind });
  }
}

function tooLarge(message: string): NacosError {
  return new NacosError('LIMIT_EXCEEDED', message);
}
