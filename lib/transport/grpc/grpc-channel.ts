import { type ClientHttp2Session, connect as connectHttp2 } from 'node:http2';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import { encodeFrame, GrpcStatus, HTTP2_OPTIONS, raiseConnectionWindow } from '../protocol/grpc-framing.js';
import { encodePayload, MAX_MESSAGE_BYTES, type Payload, STREAM_PATH, UNARY_PATH } from '../protocol/payload.codec.js';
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

/** A request or a PING that waits for its answer. */
interface Pending {
  fail(error: NacosError): void;
}

/** One socket to the gRPC port of one node. Nacos knows a client by its socket, so a channel never reconnects. */
export class GrpcChannel {
  readonly address: string;
  /** Called once, when the channel can carry no more requests. */
  onClosed?: (why: string) => void;
  private readonly socket: Socket;
  private readonly session: ClientHttp2Session;
  private readonly pending = new Set<Pending>();
  /** Counts the parts of large messages, in both directions. */
  private chunks = 0;
  private replies = 0;
  /** Set by a GOAWAY: the requests in flight may finish, and then the channel closes. */
  private draining?: DialFailure;
  private closed?: DialFailure;

  constructor(
    node: ServerNode,
    private readonly settings: ConnectionSettings,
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

  /** Our own address on this connection, once it is open. */
  get localAddress(): string | undefined {
    return this.socket.localAddress;
  }

  get isBusy(): boolean {
    return this.pending.size > 0;
  }

  async call(request: Payload): Promise<Payload> {
    const frame = encodeFrame(encodePayload({ ...request, clientIp: request.clientIp ?? this.localAddress }));
    if (frame.length > MAX_CLIENT_MESSAGE_BYTES) throw tooLarge(`The request of ${frame.length} bytes is too large.`);
    return this.waitFor((resolve, reject) => {
      let reply: Payload | undefined;
      const stream = new GrpcStream(this.session, UNARY_PATH, {
        onMessage: (message) => (reply ??= message),
        onProgress: () => this.chunks++,
        onEnd: (end) => {
          if (end.status === GrpcStatus.ok && reply) resolve(reply);
          else this.unlessClosed(() => reject(this.explainEnd(end, request, frame.length)));
        },
      });
      stream.end(frame);
      return stream;
    });
  }

  /** An HTTP/2 PING. It costs much less than a request, and shows only that the socket works. */
  ping(): Promise<void> {
    return this.waitFor<void>((resolve, reject) => {
      // Node calls back at once when too many PINGs are unanswered, and `waitFor` is not ready for that yet.
      this.session.ping((error) =>
        queueMicrotask(() => (error ? reject(this.failure(socketFailure(error))) : resolve())),
      );
    });
  }

  /** Opens the two-way stream, and gives a function that writes to it. The channel closes when the stream ends. */
  openStream(onMessage: (message: Payload) => void): (message: Payload) => void {
    this.throwIfClosed();
    const stream = new GrpcStream(this.session, STREAM_PATH, {
      onMessage,
      onProgress: () => this.chunks++,
      onEnd: ({ why }) => this.unlessClosed(() => this.close({ why })),
    });
    return (message) => stream.write(encodeFrame(encodePayload(message)));
  }

  failure(failure: DialFailure): NacosError {
    return unreachable(`${this.address} over gRPC`, failure);
  }

  /** Closes at once. A graceful close would never end if the server is silent. */
  close(failure: DialFailure): void {
    if (this.closed) return;
    this.closed = failure;
    for (const pending of this.pending) pending.fail(this.failure(failure));
    this.session.destroy();
    this.socket.destroy();
    this.onClosed?.(failure.why);
  }

  private throwIfClosed(): void {
    if (this.session.destroyed) this.close({ why: 'the connection closed' });
    const failure = this.closed ?? this.draining;
    if (failure) throw this.failure(failure);
  }

  /** When a session fails, Node ends its streams before it reports the cause. The cause is the better error. */
  private unlessClosed(report: () => void): void {
    if (this.session.destroyed) setImmediate(report);
    else report();
  }

  private waitFor<T>(
    start: (resolve: (value: T) => void, reject: (error: NacosError) => void) => GrpcStream | void,
  ): Promise<T> {
    return new Promise((resolve, reject) => {
      this.throwIfClosed();
      const release = (): void => {
        timeout.stop();
        this.pending.delete(pending);
        if (this.draining && this.pending.size === 0) this.close(this.draining);
      };
      const succeed = (value: T): void => {
        this.replies++;
        resolve(value);
        release();
      };
      const fail = (error: NacosError): void => {
        stream?.cancel();
        reject(error);
        release();
      };
      const stream = start(succeed, fail);
      const pending = { fail };
      const { requestTimeoutMs } = this.settings;
      const onTimeout = (): void => fail(this.failure(noAnswerWithin(requestTimeoutMs)));
      const timeout = new IdleTimeout(requestTimeoutMs, onTimeout, this.progressMeter(stream));
      this.pending.add(pending);
    });
  }

  /**
   * All replies share one socket, so on a slow link a reply waits behind others. Large messages count as progress for
   * every request, and so do as many replies as there are requests waiting beside it. Both are bounded, or a request
   * that the server has lost would wait for ever on a busy connection.
   */
  private progressMeter(stream: GrpcStream | void): () => number {
    const chunksAtStart = this.chunks;
    const sharedUntil = performance.now() + MAX_SHARED_TIMEOUTS * this.settings.requestTimeoutMs;
    let queue: { repliesAtStart: number; length: number } | undefined;
    let shared = 0;
    return () => {
      // Measured at the first check, to include the requests that started together with this one.
      queue ??= { repliesAtStart: this.replies, length: this.pending.size - 1 };
      const replies = Math.min(this.replies - queue.repliesAtStart, queue.length);
      if (performance.now() < sharedUntil) shared = this.chunks - chunksAtStart + replies;
      return shared + (stream?.chunks ?? 0);
    };
  }

  private onGoaway(code: number, data?: Buffer): void {
    const detail = data?.length ? ` ${quote(data.toString())}` : '';
    this.draining = { why: `the server ended the connection (GOAWAY ${code}${detail})` };
    if (code !== 0 || this.pending.size === 0) this.close(this.draining);
  }

  private explainEnd(
    { why, status, details }: StreamEnd,
    { body, headers = {} }: Payload,
    sentBytes: number,
  ): NacosError {
    const isOurLimit = status === GrpcStatus.resourceExhausted && details === undefined;
    if (isOurLimit) return tooLarge(`The reply from ${this.address} is too large: ${why}.`);
    // Older servers refuse a large message by resetting the stream, with no status.
    const isServerLimit =
      status === undefined
        ? sentBytes > MAX_MESSAGE_BYTES
        : status === GrpcStatus.resourceExhausted && /larger than|exceeds maximum/.test(details ?? '');
    if (isServerLimit) {
      return tooLarge(`Nacos refused a gRPC message of ${sentBytes} bytes. Its limit is 10 MiB by default.`);
    }
    // The details may quote any part of a document that we sent.
    const detail = details && !('content' in body) ? `, ${quote(withoutSecrets(details, secretsIn(headers)))}` : '';
    return this.failure({ why: why + detail });
  }
}

function tooLarge(message: string): NacosError {
  return new NacosError('LIMIT_EXCEEDED', message);
}
