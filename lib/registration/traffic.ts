import type { IncomingMessage, Server as HttpServer, ServerResponse } from 'node:http';
import { Server, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { afterSocketPoll } from '../common/waiting.js';

/** A connection just accepted has a request on its way, and a handler just finished has a reply to write. */
const QUIET_MS = 250;
/** Longer than `NacosHttpService` keeps an idle connection, so that the caller is the one to close it. */
const CALLERS_IDLE_MS = 5000;
const LOOK_EVERY_MS = 10;

/** The requests that the app is serving. */
export class Traffic {
  private readonly responses = new Set<ServerResponse>();
  /** With the time that each was opened. */
  private readonly connections = new Map<Socket, number>();
  private server?: HttpServer;
  private messagesInFlight = 0;
  private lastMessageAt = -Infinity;
  private keptAliveUntil = Infinity;
  private isAccepting = true;

  hasServed = false;

  get inFlight(): number {
    return this.responses.size + this.messagesInFlight;
  }

  watch(server: HttpServer): void {
    this.server = server;
    server.on('connection', (socket: Socket) => {
      this.connections.set(socket, performance.now());
      socket.on('close', () => this.connections.delete(socket));
    });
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
      this.lastMessageAt = performance.now();
    };
  }

  /** Answers with `Connection: close` from now on. Closing an idle connection ourselves would race with its next use. */
  stopKeepingAlive(): void {
    this.keptAliveUntil = performance.now();
    for (const response of this.responses) response.shouldKeepAlive = false;
  }

  /** A refused connection is safe to try elsewhere. A request that meets a half-closed app is not. */
  stopAccepting(): void {
    this.isAccepting = false;
    // Not the HTTP server's own `close`, which drops the idle connections at once.
    if (this.server?.listening) Server.prototype.close.call(this.server);
  }

  /** Waits for the requests in flight, up to the deadline, then drops what is left. Gives how many that was. */
  async finish(deadline: number, areCallsStillComing: boolean): Promise<number> {
    const idleMs = areCallsStillComing ? CALLERS_IDLE_MS : QUIET_MS;
    await afterSocketPoll();
    while (this.isBusy(idleMs) && performance.now() < deadline) await delay(LOOK_EVERY_MS).then(afterSocketPoll);
    const { inFlight } = this;
    for (const response of this.responses) response.destroy();
    // An HTTP/2 server has no such method. Upgraded connections are left to their gateway.
    this.server?.closeAllConnections?.();
    return inFlight;
  }

  private isBusy(idleMs: number): boolean {
    const now = performance.now();
    if (this.inFlight > 0 || now < this.lastMessageAt + QUIET_MS) return true;
    return [...this.connections.values()].some((openedAt) => now < Math.max(openedAt, this.keptAliveUntil) + idleMs);
  }

  private follow(response: ServerResponse): void {
    if (this.keptAliveUntil !== Infinity) response.shouldKeepAlive = false;
    this.responses.add(response);
    response.on('close', () => this.responses.delete(response));
  }
}
