import axios, { type AxiosError, AxiosHeaders, type InternalAxiosRequestConfig } from 'axios';
import type { IncomingHttpHeaders } from 'node:http';
import { Readable } from 'node:stream';
import { failWhenSilent, type Send, type Sender } from '../../common/http/sender.js';
import { formatUrl } from '../http/redirects.js';
import { hideSecrets } from './axios-errors.js';

/** The options that our own sender lacks. Axios's adapter has them all, at twice the cost. */
const STOCK_OPTIONS = [
  'proxy',
  'socketPath',
  'transport',
  'lookup',
  'family',
  'httpVersion',
  'insecureHTTPParser',
  'maxRate',
  'onUploadProgress',
  'onDownloadProgress',
];

const stockAdapter = axios.getAdapter('http');

export function needsStockAdapter(config: InternalAxiosRequestConfig): boolean {
  const { data, maxBodyLength = -1, maxContentLength = -1, transitional } = config;
  const isPlainBody = !data || typeof data === 'string' || Buffer.isBuffer(data) || data instanceof Readable;
  const isLimited = (limit: number): boolean => limit > -1 && limit < Infinity;
  return (
    !isPlainBody ||
    isLimited(maxBodyLength) ||
    isLimited(maxContentLength) ||
    Boolean((transitional as Record<string, unknown> | undefined)?.advertiseZstdAcceptEncoding) ||
    STOCK_OPTIONS.some((option) => (config as unknown as Record<string, unknown>)[option])
  );
}

/** Sends one request through axios's own adapter. The deadline, retries and redirects stay ours. */
export function stockSender(config: InternalAxiosRequestConfig, own: Sender): Send {
  return async (origin, message, owner) => {
    const controller = new AbortController();
    owner.onAbort = () => controller.abort();
    const hopConfig = {
      ...config,
      baseURL: undefined,
      url: formatUrl({ origin, message }),
      httpAgent: message.httpAgent ?? own.httpAgent,
      httpsAgent: message.httpsAgent ?? own.httpsAgent,
      params: undefined,
      auth: undefined,
      method: message.method,
      headers: new AxiosHeaders(message.headers as Record<string, string>),
      data: message.body,
      responseType: message.stream ? 'stream' : 'arraybuffer',
      signal: controller.signal,
      cancelToken: undefined,
      validateStatus: null,
      maxRedirects: 0,
      timeout: 0,
    } as const;
    const { status, statusText, headers, data, request } = await stockAdapter(hopConfig).catch(rethrow);
    if (message.stream) (data as Readable).on('error', hideSecrets);
    if (message.stream && message.idleMs) failWhenSilent(request, data, message.idleMs);
    return {
      status,
      statusText,
      headers: (headers as AxiosHeaders).toJSON() as IncomingHttpHeaders,
      body: data,
      request,
    };
  };
}

function rethrow(error: AxiosError): never {
  // Axios gives a reply that broke off the same code as one that is past the caller's limit, but with a response.
  if (error.response) Object.assign(error, { code: 'ECONNRESET', response: undefined, status: undefined });
  throw error;
}
