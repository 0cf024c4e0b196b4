import type { Server as HttpServer, ServerResponse } from 'node:http';
import type { ServerHttp2Session } from 'node:http2';
import type { Socket } from 'node:net';

/** For this long, a connection just accepted may have a request on its way. */
const NEW_CONNECTION_MS = 250;

/** The open connections of the app's HTTP/1 or HTTP/2 server, if it has one. */
export class ServerConnections {
  private server?: HttpServer;
  private readonly openedAt = new Map<Socket, number>();
  private readonly sessions = new Set<ServerHttp2Session>();
  private longPolls = 0;

  watch(server: HttpServer): void {
    this.server = server;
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

  listNew(): Socket[] {
    const since = performance.now() - NEW_CONNECTION_MS;
    return [...this.openedAt].filter(([, openedAt]) => openedAt > since).map(([socket]) => socket);
  }

  hasOneFromBefore(time: number): boolean {
    return [...this.openedAt.values()].some((openedAt) => openedAt < time);
  }

  addLongPoll(response: ServerResponse): void {
    this.longPolls++;
    response.on('close', () => this.longPolls--);
  }

  /**
   * Asks HTTP/2 callers to use a new connection. A request that crosses the GOAWAY on the wire is refused, and Node cannot
   * send the advance notice that prevents this. So it follows a request at once, when another is least likely.
   */
  sendGoAwayOnNextRequest(): void {
    for (const session of this.sessions) session.once('stream', () => session.close());
  }

  stopAccepting(): void {
    if (this.server?.listening) this.server.close();
    for (const session of this.sessions) session.close();
  }

  /** WebSockets and long polls stay, so that the app can say goodbye in its teardown hooks. */
  closeHttp(): void {
    // An HTTP/2 server has neither method.
    if (this.longPolls > 0) return this.server?.closeIdleConnections?.();
    this.server?.closeAllConnections?.();
    for (const session of this.sessions) session.destroy();
  }

  closeAllAfter(ms: number): void {
    if (this.areOpen) setTimeout(() => this.openedAt.forEach((_, socket) => socket.destroy()), ms).unref();
  }
}
