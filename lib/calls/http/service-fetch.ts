import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { decompress, replyTooLargeError } from '../../common/http/reply-stream.js';
import { NacosError } from '../../common/nacos.error.js';
import type { Reply } from '../../common/http/sender.js';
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

/** What a `Response` that is made by its constructor lacks. */
interface ResponseSource {
  readonly url: string;
  readonly redirected: boolean;
  /** Holds the reading of a whole body to the call's deadline and size limit. */
  readonly withinLimits: (reading: Promise<unknown>) => Promise<unknown>;
}

const BODY_READERS = ['arrayBuffer', 'blob', 'bytes', 'formData', 'json', 'text'];
const SOURCE = Symbol('source');
type ServiceResponse = Response & { [SOURCE]: ResponseSource };
let servicePrototype: object | undefined;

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
  const started = http.start({
    service,
    secure,
    message: { method, path, headers, body, stream: true, idleMs: timeoutMs, decompress: false },
    options: { ...routing, signal },
    maxRedirects: request.redirect === 'follow' ? MAX_REDIRECTS : 0,
  });
  try {
    const reply = await started.call.result;
    if (request.redirect === 'error' && isRedirect(reply)) throw new Error('unexpected redirect');
    const response = buildResponse(reply, started, { url, method, signal, maxReplyBytes });
    if (request.integrity) await checkIntegrity(response.clone(), request.integrity);
    return response;
  } catch (error) {
    started.call.stop(error as Error);
    throw error instanceof NacosError || signal?.aborted ? error : new TypeError('fetch failed', { cause: error });
  }
}

function buildResponse(
  reply: Reply,
  { call, plan }: HttpCall,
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

  const abort = (): void => void content.destroy(signal!.reason as Error);
  signal?.addEventListener('abort', abort);
  content.on('close', () => signal?.removeEventListener('abort', abort));

  // Reading the whole body is a part of the call, with its limits. Reading `body` as a stream is not.
  const withinLimits: ResponseSource['withinLimits'] = (reading) => {
    limit = maxReplyBytes;
    const { remainingMs } = call;
    const expire = (): unknown => content.destroy(call.timeoutError());
    const timer = remainingMs < Infinity ? setTimeout(expire, Math.max(remainingMs, MIN_READ_MS)) : undefined;
    return reading
      .then((value) => (size > limit ? Promise.reject(replyTooLargeError(limit)) : value))
      .finally(() => clearTimeout(timer));
  };
  const redirected = plan.redirectedTo !== undefined;
  const source = { url: redirected ? formatUrl(plan.hop!) : url.split('#', 1)[0]!, redirected, withinLimits };
  return addSource(new Response(body, { status, statusText, headers: toHeaderPairs(reply.headers) }), source);
}

/** The global `fetch` knows the standard's rules for this, and applies them to a blob too. */
async function checkIntegrity(response: Response, integrity: string): Promise<void> {
  const url = URL.createObjectURL(await response.blob());
  await fetch(url, { integrity }).finally(() => URL.revokeObjectURL(url));
}

function toHeaderPairs(headers: IncomingHttpHeaders): [string, string][] {
  return Object.entries(headers).flatMap(([name, value = []]) =>
    [value].flat().map((one): [string, string] => [name, one]),
  );
}

function addSource(response: Response, source: ResponseSource): Response {
  // Built on first use, because naming the global `Response` makes Node load its whole `fetch`.
  servicePrototype ??= buildPrototype();
  return Object.assign(Object.setPrototypeOf(response, servicePrototype) as Response, { [SOURCE]: source });
}

function buildPrototype(): object {
  const base = Response.prototype as unknown as Record<string, ((this: Response) => Promise<unknown>) | undefined>;
  const prototype = {
    type: 'basic',
    get url(): string {
      return (this as ServiceResponse)[SOURCE].url;
    },
    get redirected(): boolean {
      return (this as ServiceResponse)[SOURCE].redirected;
    },
    clone(this: ServiceResponse): Response {
      return addSource(Response.prototype.clone.call(this), this[SOURCE]);
    },
  };
  for (const name of BODY_READERS.filter((reader) => base[reader])) {
    Reflect.set(prototype, name, function (this: ServiceResponse) {
      return this[SOURCE].withinLimits(base[name]!.call(this));
    });
  }
  return Object.setPrototypeOf(prototype, base) as object;
}
