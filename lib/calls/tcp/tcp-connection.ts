import { ClientTCP, type ReadPacket, type TcpClientOptions, type WritePacket } from '@nestjs/microservices';
import type { CallSettings } from '../../discovery/balancer/call.options.js';
import { withTimeout } from '../../common/waiting.js';

export type TcpOptions = Partial<NonNullable<TcpClientOptions['options']>>;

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
