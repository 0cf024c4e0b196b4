import axios, {
  Axios,
  AxiosError,
  AxiosHeaders,
  type AxiosResponse,
  CanceledError,
  type InternalAxiosRequestConfig,
} from 'axios';
import type { OutgoingHttpHeaders } from 'node:http';
import { type Readable, Stream } from 'node:stream';
import { MAX_TIMER_MS } from '../../common/option-schemas.js';
import type { Reply } from '../../common/http/sender.js';
import type { ServiceRequest } from '../http/http-plan.js';
import { formatUrl } from '../http/redirects.js';
import type { HttpCall, ServiceHttp } from '../http/service-http.js';
import { parseServiceUrl } from '../http/service-url.js';
import { checkRouting, type NacosRequestConfig } from '../routing.options.js';
import { hideSecrets, statusError, toAxiosError } from './axios-errors.js';
import { basicAuthorization, adaptRedirectHook } from './before-redirect.js';
import { needsStockAdapter, stockSender } from './stock-adapter.js';

export type Config = InternalAxiosRequestConfig & NacosRequestConfig;

/** With no defaults. It joins URLs and writes queries the way that the host's axios does. */
const urls = new Axios({});

/** The axios adapter of `NacosHttpService`. */
export async function callService(http: ServiceHttp, config: Config): Promise<AxiosResponse> {
  let unwatch: (() => void) | undefined;
  let started: HttpCall | undefined;
  try {
    started = http.start(buildRequest(config, http));
    unwatch = watchCancellation(config, started);
    const reply = await started.call.result;
    if (!Buffer.isBuffer(reply.body)) {
      // The caller can still cancel while it reads the stream.
      reply.body.once('close', unwatch);
      unwatch = undefined;
    }
    const response = buildResponse(reply, config, started);
    if (config.validateStatus && !config.validateStatus(response.status)) throw statusError(response);
    return response;
  } catch (error) {
    throw hideSecrets(toAxiosError(error, config, started?.call.request));
  } finally {
    unwatch?.();
  }
}

function buildRequest(config: Config, http: ServiceHttp): ServiceRequest {
  // Older releases of axios hand over a request that has been cancelled already.
  if (config.signal?.aborted || config.cancelToken?.reason) throw new CanceledError();
  const { service, secure, path } = parseServiceUrl(joinUrl(config));
  const { params, paramsSerializer, maxRedirects, beforeRedirect } = config;
  const timeoutMs = parseTimeout(config);
  const usesStock = needsStockAdapter(config);
  return {
    service,
    secure,
    message: {
      method: config.method!.toUpperCase(),
      path: params ? urls.getUri({ url: path, params, paramsSerializer }) : path,
      headers: buildHeaders(config),
      body: toBody(config.data),
      stream: config.responseType === 'stream',
      idleMs: timeoutMs,
      decompress: config.decompress,
      httpAgent: config.httpAgent,
      httpsAgent: config.httpsAgent,
    },
    options: config.nacos ? { ...checkRouting(config.nacos), timeoutMs } : { timeoutMs },
    maxRedirects,
    beforeRedirect: beforeRedirect && adaptRedirectHook(beforeRedirect),
    send: usesStock ? stockSender(config, http.sender) : undefined,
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
function buildHeaders({ headers: given, auth }: Config): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  let hasUserAgent = false;
  for (const name of Object.keys(given)) {
    const value = given[name] as string | string[] | false | null | undefined;
    hasUserAgent ||= value !== undefined && name.toLowerCase() === 'user-agent';
    if (value != null && value !== false) headers[name] = typeof value === 'string' ? asLatin1(value) : value;
  }
  if (!hasUserAgent) headers['User-Agent'] = `axios/${axios.VERSION}`;
  if (auth) headers.authorization = basicAuthorization(`${auth.username ?? ''}:${auth.password ?? ''}`);
  return headers;
}

/** Axios drops the characters that a header cannot carry. */
function asLatin1(value: string): string {
  return value.replace(/[^\t\x20-\x7e\x80-\xff]+/g, '');
}

/** A form or a blob is sent by axios's own adapter. Like a stream, it is not sent twice. */
function toBody(data: unknown): Buffer | Readable | undefined {
  if (!data) return undefined;
  if (typeof data === 'string') return Buffer.from(data);
  if (data instanceof Stream || Buffer.isBuffer(data)) return data as Buffer | Readable;
  return Object.prototype.toString.call(data) === '[object ArrayBuffer]'
    ? Buffer.from(data as ArrayBuffer)
    : (data as Readable);
}

function watchCancellation(config: Config, { call }: HttpCall): () => void {
  const { signal, cancelToken } = config;
  const cancel = (reason?: unknown): void => {
    const error = reason instanceof CanceledError ? reason : Object.assign(new CanceledError(), { config });
    if (call.isOver) call.onAbort?.(hideSecrets(error));
    else call.cancel(error);
  };
  signal?.addEventListener?.('abort', cancel);
  cancelToken?.subscribe(cancel);
  return () => {
    signal?.removeEventListener?.('abort', cancel);
    cancelToken?.unsubscribe(cancel);
  };
}

function buildResponse(reply: Reply, config: Config, { plan }: HttpCall): AxiosResponse {
  const { status, statusText, body, request } = reply;
  // Where users of axios look for the last URL of a chain of redirects.
  const { res } = (request ?? {}) as { res?: { responseUrl?: string } };
  if (res) res.responseUrl = formatUrl(plan.hop!);
  // Node has checked the headers already. The constructor would check each again.
  const headers = Object.assign(new AxiosHeaders(), reply.headers as Record<string, string>);
  return { status, statusText, headers, config, request, data: decodeData(body, config) };
}

function decodeData(body: Reply['body'], { responseType, responseEncoding = 'utf8' }: Config): unknown {
  if (!Buffer.isBuffer(body) || responseType === 'arraybuffer') return body;
  const text = body.toString(responseEncoding as BufferEncoding);
  return responseEncoding === 'utf8' && text.charCodeAt(0) === 0xfeff ? text.slice(1) : text;
}
