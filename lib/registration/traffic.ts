import type { IncomingMessage, Server as HttpServer, ServerResponse } from 'node:http';
import { CallArrivals } from './call-arrivals.js';
import { isProbe } from './probes.js';
import { ServerConnections } from './server-connections.js';

const SERVICE_UNAVAILABLE = 503;

/** The HTTP requests and microservice messages that the app is serving. */
export class Traffic {
  private readonly responses = new Set<ServerResponse>();
  private connections?: ServerConnections;
  private messagesInFlight = 0;
  private lastMessageEndedAt = -Infinity;
  private drainStartedAt?: number;
  private isAccepting = true;
  private wasUsed = false;

  readonly calls = new CallArrivals();

  /** A WebSocket counts too, though it makes no request. */
  get hasServed(): boolean {
    return this.wasUsed || Boolean(this.connections?.areOpen);
  }

  get inFlight(): number {
    return this.responses.size + this.messagesInFlight;
  }

  watch(server: HttpServer): void {
    this.connections = new ServerConnections(server);
    server.prependListener('request', (request: IncomingMessage, response: ServerResponse) => {
      this.wasUsed = true;
      // A pipelined response that never gets its turn never closes either.
      const isQueued = request.httpVersionMajor === 1 && !response.socket;
      if (isQueued) response.once('socket', () => this.track(request, response));
      else this.track(request, response);
    });
  }

  /** For a server whose earlier traffic we could not see. */
  assumeServed(): void {
    this.wasUsed = true;
  }

  /** Counts a microservice's message until the returned function is called. */
  beginMessage(isHealthCheck: boolean): () => void {
    this.wasUsed = true;
    // We cannot stop that transport from accepting, and callers that bypass Nacos would keep us waiting for ever.
    if (!this.isAccepting || isHealthCheck) return () => undefined;
    const call = this.calls.begin();
    this.messagesInFlight++;
    return () => {
      this.calls.end(call);
      this.messagesInFlight--;
      this.lastMessageEndedAt = performance.now();
    };
  }

  /** Answers with `Connection: close` from now on. Closing an idle connection ourselves would race with its next use. */
  stopKeepingAlive(): void {
    this.drainStartedAt = performance.now();
    this.calls.startMeasuringGaps();
    for (const response of this.responses) response.shouldKeepAlive = false;
  }

  /** Moves the HTTP/2 callers that keep one connection, as those behind a TCP load balancer do. */
  sendGoAway(): void {
    this.connections?.sendGoAwayOnNextRequest();
  }

  /** A caller can safely retry a refused connection elsewhere, but not a request that met a half-closed app. */
  stopAccepting(): void {
    this.isAccepting = false;
    this.connections?.stopAccepting();
  }

  /** Whether a request is in flight, or a new connection may yet send one, or a message's reply may be unwritten. */
  isBusy(connectionIdleMs: number, replyMs: number): boolean {
    const now = performance.now();
    if (this.inFlight > 0 || now < this.lastMessageEndedAt + replyMs) return true;
    const { connections, drainStartedAt = now } = this;
    if (!connections?.areOpen) return false;
    return now < Math.max(connections.lastOpenedAt, drainStartedAt) + connectionIdleMs;
  }

  /** Drops the requests that are still in flight, and all connections by the deadline. */
  disconnect(deadline: number): void {
    for (const response of this.responses) response.destroy();
    this.connections?.disconnect(deadline);
  }

  private track(request: IncomingMessage, response: ServerResponse): void {
    if (this.drainStartedAt !== undefined) response.shouldKeepAlive = false;
    const call = isProbe(request) ? undefined : this.calls.begin();
    this.responses.add(response);
    response.on('close', () => {
      this.responses.delete(response);
      // A 503 is not counted: during the drain, that is the answer of a health check at any path.
      if (call) this.calls.end(call, response.statusCode !== SERVICE_UNAVAILABLE);
    });
  }
}
