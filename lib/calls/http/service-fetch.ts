import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { NacosError } from '../../common/nacos.error.js';
import type { Reply } from '../../common/http/sender.js';
import { checkRequestOptions, type NacosRequestInit } from '../routing.options.js';
import { formatUrl, isRedirect } from './redirects.js';
import type { HttpCall, ServiceHttp } from './service-http.js';
import { parseServiceUrl } from './service-url.js';
import { readWebBody, toWebBody } from './web-body.js';

export type ServiceFetch = (input: string | URL | Request, init?: NacosRequestInit) => Promise<Response>;

/** The least time that reading a body gets, even after the deadline. */
const MIN_READ_MS = 100;
const STATUSES_WITHOUT_BODY = new Set([204, 205, 304]);
/** These belong to one connection. A gateway that forwards a request's headers would otherwise send them on. */
const CONNECTION_HEADERS = new Set(['host', 'connection', 'keep-alive', 'transfer-encoding', 'expect']);

/** What a `Response` that is made by its constructor lacks. */
interface ResponseSource {
  readonly url: string;
  readonly redirected: boolean;
  /** Holds the reading of a whole body to the call's deadline. */
  readonly withinDeadline: <T>(reading: Promise<T>) => Promise<T>;
}

type Body = ReadableStream<Uint8Array> | null;
type ResponseClass = new (body: Body, init: ResponseInit, source: ResponseSource) => Response;
type BodyReader = 'arrayBuffer' | 'blob' | 'bytes' | 'formData' | 'json' | 'text';

/** Node's types declare the readers as fields, which a subclass could not override with methods. */
interface BaseResponse extends Omit<Response, BodyReader | 'url' | 'redirected'> {
  arrayBuffer(): Promise<ArrayBuffer>;
  blob(): Promise<Blob>;
  formData(): Promise<FormData>;
  json(): Promise<unknown>;
  text(): Promise<string>;
}

let ServiceResponse: ResponseClass | undefined;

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
  const { timeoutMs = http.settings.timeoutMs } = routing;
  const headers = Object.fromEntries([...request.headers].filter(([name]) => !CONNECTION_HEADERS.has(name)));
  const body = await readWebBody(request.body);
  const started = http.start({
    service,
    secure,
    message: { method: request.method.toUpperCase(), path, headers, body, stream: true, idleMs: timeoutMs },
    options: { ...routing, signal },
    maxRedirects: request.redirect === 'follow' ? undefined : 0,
  });
  try {
    const reply = await started.call.result;
    if (request.redirect === 'error' && isRedirect(reply)) throw new Error('unexpected redirect');
    return buildResponse(reply, started, url, request, signal);
  } catch (error) {
    started.call.onAbort?.(error as Error);
    throw error instanceof NacosError || signal?.aborted ? error : new TypeError('fetch failed', { cause: error });
  }
}

function buildResponse(
  reply: Reply,
  { call, plan }: HttpCall,
  url: string,
  request: Request,
  signal?: AbortSignal,
): Response {
  const { status, statusText } = reply;
  const content = reply.body as Readable;
  const hasBody = request.method !== 'HEAD' && !STATUSES_WITHOUT_BODY.has(status);
  const body = hasBody ? toWebBody(content) : null;
  if (!hasBody) content.on('error', () => undefined).resume();

  const abort = (): void => void content.destroy((signal ?? request.signal).reason as Error);
  signal?.addEventListener('abort', abort);
  content.on('close', () => signal?.removeEventListener('abort', abort));

  // Reading the whole body is a part of the call, with its deadline. Reading `body` as a stream is not.
  const withinDeadline = <T>(reading: Promise<T>): Promise<T> => {
    const { remainingMs } = call;
    const expire = (): unknown => content.destroy(call.timeoutError());
    const timer = remainingMs < Infinity ? setTimeout(expire, Math.max(remainingMs, MIN_READ_MS)) : undefined;
    return reading.finally(() => clearTimeout(timer));
  };
  const redirected = plan.redirectedTo !== undefined;
  const source = { url: redirected ? formatUrl(plan.hop!) : url, redirected, withinDeadline };
  return createResponse(body, { status, statusText, headers: toHeaderPairs(reply.headers) }, source);
}

function toHeaderPairs(headers: IncomingHttpHeaders): [string, string][] {
  return Object.entries(headers).flatMap(([name, value = []]) =>
    [value].flat().map((one): [string, string] => [name, one]),
  );
}

function createResponse(body: Body, init: ResponseInit, source: ResponseSource): Response {
  // Defined on first use, because naming the global `Response` makes Node load its whole `fetch`.
  ServiceResponse ??= defineResponseClass();
  return new ServiceResponse(body, init, source);
}

function defineResponseClass(): ResponseClass {
  const Base: new (body: Body, init: ResponseInit) => BaseResponse = Response;
  return class extends Base {
    constructor(
      body: Body,
      init: ResponseInit,
      private readonly source: ResponseSource,
    ) {
      super(body, init);
    }

    get url(): string {
      return this.source.url;
    }

    get redirected(): boolean {
      return this.source.redirected;
    }

    override arrayBuffer(): Promise<ArrayBuffer> {
      return this.source.withinDeadline(super.arrayBuffer());
    }

    override blob(): Promise<Blob> {
      return this.source.withinDeadline(super.blob());
    }

    async bytes(): Promise<Uint8Array<ArrayBuffer>> {
      return new Uint8Array(await this.arrayBuffer());
    }

    override formData(): Promise<FormData> {
      return this.source.withinDeadline(super.formData());
    }

    override json(): Promise<unknown> {
      return this.source.withinDeadline(super.json());
    }

    override text(): Promise<string> {
      return this.source.withinDeadline(super.text());
    }
  };
}
