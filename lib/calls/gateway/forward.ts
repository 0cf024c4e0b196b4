import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Http2ServerRequest } from 'node:http2';
import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { nodeHttp } from '../../common/http/node-http.js';
import type { Message, Reply } from '../../common/http/sender.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { ServiceHttp } from '../http/service-http.js';
import { checkRequestOptions, type ProxyReply, type ProxyTarget } from '../routing.options.js';
import { addAppLists, buildRequestHeaders, endToEndHeaders, type RequestTarget, rewriteLocation } from './headers.js';

const SWITCHING_PROTOCOLS = 101;
/** A body up to this size is read first, so that another instance can be tried with it. */
const MAX_BUFFERED_BYTES = 64 * 1024;
/** `..` in each spelling that some server resolves, such as Tomcat's `..;`. */
const PARENT_SEGMENT = /(?:^|[/\\]|%2f|%5c)(?:\.|%2e){2}(?:$|[/\\;#]|%2f|%5c)/i;
const UPGRADE_HEADERS = { connection: 'Upgrade', upgrade: 'websocket' };
const NO_BYTES = Buffer.alloc(0);

/** One request that is forwarded, and its reply. */
export class Exchange {
  private readonly path: string;
  private readonly headers: OutgoingHttpHeaders;
  /** On HTTP/2 it stands for the stream. */
  private readonly socket: Socket;

  constructor(
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
    private readonly asked: RequestTarget,
    private readonly target: ProxyTarget,
  ) {
    const { path = asked.path } = target;
    this.path = path[0] === '/' || (path === '*' && asked.path === '*') ? path : `/${path}`;
    this.headers = buildRequestHeaders(request, asked.host, target.headers);
    this.socket = request.socket;
  }

  /** Gives the service's reply, or nothing if the client has been told of a failure, or has gone. */
  async call(http: ServiceHttp, isUpgrade = false): Promise<Reply | undefined> {
    const { request, response, asked, path, headers, target } = this;
    // It would lead out of the part of the service that the route opens.
    if (PARENT_SEGMENT.test(asked.path) || PARENT_SEGMENT.test(path)) return sendStatus(response, 400);
    // Node decodes only `chunked`, so the service would get a body with a coding that nothing names.
    if (request.headers['transfer-encoding']?.includes(',')) return sendStatus(response, 501);

    const routing = checkRequestOptions(target.nacos);
    const { timeoutMs = http.settings.timeoutMs } = routing;
    const body = isUpgrade || !hasBody(request) ? undefined : await takeBody(request);
    if (this.socket.destroyed) return undefined;
    // An upgrade is sent with no body, so the service must not wait for one.
    if (isUpgrade) Object.assign(headers, UPGRADE_HEADERS, { 'content-length': undefined, trailer: undefined });
    const message: Message = {
      method: request.method!,
      path: path + asked.query,
      headers,
      body,
      stream: true,
      decompress: false,
      upgrade: isUpgrade,
    };
    const isUpload = body === request;
    const options = isUpload ? { ...routing, timeoutMs: 0 } : routing;
    if (isUpload) request.once('end', () => call.request?.addTrailers(this.keepTrailers(request)));
    const call = http.start({ service: target.service, secure: false, message, options, maxRedirects: 0 });
    const stopTimer = isUpload ? timeUpload(request, timeoutMs, () => call.cancel(call.timeoutError())) : undefined;
    const cancel = (): void => call.cancel(new Error('The client has gone.'));
    response.on('close', cancel);
    try {
      return await call.result;
    } catch (error) {
      discardRest(request);
      // Our other errors mean that there was no instance to call.
      return sendStatus(response, hasCode(error, 'CALL_TIMEOUT') ? 504 : error instanceof NacosError ? 503 : 502);
    } finally {
      response.off('close', cancel);
      stopTimer?.();
    }
  }

  /** Sends the reply. After a switch of protocols it sends only the head, and gives `true`. */
  async answer(reply: Reply): Promise<boolean> {
    const { response, target } = this;
    const head = { status: reply.status, headers: this.buildReplyHeaders(reply) };
    const body = Buffer.isBuffer(reply.body) ? undefined : reply.body;
    // A connection that breaks must not pass for the end of a body that has no length.
    reply.request?.on('error', (error) => (body as IncomingMessage).complete || body?.destroy(error));
    body?.on('error', (error) => response.headersSent && this.abort(error));
    try {
      if (target.onResponse) Object.assign(head, await target.onResponse(head));
      if (this.socket.destroyed) return this.release(reply);
      this.writeHead(head, reply);
    } catch (error) {
      this.release(reply);
      throw error;
    }
    if (reply.status === SWITCHING_PROTOCOLS) {
      if (head.status === SWITCHING_PROTOCOLS) return true;
      response.end();
      return this.release(reply);
    }
    if (!body) response.end(reply.body);
    else if (body.destroyed) this.abort(new Error('The reply was cut.'));
    else this.pipe(body as IncomingMessage, reply);
    return false;
  }

  private buildReplyHeaders(reply: Reply): OutgoingHttpHeaders {
    const headers = endToEndHeaders(reply.headers);
    for (const name of ['location', 'content-location'] as const) {
      if (headers[name] === undefined) continue;
      const { 'x-forwarded-proto': scheme = 'http', 'x-forwarded-host': host = this.asked.host } = this.headers;
      headers[name] = rewriteLocation(String(headers[name]), {
        // With no host, `/.` keeps a path that begins with two slashes from naming one.
        publicOrigin: host ? `${String(scheme)}://${String(host)}` : '/.',
        publicPath: this.asked.path,
        serviceHosts: [String(reply.request?.getHeader('host')), this.target.service],
        servicePath: this.path,
      });
    }
    addAppLists(headers, this.response);
    return headers;
  }

  private writeHead({ status, headers: given }: ProxyReply, reply: Reply): void {
    const { request, response } = this;
    const headers: OutgoingHttpHeaders = {};
    for (const name in given) {
      if (given[name] === undefined) response.removeHeader(name);
      else if (name.toLowerCase() !== 'content-length') headers[name] = given[name];
    }
    const { 'content-length': length, trailer } = reply.headers;
    // Last, because Node garbles the bytes of a Content-Disposition that follows the length.
    if (length !== undefined && allowsBody(status) === allowsBody(reply.status)) headers['content-length'] = length;
    // Node throws for this header on a reply that it does not send in chunks.
    const isChunked = !length && allowsBody(status) && request.method !== 'HEAD' && request.httpVersion !== '1.0';
    if (trailer && isChunked) headers.trailer = trailer;
    if (status === SWITCHING_PROTOCOLS) Object.assign(headers, UPGRADE_HEADERS);
    if (status !== reply.status || request.httpVersionMajor > 1) response.writeHead(status, headers);
    else response.writeHead(status, reply.statusText.replace(/[^\t -~]/g, ''), headers);
  }

  private pipe(body: IncomingMessage, reply: Reply): void {
    const { response } = this;
    response.on('close', () => this.release(reply));
    if (reply.headers['content-length'] === undefined) {
      // An event stream can be silent at first. `flushHeaders` would send the head as UTF-8.
      response.write(NO_BYTES);
      body.on('end', () => response.addTrailers(endToEndHeaders(body.trailers ?? {})));
    } else if (body.complete) {
      // A small reply has arrived whole. Not `end(bytes)`, after which Node garbles a Content-Disposition.
      const bytes = body.read() as Buffer | null;
      if (bytes) response.write(bytes);
      return void response.end();
    }
    // Not `pipeline`, which makes an abort error for each reply. That doubled the cost of a small one.
    body.pipe(response);
  }

  private release({ body, request: sent }: Reply): false {
    if (!Buffer.isBuffer(body)) body.destroy();
    if (sent?.writableEnded === false) {
      // The service has answered before the end of the upload.
      discardRest(this.request);
      sent.destroy();
    }
    return false;
  }

  /** Once the head is out, only a reset tells the client that the reply is not whole. */
  private abort(error: Error): void {
    const { request, response, socket } = this;
    if (request.httpVersionMajor > 1) response.destroy(error);
    else if (request.httpVersion === '1.0' && socket.remotePort && !('encrypted' in socket)) socket.resetAndDestroy();
    else response.destroy();
  }

  /** A trailer must not stand in for a header that the gateway or the router has set or removed. */
  private keepTrailers({ trailers }: IncomingMessage): OutgoingHttpHeaders {
    return Object.fromEntries(Object.entries(endToEndHeaders(trailers)).filter(([name]) => !(name in this.headers)));
  }
}

/** Gives no reason, which would tell the client our services' names and addresses. */
export function sendStatus(response: ServerResponse, statusCode: number): undefined {
  response.writeHead(statusCode, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ statusCode, message: nodeHttp.STATUS_CODES[statusCode] }));
}

