import type { Server as HttpServer } from 'node:http';
import type { ServerHttp2Session } from 'node:http2';
import { Server, type Socket } from 'node:net';

/** Time for a WebSocket's closing handshake, which the app may have begun in its teardown. */
const CLOSE_HANDSHAKE_MS = 250;

/** The open connections of one HTTP/1 or HTTP/2 server. */
export class ServerConnections {
  private readonly openedAt = new Map<Socket, number>();
  private readonly sessions = new Set<ServerHttp2Session>();

  constructor(private readonly server: HttpServer) {
    server.on('connection', (socket: Socket) => {
      this.openedAt.set(socket, performance.now());
      socket.on('close', () => this.openedAt.delete(socket));
    });
    server.on('session', (session: ServerHttp2Session) => {
      this.sessions.add(session);
      session.on('close', () => this.sessions.delete(session));
    });
  }

  get areOpen(): boolean {
    return this.openedAt.size > 0;
  }

  /** Of the connections that are open. */
  get lastOpenedAt(): number {
    return [...this.openedAt.values()].at(-1) ?? -Infinity;
  }

  /**
   * Asks HTTP/2 callers to use a new connection. A request that crosses the GOAWAY on the wire is refused, and Node cannot
   * send the advance notice that prevents this. So it follows a request at once, when another is least likely.
   */
  sendGoAwayOnNextRequest(): void {
    for (const session of this.sessions) session.once('stream', () => session.close());
  }

  stopAccepting(): void {
    // The HTTP server's own `close` would also drop the idle connections, which may be about to be used.
    if (this.server.listening) Server.prototype.close.call(this.server);
    for (const session of this.sessions) session.close();
  }

  /** Drops the HTTP connections now. WebSockets stay through the app's teardown hooks, so that it can say goodbye. */
  disconnect(deadline: number): void {
    const { server } = this;
    for (const session of this.sessions) session.destroy();
    // An HTTP/2 server has no such method.
    server.closeAllConnections?.();
    // Nest closes the server after those hooks, and would wait for ever for a WebSocket that no gateway closes.
    const close = server.close.bind(server);
    server.close = (callback) => {
      this.destroySocketsAfter(CLOSE_HANDSHAKE_MS);
      return close(callback);
    };
    // A hook may wait for its WebSockets too.
    this.destroySocketsAfter(Math.max(CLOSE_HANDSHAKE_MS, deadline - performance.now()));
  }

  private destroySocketsAfter(ms: number): void {
    if (this.areOpen) setTimeout(() => this.openedAt.forEach((_, socket) => socket.destroy()), ms).unref();
  }
}
