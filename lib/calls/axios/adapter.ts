import { HttpService } from '@nestjs/axios';
import axios, {
  Axios,
  AxiosError,
  AxiosHeaders,
  type AxiosInstance,
  type AxiosRequestConfig,
  type AxiosResponse,
  type AxiosResponseTransformer,
  CanceledError,
  type InternalAxiosRequestConfig,
} from 'axios';
import type { OutgoingHttpHeaders } from 'node:http';
import { pipeline, type Readable, Transform } from 'node:stream';
import { Observable } from 'rxjs';
import { ACCEPTED_ENCODINGS, CAN_READ_ZSTD } from '../../common/http/reply-stream.js';
import type { Message, Reply } from '../../common/http/sender.js';
import { messageOf } from '../../common/nacos.error.js';
import { checkInput, MAX_TIMER_MS, section } from '../../common/option-schemas.js';
import { isWebStream, type RawBody, readWebBody, toRawBody } from '../http/bodies.js';
import { decodeUtf8, quoteInexactNumbers } from '../http/exact-json.js';
import { formatUrl, redirectError } from '../http/redirects.js';
import { type HttpCall, MAX_REPLY_BYTES, type ServiceHttp, type ServiceRequest } from '../http/service-http.js';
import { parseServiceUrl } from '../http/service-url.js';
import { type NacosRequestConfig, routingEntries } from '../routing.options.js';
import { bodyTooLargeError, contentTooLargeError, hideSecrets, statusError, toAxiosError } from './axios-errors.js';
import { sendThroughAxios } from './connection.js';

type Config = InternalAxiosRequestConfig & NacosRequestConfig;

const routingSchema = section(routingEntries);

/** With no defaults. It joins URLs and writes queries the way that the host's axios does. */
const urls = new Axios({});

/** What makes axios read and write JSON. Its other defaults are the host's, and may hold its credentials. */
const KEPT_DEFAULTS = new Set(['transformRequest', 'transformResponse', 'transitional', 'validateStatus', 'env']);

/** Axios drops the characters that a header cannot carry. */
const NOT_LATIN_1 = /[^\t\x20-\x7e\x80-\xff]+/g;

/** The axios adapter of `NacosHttpService`. */
async function callService(http: ServiceHttp, config: Config): Promise<AxiosResponse> {
  let unwatch: (() => void) | undefined;
  let call: HttpCall | undefined;
  try {
    const raw = readData(config);
    const body = isWebStream(raw?.content) ? await readWebBody(raw.content) : raw?.content;
    call = http.start(buildRequest(http, config, buildHeaders(config, raw), limitUpload(body, config)));
    unwatch = watchCancellation(config, call);
    const reply = await call.result;
    if (!Buffer.isBuffer(reply.body)) {
      // The caller can still cancel while it reads the stream.
      reply.body.once('close', unwatch);
      unwatch = undefined;
    }
    const response = buildResponse(reply, config, call);
    if (config.validateStatus && !config.validateStatus(response.status)) throw statusError(response);
    return response;
  } catch (error) {
    throw hideSecrets(toAxiosError(error, config, call?.request));
  } finally {
    unwatch?.();
  }
}

function buildRequest(
  http: ServiceHttp,
  config: Config,
  headers: OutgoingHttpHeaders,
  body: Message['body'],
): ServiceRequest {
  // Older releases of axios hand over a request that has been cancelled already.
  if (config.signal?.aborted || config.cancelToken?.reason) throw new CanceledError();
  const { service, secure, path } = parseServiceUrl(joinUrl(config));
  const { params, paramsSerializer, maxRedirects, beforeRedirect } = config;
  const timeoutMs = parseTimeout(config);
  return {
    service,
    secure,
    message: {
      method: config.method!.toUpperCase(),
      path: params ? urls.getUri({ url: path, params, paramsSerializer }) : path,
      headers,
      body,
      stream: config.responseType === 'stream',
      idleMs: timeoutMs,
      decompress: config.decompress,
      maxBytes: readLimit(config.maxContentLength ?? MAX_REPLY_BYTES),
      agents: config,
    },
    options: config.nacos
      ? { ...checkInput(routingSchema, config.nacos, 'The nacos option'), timeoutMs }
      : { timeoutMs },
    maxRedirects,
    beforeRedirect: beforeRedirect && adaptRedirectHook(beforeRedirect),
    send: sendThroughAxios(config, http.sender),
  };
}

