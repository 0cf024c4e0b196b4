import type { IncomingMessage, Server as HttpServer, ServerResponse } from 'node:http';
import { ServerConnections } from './server-connections.js';

const PROBE_AGENT = /^(?:kube-probe|Prometheus)\//;
const REPLICA_REPORT_PATH = '/nacos-nest/';
/** How Socket.IO's protocol marks the requests that stand in for a WebSocket. */
const LONG_POLL = /[?&]EIO=\d+&transport=polling(?:&|$)/;
/** A message's handler has ended, but its reply may not be written yet. */
const REPLY_MS = 250;
/** A stream whose caller has gone is often never ended, so its handler gets only this long. */
const ABORTED_STREAM_MS = 3000;

/** The HTTP requests and microservice messages that the app is serving. Each is a call, unless it is a probe. */
export class Traffic {
  private readonly probes = new Set<string>();
  private readonly responses = new Set<ServerResponse>();
  /**
   * Responses with no connection, whose handlers may still run, and since when. A handler that ends with no answer lets go
   * of its own.
   */
  private readonly unanswered = new Map<WeakRef<ServerResponse>, number>();
  private readonly collector = new FinalizationRegistry((ref: WeakRef<ServerResponse>) => this.unanswered.delete(ref));
  private messagesInFlight = 0;
  private lastMessageEndedAt = -Infinity;
  private isKeepingAlive = true;
  private isAccepting = true;

  readonly connections = new ServerConnections();
  lastCallAt = -Infinity;

  /** An open connection counts too, since a WebSocket makes no request. */
  get hasServed(): boolean {
    return this.lastCallAt !== -Infinity || this.connections.areOpen;
  }

  get inFlight(): number {
    for (const [ref, since] of this.unanswered) if (isOver(ref.deref(), since)) this.unanswered.delete(ref);
    return this.responses.size + this.unanswered.size + this.messagesInFlight;
  }

  get isBusy(): boolean {
    const mayReply = performance.now() < this.lastMessageEndedAt + REPLY_MS;
    return this.inFlight > 0 || mayReply || this.connections.listNew().length > 0;
  }

  /** Node's `close()` also drops the connections whose reply is complete but not yet sent, and those just accepted. */
  get canStopAccepting(): boolean {
    const isSending = [...this.responses].some((response) => response.writableEnded);
    return !isSending && this.connections.listNew().every((socket) => socket.bytesRead > 0);
  }

  addProbes(routes: readonly string[]): void {
    for (const route of routes) this.probes.add(trimSlashes(route));
  }

  /** Takes a path with no query, or a message's pattern. */
  isProbeRoute(route: string): boolean {
    return this.probes.has(trimSlashes(route));
  }

  watch(server: HttpServer): void {
    this.connections.watch(server);
    server.prependListener('request', (request: IncomingMessage, response: ServerResponse) => {
      if (LONG_POLL.test(request.url!)) return this.connections.addLongPoll(response);
      if (!this.isProbe(request)) this.noteCall();
      if (request.httpVersionMajor !== 1 || response.socket) return this.track(response);
      // A pipelined response that never gets its turn never closes either.
      this.awaitAnswer(response);
      response.once('socket', () => this.track(response));
    });
  }

  noteCall(): void {
    this.lastCallAt = performance.now();
  }

  /** Counts a microservice's message until the returned function is called. */
  beginMessage(): (() => void) | undefined {
    // We cannot stop that transport from accepting, and callers that bypass Nacos would keep us waiting for ever.
    if (!this.isAccepting) return undefined;
    this.noteCall();
    this.messagesInFlight++;
    return () => {
      this.messagesInFlight--;
      this.lastMessageEndedAt = performance.now();
    };
  }

  /** Answers with `Connection: close` from now on. Closing an idle connection ourselves would race with its next use. */
  stopKeepingAlive(): void {
    this.isKeepingAlive = false;
    for (const response of this.responses) response.shouldKeepAlive = false;
  }

  /** A caller can safely retry a refused connection elsewhere, but not a request that met a half-closed app. */
  stopAccepting(): void {
    this.isAccepting = false;
    this.connections.stopAccepting();
  }

  dropRequests(): void {
    for (const response of this.responses) response.destroy();
    this.connections.closeHttp();
  }

  private isProbe({ method, url = '', headers }: IncomingMessage): boolean {
    if (method !== 'GET' && method !== 'HEAD') return url.startsWith(REPLICA_REPORT_PATH);
    return this.isProbeRoute(url.split('?', 1)[0]!) || PROBE_AGENT.test(headers['user-agent'] ?? '');
  }

  private track(response: ServerResponse): void {
    if (!this.isKeepingAlive) response.shouldKeepAlive = false;
    this.responses.add(response);
    response.on('close', () => {
      this.responses.delete(response);
      if (!response.writableEnded) this.awaitAnswer(response);
    });
  }

  private awaitAnswer(response: ServerResponse): void {
    const ref = new WeakRef(response);
    this.unanswered.set(ref, performance.now());
    this.collector.register(response, ref);
  }
}

function isOver(response: ServerResponse | undefined, abortedAt: number): boolean {
  return (
    !response || response.writableEnded || (response.headersSent && performance.now() > abortedAt + ABORTED_STREAM_MS)
  );
}

function trimSlashes(route: string): string {
  return route.slice(route.startsWith('/') ? 1 : 0, route.endsWith('/') ? -1 : undefined);
}
