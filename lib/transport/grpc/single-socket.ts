import { CallCredentials, ChannelCredentials, type experimental } from '@grpc/grpc-js';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { isIP, type Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connect, type ConnectionOptions } from 'node:tls';

/**
 * Gives us the socket of a channel. Nacos knows a client by its TCP connection, while grpc-js would quietly open another
 * after a loss, and can only close one politely, which never ends when the peer is silent.
 */
export class SingleSocket extends ChannelCredentials {
  private readonly dialled: Socket[] = [];
  private socket?: Socket;
  private destroyed = false;

  constructor(
    private readonly host: string,
    private readonly tls: ConnectionOptions | undefined,
  ) {
    super();
  }

  get localAddress(): string | undefined {
    return this.socket?.localAddress;
  }

  destroy(): void {
    this.destroyed = true;
    for (const socket of [this.socket, ...this.dialled]) socket?.destroy();
  }

  override _isSecure(): boolean {
    return this.tls !== undefined;
  }

  override _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  override _createSecureConnector(): experimental.SecureConnector {
    return {
      connect: (socket) => this.take(socket),
      waitForReady: () => this.catchNextSocket(),
      getCallCredentials: () => CallCredentials.createEmpty(),
      destroy: () => undefined,
    };
  }

  /**
   * grpc-js never gives up a socket that is still connecting, which behind a firewall keeps the process alive for minutes.
   * It dials as soon as this resolves. In a turn of our own, no other socket is made before the next tick.
   */
  private async catchNextSocket(): Promise<void> {
    await nextTurn();
    if (this.socket || this.destroyed) throw new Error('the connection is over');
    const keep = (message: unknown): void => void this.dialled.push((message as { socket: Socket }).socket);
    subscribe('net.client.socket', keep);
    process.nextTick(() => unsubscribe('net.client.socket', keep));
  }

  private async take(socket: Socket): Promise<experimental.SecureConnectResult> {
    if (this.socket || this.destroyed) throw new Error('the connection is over');
    this.socket = socket;
    socket.on('error', () => undefined);
    if (!this.tls) return { socket, secure: false };
    const { host } = this;
    const secured = connect({ socket, host, servername: isIP(host) ? '' : host, ALPNProtocols: ['h2'], ...this.tls });
    this.socket = secured.on('error', () => undefined);
    await once(secured, 'secureConnect');
    return { socket: secured, secure: true };
  }
}