function joinUrl({ baseURL, url = '', allowAbsoluteUrls }: Config): string {
  if (!baseURL) return String(url);
  // Axios would refuse the scheme.
  const asHttp = (text: string): string => text.replace(/^lb:/i, 'http:');
  return urls.getUri({ baseURL: asHttp(baseURL), url: asHttp(url), allowAbsoluteUrls });
}

function parseTimeout({ timeout }: Config): number {
  const timeoutMs = typeof timeout === 'string' ? parseInt(timeout, 10) : (timeout ?? 0);
  if (timeoutMs >= 0) return Math.min(timeoutMs, MAX_TIMER_MS);
  throw new AxiosError('error trying to parse `config.timeout` to int', AxiosError.ERR_BAD_OPTION_VALUE);
}

/** A header that is `false` or `null` is not sent. */
function buildHeaders({ headers: given, auth, transitional }: Config, raw?: RawBody): OutgoingHttpHeaders {
  if (raw?.type) given.setContentType(raw.type, true).setContentLength(raw.length ?? false, true);
  if (CAN_READ_ZSTD && transitional?.advertiseZstdAcceptEncoding) {
    given.set('Accept-Encoding', `${ACCEPTED_ENCODINGS}, zstd`, false);
  }
  given.set('User-Agent', `axios/${axios.VERSION}`, false);
  const headers: OutgoingHttpHeaders = {};
  for (const name of Object.keys(given)) {
    const value = given[name] as string | string[] | false | null | undefined;
    if (value != null && value !== false)
      headers[name] = typeof value === 'string' ? value.replace(NOT_LATIN_1, '') : value;
  }
  if (auth) headers.authorization = basicAuthorization(`${auth.username ?? ''}:${auth.password ?? ''}`);
  return headers;
}

/** Of `user:password`. */
function basicAuthorization(credentials: string): string {
  return `Basic ${Buffer.from(credentials).toString('base64')}`;
}

/** In axios, -1 means none. */
function readLimit(limit = -1): number {
  return limit > -1 ? limit : Infinity;
}

function limitUpload(body: Message['body'], { maxBodyLength }: Config): Message['body'] {
  const limit = readLimit(maxBodyLength);
  if (Buffer.isBuffer(body) && body.length > limit) throw bodyTooLargeError();
  return body && !Buffer.isBuffer(body) ? limitStream(body, limit, bodyTooLargeError) : body;
}

function limitStream(body: Readable, limit: number, createError: (limit: number) => Error): Readable {
  if (limit === Infinity) return body;
  let size = 0;
  const limited = new Transform({
    transform: (chunk: Buffer, _, done) =>
      done((size += chunk.length) > limit ? hideSecrets(createError(limit)) : null, chunk),
  });
  // A failure reaches the reader through the last stream.
  return pipeline(body, limited, () => undefined);
}

function readData({ data }: Config): RawBody | undefined {
  if (!data) return undefined;
  const raw = typeof data === 'string' ? { content: Buffer.from(data) } : toRawBody(data);
  if (raw) return raw;
  const message = 'Data after transformation must be a string, an ArrayBuffer, a Buffer, or a Stream';
  throw new AxiosError(message, AxiosError.ERR_BAD_REQUEST);
}

function watchCancellation(config: Config, call: HttpCall): () => void {
  const { signal, cancelToken } = config;
  const cancel = (reason?: unknown): void => {
    const error = reason instanceof CanceledError ? reason : Object.assign(new CanceledError(), { config });
    call.stop(hideSecrets(error));
  };
  signal?.addEventListener?.('abort', cancel);
  cancelToken?.subscribe(cancel);
  return () => {
    signal?.removeEventListener?.('abort', cancel);
    cancelToken?.unsubscribe(cancel);
  };
}

function buildResponse(reply: Reply, config: Config, { hop }: HttpCall): AxiosResponse {
  const { status, statusText, body, request } = reply;
  // Where users of axios look for the last URL of a chain of redirects.
  const { res } = (request ?? {}) as { res?: { responseUrl?: string } };
  if (res) res.responseUrl = formatUrl(hop!);
  // Node has checked the headers already. The constructor would check each again.
  const headers = Object.assign(new AxiosHeaders(), reply.headers as Record<string, string>);
  return { status, statusText, headers, config, request, data: decodeData(body, config) };
}

