import type { IncomingMessage, Server as HttpServer, ServerResponse } from 'node:http';
import { Server } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';

/** A connection just accepted has a request on its way, and a handler just finished has a reply to write. */
const QUIET_MS = 250;
const LOOK_EVERY_MS = 10;

/** The requests that the app is serving. */
export class Traffic {
  private readonly responses = new Set<ServerResponse>();
  private server?: HttpServer;
  private messagesInFlight = 0;
  private lastActiveAt = -Infinity;
  private keepsAlive = true;
  private isAccepting = true;

  hasServed = false;

  get inFlight(): number {
    return this.responses.size + this.messagesInFlight;
  }

  watch(server: HttpServer): void {
    this.server = server;
    server.on('connection', () => (this.lastActiveAt = performance.now()));
    server.prependListener('request', (request: IncomingMessage, response: ServerResponse) => {
      this.hasServed = true;
      // A pipelined response that never gets its turn never closes either.
      if (request.httpVersionMajor === 1 && !response.socket) response.once('socket', () => this.follow(response));
      else this.follow(response);
    });
  }

  /** Counts a microservice's message until the returned function is called. */
  beginMessage(): () => void {
    this.hasServed = true;
    // We cannot stop that transport from accepting, and callers that bypass Nacos would keep us waiting for ever.
    if (!this.isAccepting) return () => undefined;
    this.messagesInFlight++;
    return () => {
      this.messagesInFlight--;
      this.lastActiveAt = performance.now();
    };
  }

  /** Answers with `Connection: close` from now on. Closing an idle connection ourselves would race with its next use. */
  stopKeepingAlive(): void {
    this.keepsAlive = false;
    for (const response of this.responses) response.shouldKeepAlive = false;
  }

  /** A refused connection is safe to try elsewhere. A request that meets a half-closed app is not. */
  stopAccepting(): void {
    this.isAccepting = false;
    // Not the HTTP server's own `close`, which drops the idle connections at once.
    if (this.server?.listening) Server.prototype.close.call(this.server);
  }

  /** Waits for the requests in flight, up to the deadline, then drops what is left. Gives how many that was. */
  async finish(deadline: number): Promise<number> {
    const isBusy = (): boolean =>
      this.inFlight > 0 || (this.hasServed && performance.now() < this.lastActiveAt + QUIET_MS);
    while (isBusy() && performance.now() < deadline) await delay(LOOK_EVERY_MS);
    const { inFlight } = this;
    for (const response of this.responses) response.destroy();
    // An HTTP/2 server has no such method. Upgraded connections are left to their gateway.
    this.server?.closeAllConnections?.();
    return inFlight;
  }

  private follow(response: ServerResponse): void {
    if (!this.keepsAlive) response.shouldKeepAlive = false;
    this.responses.add(response);
    response.on('close', () => this.responses.delete(response));
  }
}
