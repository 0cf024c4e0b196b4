import type { Readable } from 'node:stream';
import { decompress, replyTooLargeError } from '../../common/http/reply-stream.js';
import { NacosError } from '../../common/nacos.error.js';
import type { Reply } from '../../common/http/sender.js';
import { onAbort } from '../../common/waiting.js';
import { checkRequestOptions, type NacosRequestInit } from '../routing.options.js';
import { formatUrl, isRedirect } from './redirects.js';
import { type HttpCall, MAX_REPLY_BYTES, type ServiceHttp } from './service-http.js';
import { parseServiceUrl } from './service-url.js';
import { readWebBody, toWebBody } from './bodies.js';

export type ServiceFetch = (input: string | URL | Request, init?: NacosRequestInit) => Promise<Response>;

/** The least time that reading a body gets, even after the deadline. */
const MIN_READ_MS = 100;
const MAX_REDIRECTS = 20;
const STATUSES_WITHOUT_BODY = new Set([204, 205, 304]);
/** These belong to one connection. A gateway that forwards a request's headers would otherwise send them on. */
const CONNECTION_HEADERS = new Set(['host', 'connection', 'keep-alive']);
const BODY_READERS = ['arrayBuffer', 'blob', 'bytes', 'formData', 'json', 'text'];

/** `fetch`, for URLs whose host is a service name. */
export async function fetchFromService(
  http: ServiceHttp,
  ...[input, init]: Parameters<ServiceFetch>
): Promise<Response> {
  const isRequest = typeof input === 'object' && 'url' in input;
  const url = isRequest ? input.url : String(input);
  const { service, secure, path } = parseServiceUrl(url);
  const routing = checkRequestOptions(init?.nacos);
  // `Request` would refuse a name with a group, and it is needed here only for the method, headers and body.
  const request = new Request(isRequest ? input : 'http://service/', { duplex: 'half', ...init });
  // A Request follows the signal only for as long as the Request itself is alive.
  const signal = init?.signal ?? (isRequest ? input.signal : undefined);
  const { timeoutMs = http.settings.timeoutMs, maxReplyBytes = MAX_REPLY_BYTES } = routing;
  const headers = Object.fromEntries([...request.headers].filter(([name]) => !CONNECTION_HEADERS.has(name)));
  headers.accept ??= '*/*';
  // A part of a compressed body could not be read.
  if (headers.range) headers['accept-encoding'] ??= 'identity';
  const body = await readWebBody(request.body);
  const method = request.method.toUpperCase();
  const call = http.start({
    service,
    secure,
    message: { method, path, headers, body, stream: true, idleMs: timeoutMs, decompress: false },
    options: { ...routing, signal },
    maxRedirects: request.redirect === 'follow' ? MAX_REDIRECTS : 0,
  });
  try {
    const reply = await call.result;
    if (request.redirect === 'error' && isRedirect(reply)) throw new Error('unexpected redirect');
    const response = buildResponse(reply, call, { url, method, signal, maxReplyBytes });
    if (request.integrity) await checkIntegrity(response.clone(), request.integrity);
    return response;
  } catch (error) {
    call.stop(error as Error);
    throw error instanceof NacosError || signal?.aborted ? error : new TypeError('fetch failed', { cause: error });
  }
}

function buildResponse(
  reply: Reply,
  call: HttpCall,
  { url, method, signal, maxReplyBytes }: { url: string; method: string; signal?: AbortSignal; maxReplyBytes: number },
): Response {
  const { status, statusText } = reply;
  const hasBody = method !== 'HEAD' && !STATUSES_WITHOUT_BODY.has(status);
  // Here and not in the sender, because `fetch` keeps the headers of the compressed form.
  const content = decompress(reply.body as Readable, reply.headers['content-encoding']);
  let size = 0;
  let limit = Infinity;
  const count = (bytes: number): unknown => (size += bytes) > limit && content.destroy(replyTooLargeError(limit));
  const body = hasBody ? toWebBody(content, count) : null;
  if (!hasBody) content.on('error', () => undefined).resume();

  const abort = (): unknown => content.destroy(signal!.reason as Error);
  if (signal) content.on('close', onAbort(signal, abort));

  // Reading the whole body is a part of the call, with its limits. Reading `body` as a stream is not.
  const withinLimits = (reading: Promise<unknown>): Promise<unknown> => {
    limit = maxReplyBytes;
    const { remainingMs } = call;
    const expire = (): unknown => content.destroy(call.timeoutError());
    const timer = remainingMs < Infinity ? setTimeout(expire, Math.max(remainingMs, MIN_READ_MS)) : undefined;
    return reading
      .then((value) => (size > limit ? Promise.reject(replyTooLargeError(limit)) : value))
      .finally(() => clearTimeout(timer));
  };
  const redirected = call.redirectedTo !== undefined;
  const source = { type: 'basic', url: redirected ? formatUrl(call.hop!) : url.split('#', 1)[0], redirected };
  const response = new Response(body, { status, statusText });
  for (const [name, value = []] of Object.entries(reply.headers)) {
    for (const one of [value].flat()) response.headers.append(name, one);
  }
  return complete(response, source, withinLimits);
}

/** The global `fetch` knows the standard's rules for this, and applies them to a blob too. */
async function checkIntegrity(response: Response, integrity: string): Promise<void> {
  const url = URL.createObjectURL(await response.blob());
  await fetch(url, { integrity }).finally(() => URL.revokeObjectURL(url));
}

/** Adds what a `Response` that is made by its constructor lacks, and sends each reading of its whole body through `limit`. */
function complete(response: Response, source: object, limit: (reading: Promise<unknown>) => unknown): Response {
  const base = Response.prototype as unknown as Record<string, (() => Promise<unknown>) | undefined>;
  const define = (name: string, value: unknown): unknown =>
    Object.defineProperty(response, name, { value, writable: true, configurable: true });
  for (const [name, value] of Object.entries(source)) define(name, value);
  for (const name of BODY_READERS) if (base[name]) define(name, () => limit(base[name]!.call(response)));
  define('clone', () => complete(Response.prototype.clone.call(response), source, limit));
  return response;
}