function decodeData(
  body: Reply['body'],
  { responseType, responseEncoding = 'utf8', maxContentLength }: Config,
): unknown {
  if (!Buffer.isBuffer(body)) return limitStream(body, readLimit(maxContentLength), contentTooLargeError);
  if (responseType === 'arraybuffer') return body;
  return responseEncoding === 'utf8'
    ? decodeUtf8(body).replace(/^\ufeff/, '')
    : body.toString(responseEncoding as BufferEncoding);
}

/** Shows axios's `beforeRedirect` the options that it knows, and takes over what it changes. */
function adaptRedirectHook(hook: NonNullable<AxiosRequestConfig['beforeRedirect']>): ServiceRequest['beforeRedirect'] {
  return (next, from, reply) => {
    const { href, protocol, host, pathname, search } = new URL(formatUrl(next));
    const { method, path } = next.message;
    const headers: OutgoingHttpHeaders = { ...next.message.headers };
    const address = { hostname: next.origin.host, port: String(next.origin.port) };
    const options = { href, protocol, host, ...address, pathname, search, path, method, headers, auth: '' };
    const before = { url: formatUrl(from), method: from.message.method, headers: from.message.headers };
    try {
      (hook as (...args: unknown[]) => void)(options, { headers: reply.headers, statusCode: reply.status }, before);
    } catch (error) {
      throw redirectError('ERR_FR_REDIRECTION_FAILURE', `Redirected request failed: ${messageOf(error)}`);
    }
    if (options.auth) options.headers.authorization = basicAuthorization(options.auth);
    return {
      origin: { secure: options.protocol === 'https:', host: options.hostname, port: Number(options.port) },
      message: { ...next.message, method: options.method, path: options.path, headers: options.headers },
    };
  };
}

/** Lets axios's own transformer decide what is JSON, but keeps it from rounding numbers. */
function keepingNumbers(transform: AxiosResponseTransformer): AxiosResponseTransformer {
  return function (data: unknown, ...rest) {
    const exact = typeof data === 'string' ? quoteInexactNumbers(data) : data;
    const result: unknown = transform.call(this, exact, ...rest);
    return result === exact ? data : result;
  };
}

/** An `HttpService` whose adapter turns service names into instances, so that interceptors run once a call. */
export class AxiosClient extends HttpService {
  private isShared = false;

  constructor(private readonly http: ServiceHttp) {
    super(createInstance(http));
  }

  /** The instance, with the defaults that only its users need. Axios copies every default for each request. */
  share(): AxiosInstance {
    const { defaults, interceptors } = this.axiosRef;
    if (!this.isShared) {
      const { httpAgent, httpsAgent } = this.http.sender;
      Object.assign(defaults, { httpAgent, httpsAgent });
      Object.assign(defaults.headers, { get: {}, head: {}, delete: {}, post: {}, put: {}, patch: {} });
      // For the errors that axios makes outside its adapter. It runs before the user's interceptors, which may log them.
      interceptors.response.use(undefined, (error: unknown) => Promise.reject(hideSecrets(error)));
    }
    this.isShared = true;
    return this.axiosRef;
  }

  /** The base class never aborts a request for a stream. Until a stream is handed over, nobody else can. */
  override request<T>(config: NacosRequestConfig): Observable<AxiosResponse<T>> {
    return new Observable((subscriber) => {
      const { token, cancel } = axios.CancelToken.source();
      let isSettled = false;
      this.axiosRef.request<T>({ ...config, cancelToken: config.cancelToken ?? token }).then(
        (response) => {
          isSettled = true;
          subscriber.next(response);
          subscriber.complete();
        },
        (error: unknown) => {
          isSettled = true;
          subscriber.error(hideSecrets(error));
        },
      );
      return () => isSettled || cancel();
    });
  }
}

function createInstance(http: ServiceHttp): AxiosInstance {
  const instance = axios.create();
  const { defaults } = instance;
  for (const key of Object.keys(defaults)) if (!KEPT_DEFAULTS.has(key)) Reflect.deleteProperty(defaults, key);
  Object.assign(defaults, {
    adapter: (config: InternalAxiosRequestConfig) => callService(http, config),
    headers: { common: { Accept: 'application/json, text/plain, */*' } },
    proxy: false,
    transformResponse: [defaults.transformResponse ?? []].flat().map(keepingNumbers),
    timeout: http.settings.timeoutMs,
  });
  return instance;
}