function allowsBody(status: number): boolean {
  return status >= 200 && status !== 204 && status !== 304;
}

function hasBody(request: IncomingMessage): boolean {
  const { 'content-length': length, 'transfer-encoding': encoding } = request.headers;
  if (length !== undefined) return Number(length) > 0;
  return (
    encoding !== undefined || (request as unknown as Partial<Http2ServerRequest>).stream?.endAfterHeaders === false
  );
}

async function takeBody(request: IncomingMessage): Promise<Buffer | Readable> {
  if (request.readableDidRead) {
    const message = 'The body of a proxied request has already been read. Add the proxy before any body parser.';
    throw new NacosError('INVALID_ARGUMENT', message);
  }
  return Number(request.headers['content-length']) <= MAX_BUFFERED_BYTES ? buffer(request) : request;
}

/** An upload takes as long as the client needs. The time runs only while the service takes no bytes, or has them all. */
function timeUpload(request: IncomingMessage, timeoutMs: number, onTimeout: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const update = (): void => {
    clearTimeout(timer);
    if (timeoutMs > 0 && (!request.readableFlowing || request.readableEnded)) timer = setTimeout(onTimeout, timeoutMs);
  };
  const events = ['pause', 'resume', 'end'];
  for (const event of events) request.on(event, update);
  update();
  return () => {
    for (const event of events) request.off(event, update);
    clearTimeout(timer);
  };
}

/** Many clients read the reply only once they have sent the whole body. */
function discardRest(request: IncomingMessage): void {
  request.unpipe().resume();
}
