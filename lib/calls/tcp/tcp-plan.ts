import { ClientTCP, type ReadPacket, type TcpClientOptions, type WritePacket } from '@nestjs/microservices';
import { CapturedContext } from '../../common/detached.js';
import { withTimeout } from '../../common/waiting.js';
import type { CallPlan, RunningCall } from '../../discovery/balancer/call-plan.js';
import type { CallSettings } from '../../discovery/balancer/call.options.js';
import type { Failure, Outcome } from '../../discovery/balancer/failure.js';
import type { Instance } from '../../transport/protocol/instance.js';

export interface TcpMessage {
  readonly service: string;
  readonly options: CallPlan<unknown>['options'];
  readonly pattern: string;
  readonly packet: ReadPacket;
  readonly isIdempotent: boolean;
  /** Gets each reply. An event has none. */
  readonly onReply?: (reply: WritePacket) => void;
}

export type TcpOptions = Partial<NonNullable<TcpClientOptions['options']>>;

/** Makes the tries of one message. The call ends with the first reply; a handler's further replies follow it. */
export class TcpPlan implements CallPlan<Outcome> {
  readonly service: string;
  readonly operation: string;
  readonly route: string;
  readonly options: TcpMessage['options'];
  readonly isIdempotent: boolean;
  readonly isOneWay: boolean;
  /** What a failure would mean at this point of the try. */
  private risk: Failure = 'unsent';

  hasReplied = false;
  /** Stops listening for replies. */
  stop = (): void => undefined;

  constructor(
    private readonly message: TcpMessage,
    private readonly connectionTo: (instance: Instance) => TcpConnection,
  ) {
    this.service = message.service;
    this.operation = message.onReply ? 'send' : 'emit';
    this.route = message.pattern;
    this.options = message.options;
    this.isIdempotent = message.isIdempotent;
    this.isOneWay = !message.onReply;
  }

  async attempt(instance: Instance, call: RunningCall): Promise<Outcome> {
    const connection = this.connectionTo(instance);
    const release = connection.use();
    this.stop = release;
    call.onAbort = this.discard.bind(this);
    try {
      this.risk = 'unsent';
      await connection.open();
      this.risk = 'local';
      if (call.isOver) return 'local';
      const { packet } = this.message;
      // Nest 12 carries a packet's metadata to the handler's context.
      const hasHeaders = Object.keys(call.headers).length > 0;
      const sent = hasHeaders ? { ...packet, metadata: { ...call.headers, ...packet.metadata } } : packet;
      if (this.message.onReply) return await this.request(connection, sent, release);
      await connection.notify(sent);
      release();
      return 'ok';
    } catch (error) {
      this.stop();
      throw error;
    }
  }

  outcomeOf(outcome: Outcome): Outcome {
    return outcome;
  }

  failureOf(): Failure {
    return this.risk;
  }

  discard(): void {
    this.stop();
  }

  private request(connection: TcpConnection, packet: ReadPacket, release: () => void): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      const caller = new CapturedContext();
      let isSent = false;
      const forget = connection.request(packet, (reply) => {
        // Nest marks a handler's error as the last reply. Any other is from this side: a lost connection, or unsendable data.
        if (!this.hasReplied && reply.err && !reply.isDisposed) {
          if (isSent) this.risk = 'broken';
          return reject(reply.err);
        }
        this.hasReplied = true;
        resolve(reply.err ? 'rejected' : 'ok');
        // In the caller's context. The connection is shared, so its own context is that of some earlier request.
        caller.run(() => this.message.onReply!(reply));
      });
      isSent = true;
      // Named first, for the reason given at `onAbort`.
      const stop = (): void => (forget(), release());
      this.stop = stop;
    });
  }
}

/** Nest's own client, for one instance. It closes when it has been unused for a while, so an instance that left costs nothing. */
export class TcpConnection extends ClientTCP {
  private users = 0;
  private idleTimer?: NodeJS.Timeout;
  private opening?: Promise<unknown>;

  constructor(
    options: TcpOptions,
    private readonly limits: CallSettings,
    private readonly onClosed: () => void,
  ) {
    super(options as Required<TcpClientOptions>['options']);
  }

  /** Keeps the connection until the returned function is called. */
  use(): () => void {
    let isUsed = true;
    this.users++;
    clearTimeout(this.idleTimer);
    return () => {
      if (isUsed && --this.users === 0)
        this.idleTimer = setTimeout(() => this.close(), this.limits.idleSocketMs).unref();
      isUsed = false;
    };
  }

  /** Whatever it fails with, nothing has been sent. */
  open(): Promise<unknown> {
    const { connectTimeoutMs } = this.limits;
    return (this.opening ??= withTimeout(this.connect(), connectTimeoutMs, () => {
      this.socket?.netSocket.destroy();
      throw new Error(`No connection within ${connectTimeoutMs} ms`);
    }));
  }

  request(packet: ReadPacket, callback: (reply: WritePacket) => void): () => void {
    return this.publish(packet, callback);
  }

  notify(packet: ReadPacket): Promise<unknown> {
    return this.dispatchEvent(packet);
  }

  /** The call that meets the failure reports it. */
  override handleError(): void {}

  override handleClose(): void {
    clearTimeout(this.idleTimer);
    this.onClosed();
    super.handleClose();
  }
}
