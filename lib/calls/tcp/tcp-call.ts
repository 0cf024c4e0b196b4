import { ClientTCP, type ReadPacket, type TcpClientOptions, type WritePacket } from '@nestjs/microservices';
import { CapturedContext } from '../../common/detached.js';
import { withTimeout } from '../../common/waiting.js';
import { Call, type CallPlan } from '../../discovery/balancer/call.js';
import type { CallSettings } from '../../discovery/balancer/call.options.js';
import type { Failure, Outcome } from '../../discovery/balancer/failure.js';
import type { Selection } from '../../discovery/balancer/selection.js';
import type { Instance } from '../../transport/protocol/instance.js';

export type TcpOptions = Partial<NonNullable<TcpClientOptions['options']>>;

/** Gets each reply. An event has none. */
export type OnReply = (reply: WritePacket) => void;

/** The call of one message. It ends with the first reply; a handler's further replies follow it. */
export class TcpCall extends Call<Outcome> {
  /** What a failure would mean at this point of the try. */
  private risk: Failure = 'unsent';
  private hasReplied = false;
  private connection?: TcpConnection = undefined;
  private stopListening?: () => void = undefined;

  constructor(
    selection: Selection,
    plan: CallPlan,
    readonly route: string,
    private readonly packet: ReadPacket,
    private readonly connectionTo: (instance: Instance) => TcpConnection,
    private readonly onReply?: OnReply,
  ) {
    super([selection], plan);
    this.onAbort = this.discard.bind(this);
  }

  unsubscribe(): void {
    this.discard();
    // A first reply ends the subscription before the try has returned, and is no cancellation.
    if (!this.hasReplied) this.cancel(new Error('The call was cancelled.'));
  }

  protected async attempt(instance: Instance): Promise<Outcome> {
    const { packet, headers } = this;
    const connection = (this.connection = this.connectionTo(instance));
    try {
      this.risk = 'unsent';
      await connection.use();
      this.risk = 'local';
      if (this.isOver) return 'local';
      // Nest 12 carries a packet's metadata to the handler's context.
      const sent =
        Object.keys(headers).length > 0 ? { ...packet, metadata: { ...headers, ...packet.metadata } } : packet;
      if (this.onReply) return await this.awaitReply(connection, sent, this.onReply);
      await connection.notify(sent);
      this.discard();
      return 'ok';
    } catch (error) {
      this.discard();
      throw error;
    }
  }

  protected outcomeOf(outcome: Outcome): Outcome {
    return outcome;
  }

  protected failureOf(): Failure {
    return this.risk;
  }

  protected discard(): void {
    this.stopListening?.();
    this.connection?.release();
    this.connection = this.stopListening = undefined;
  }

  private awaitReply(connection: TcpConnection, packet: ReadPacket, onReply: OnReply): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      const caller = new CapturedContext();
      this.stopListening = connection.request(packet, (reply) => {
        // Nest marks a handler's error as the last reply. Any other is from this side: a lost connection, or unsendable data.
        if (!this.hasReplied && reply.err && !reply.isDisposed) {
          if (this.stopListening) this.risk = 'broken';
          return reject(reply.err);
        }
        this.hasReplied = true;
        resolve(reply.err ? 'rejected' : 'ok');
        // In the caller's context. The connection is shared, so its own context is that of some earlier request.
        caller.run(() => onReply(reply));
      });
    });
  }
}

/** Nest's own client, for one instance. It closes when it has been unused for a while, so an instance that left costs nothing. */
export class TcpConnection extends ClientTCP {
  private users = 0;
  private readonly idleTimer: NodeJS.Timeout;
  private opening?: Promise<unknown>;

  constructor(
    options: TcpOptions,
    private readonly limits: CallSettings,
    private readonly onClosed: () => void,
  ) {
    super(options as Required<TcpClientOptions>['options']);
    this.idleTimer = setTimeout(() => this.users === 0 && this.close(), limits.idleSocketMs).unref();
  }

  /** Opens the connection, and keeps it until `release`. Whatever it fails with, nothing has been sent. */
  use(): Promise<unknown> {
    this.users++;
    const { connectTimeoutMs } = this.limits;
    return (this.opening ??= withTimeout(this.connect(), connectTimeoutMs, () => {
      this.socket?.netSocket.destroy();
      throw new Error(`No connection within ${connectTimeoutMs} ms`);
    }));
  }

  release(): void {
    if (--this.users === 0) this.idleTimer.refresh();
  }

  request(packet: ReadPacket, callback: OnReply): () => void {
    let listener: OnReply | undefined = callback;
    const stop = this.publish(packet, (reply) => listener?.(reply));
    return () => {
      // V8 keeps the deleted entries of Nest's long-lived map until a full collection. They must not hold the whole call.
      listener = undefined;
      stop();
    };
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
