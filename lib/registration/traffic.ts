import type { IncomingMessage, Server as HttpServer, ServerResponse } from 'node:http';
import type { ServerHttp2Session } from 'node:http2';
import type { Socket } from 'node:net';

const PROBE_AGENT = /^(?:kube-probe|Prometheus)\//;
const REPLICA_REPORT_PATH = '/nacos-nest/';
/** How Socket.IO's protocol marks the requests that stand in for a WebSocket. */
const LONG_POLL = /[?&]EIO=\d+&transport=polling(?:&|$)/;
/** A message's handler has ended, but its reply may not be written yet. */
const REPLY_MS = 250;
/** For this long, a connection just accepted may have a request on its way. */
const NEW_CONNECTION_MS = 250;
/** A stream whose caller has gone is often never ended, so its handler gets only this long. */
const ABORTED_STREAM_MS = 3000;

/** The connections, requests and microservice messages that the app is serving. All but probes are calls. */
export class Traffic {
  private server?: HttpServer;
  private readonly openedAt = new Map<Socket, number>();
  private readonly sessions = new Set<ServerHttp2Session>();
  private longPolls = 0;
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

  lastCallAt = -Infinity;

  /** An open connection counts too, since a WebSocket makes no request. */
  get hasServed(): boolean {
    return this.lastCallAt !== -Infinity || this.openedAt.size > 0;
  }

  get inFlight(): number {
    for (const [ref, since] of this.unanswered) if (isOver(ref.deref(), since)) this.unanswered.delete(ref);
    return this.responses.size + this.unanswered.size + this.messagesInFlight;
  }

  get isBusy(): boolean {
    const mayReply = performance.now() < this.lastMessageEndedAt + REPLY_MS;
    return this.inFlight > 0 || mayReply || this.listNewConnections().length > 0;
  }

  /** Node's `close()` also drops the connections whose reply is complete but not yet sent, and those just accepted. */
  get canStopAccepting(): boolean {
    const isSending = [...this.responses].some((response) => response.writableEnded);
    return !isSending && this.listNewConnections().every((socket) => socket.bytesRead > 0);
  }

  hasConnectionFromBefore(time: number): boolean {
    return [...this.openedAt.values()].some((openedAt) => openedAt < time);
  }

  addProbes(routes: readonly string[]): void {
    for (const route of routes) this.probes.add(trimSlashes(route));
  }

  /** Takes a path with no query, or a message's pattern. */
  isProbeRoute(route: string): boolean {
    return this.probes.has(trimSlashes(route));
  }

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
    server.prependListener('request', (request: IncomingMessage, response: ServerResponse) => {
      if (LONG_POLL.test(request.url!)) {
        this.longPolls++;
        return void response.on('close', () => this.longPolls--);
      }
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

  /**
   * Asks HTTP/2 callers to use a new connection. A request that crosses the GOAWAY on the wire is refused, and Node cannot
   * send the advance notice that prevents this. So it follows a request at once, when another is least likely.
   */
  sendGoAwayOnNextRequest(): void {
    for (const session of this.sessions) session.once('stream', () => session.close());
  }

  /** A caller can safely retry a refused connection elsewhere, but not a request that met a half-closed app. */
  stopAccepting(): void {
    this.isAccepting = false;
    if (this.server?.listening) this.server.close();
    for (const session of this.sessions) session.close();
  }

  /** WebSockets and long polls stay, so that the app can say goodbye in its teardown hooks. */
  dropRequests(): void {
    for (const response of this.responses) response.destroy();
    // An HTTP/2 server has neither method.
    if (this.longPolls > 0) return this.server?.closeIdleConnections?.();
    this.server?.closeAllConnections?.();
    for (const session of this.sessions) session.destroy();
  }

  closeAllAfter(ms: number): void {
    if (this.openedAt.size > 0) setTimeout(() => this.openedAt.forEach((_, socket) => socket.destroy()), ms).unref();
  }

  private listNewConnections(): Socket[] {
    return [...this.openedAt.keys()].filter((one) => performance.now() < this.openedAt.get(one)! + NEW_CONNECTION_MS);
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
    if (response.req.httpVersionMajor === 1) return;
    // An HTTP/2 response whose stream has closed ignores `end()`, and shows no sign of the call.
    const end = response.end.bind(response);
    response.end = ((...args: Parameters<typeof end>) => {
      this.unanswered.delete(ref);
      return end(...args);
    }) as typeof end;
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
