import {
  type IncomingHttpHeaders,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type ServerResponse,
  STATUS_CODES,
} from 'node:http';
import type { Http2ServerRequest } from 'node:http2';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { Message, Reply } from '../../common/http/sender.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { ServiceHttp } from '../http/service-http.js';
import { checkRequestOptions, type ProxyTarget } from '../routing.options.js';

/** A body up to this size is read first, so that another instance can be tried with it. */
const MAX_BUFFERED_BYTES = 64 * 1024;
/** `..` in each spelling that some server resolves, such as Tomcat's `..;`. */
const PARENT_SEGMENT = /(?:^|[/\\]|%2f|%5c)(?:\.|%2e){2}(?:$|[/\\;#]|%2f|%5c)/i;

interface Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly target: ProxyTarget;
}

/** These describe one connection, as do HTTP/2's pseudo-headers. */
const HOP_BY_HOP = /^(?::.*|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|http2-settings)$/;
/** A client could use the last two to lie about itself. */
const SET_BY_PROXY = /^(?:host|expect|forwarded|x-forwarded-.*)$/;

export function requestPath({ url = '' }: IncomingMessage): string {
  return url.split('?', 1)[0]!;
}

/** Calls the target. Gives nothing if the client has been told of a failure, or has gone. */
export async function callTarget(http: ServiceHttp, exchange: Exchange, isUpgrade = false): Promise<Reply | undefined> {
  const { request, response, target } = exchange;
  const ownPath = requestPath(request);
  const { service, path = ownPath } = target;
  // It would lead out of the part of the service that the route opens.
  if (PARENT_SEGMENT.test(ownPath) || PARENT_SEGMENT.test(path)) {
    sendStatus(response, 400);
    return undefined;
  }

  const { timeoutMs = http.settings.timeoutMs, ...routing } = checkRequestOptions(target.nacos);
  const body = isUpgrade ? undefined : await takeBody(request);
  if (response.destroyed) return undefined;
  const upgrade = isUpgrade ? { connection: 'Upgrade', upgrade: 'websocket' } : {};
  const message: Message = {
    method: request.method!,
    path: (path.startsWith('/') ? path : `/${path}`) + request.url!.slice(ownPath.length),
    headers: { ...forwardedHeaders(request, target.headers), ...upgrade },
    body,
    stream: true,
    decompress: false,
    upgrade: isUpgrade,
  };
  const isUpload = body === request;
  const options = { ...routing, timeoutMs: isUpload ? 0 : timeoutMs };
  const { call } = http.start({ service, secure: false, message, options, maxRedirects: 0 });

  // An upload takes as long as the client needs, so its timeout starts at its end.
  let timer: NodeJS.Timeout | undefined;
  const startTimer = (): unknown => (timer = setTimeout(() => call.cancel(call.timeoutError()), timeoutMs));
  if (isUpload && timeoutMs > 0) request.once('end', startTimer);
  const cancel = (): void => call.cancel(new Error('The client has gone.'));
  response.once('close', cancel);
  try {
    return await call.result;
  } catch (error) {
    discardRest(request);
    sendStatus(response, statusFor(error));
    return undefined;
  } finally {
    response.off('close', cancel);
    request.off('end', startTimer);
    clearTimeout(timer);
  }
}

export function sendReply({ request, response }: Exchange, reply: Reply): void {
  const { status, headers, body } = reply;
  response.writeHead(status, endToEndHeaders(headers));
  if (Buffer.isBuffer(body)) return void response.end(body);
  // An event stream can be silent at first.
  if (headers['content-length'] === undefined) response.flushHeaders();
  const release = (): void => {
    body.destroy();
    if (reply.request?.writableEnded !== false) return;
    // The service has answered before the end of the upload.
    discardRest(request);
    reply.request.destroy();
  };
  // A failure on either side destroys both, which is all that can be done once the headers are out.
  body.on('error', () => response.destroy());
  if (body.destroyed || response.destroyed) {
    response.destroy();
    return release();
  }
  // Not `pipeline`, which makes an abort error for each reply. That doubled the cost of a small one.
  body.pipe(response.once('close', release));
}

/** Gives no reason, which would tell the client our services' names and addresses. */
export function sendStatus(response: ServerResponse, statusCode: number): void {
  response.writeHead(statusCode, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ statusCode, message: STATUS_CODES[statusCode] }));
}

async function takeBody(request: IncomingMessage): Promise<Buffer | Readable | undefined> {
  const { 'content-length': length, 'transfer-encoding': encoding } = request.headers;
  const isOpenHttp2Stream = (request as unknown as Partial<Http2ServerRequest>).stream?.endAfterHeaders === false;
  if (length === undefined ? !encoding && !isOpenHttp2Stream : Number(length) === 0) return undefined;
  if (request.readableDidRead) {
    const message = 'The body of a proxied request has already been read. Add the proxy before any body parser.';
    throw new NacosError('INVALID_ARGUMENT', message);
  }
  return Number(length) <= MAX_BUFFERED_BYTES ? buffer(request) : request;
}

/** Many clients read the reply only once they have sent the whole body. */
function discardRest(request: IncomingMessage): void {
  request.unpipe().resume();
}

function statusFor(error: unknown): number {
  if (hasCode(error, 'CALL_TIMEOUT')) return 504;
  // Our other errors mean that there was no instance to call.
  return error instanceof NacosError ? 503 : 502;
}

export function endToEndHeaders(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  const named = headers.connection?.toLowerCase().split(/\s*,\s*/) ?? [];
  const kept: OutgoingHttpHeaders = {};
  for (const name in headers) if (!HOP_BY_HOP.test(name) && !named.includes(name)) kept[name] = headers[name];
  return kept;
}

function forwardedHeaders(request: IncomingMessage, own: OutgoingHttpHeaders = {}): OutgoingHttpHeaders {
  const { headers, socket } = request;
  const given = endToEndHeaders(headers);
  // Without this, our sender would ask for a compression that the client cannot read.
  const all: OutgoingHttpHeaders = { 'accept-encoding': 'identity' };
  for (const name in given) if (!SET_BY_PROXY.test(name)) all[name] = given[name];
  all['x-forwarded-for'] = [headers['x-forwarded-for'], socket.remoteAddress].filter(Boolean).join(', ');
  all['x-forwarded-host'] = headers.host ?? headers[':authority'];
  all['x-forwarded-proto'] = 'encrypted' in socket ? 'https' : 'http';
  for (const name in own) all[name.toLowerCase()] = own[name];
  for (const name in all) if (all[name] === undefined) delete all[name];
  return all;
}
