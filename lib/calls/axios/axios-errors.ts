import { AxiosError, type AxiosResponse, type InternalAxiosRequestConfig, isAxiosError } from 'axios';
import type { ClientRequest } from 'node:http';
import { hideFields } from '../../common/hide-fields.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import { MAX_REPLY_BYTES } from '../http/service-http.js';

/** They hold the headers and bodies of the call. */
const SECRET_FIELDS = ['config', 'request', 'response'] as const;

/** Keeps headers and bodies out of whatever logs the error. Code can still read them. */
export function hideSecrets<T>(error: T): T {
  // Node's HTTP parser attaches the bytes that it could not read.
  delete (error as { rawPacket?: Buffer } | undefined)?.rawPacket;
  if (!isAxiosError(error)) return error;
  hideFields(error, SECRET_FIELDS);
  if (error.name === 'SyntaxError') {
    // The parser's message quotes the body.
    error.message = 'The reply is not valid JSON';
    Object.assign(error, { stack: `SyntaxError: ${error.message}`, cause: undefined });
  }
  hideSecrets(error.cause);
  return Object.defineProperty(error, 'toJSON', { value: toJSON, writable: true, configurable: true });
}

function toJSON(this: AxiosError): object {
  const { message, name, stack, code, status } = this;
  return { message, name, stack, code, status };
}

/** The error that axios's own adapter gives for a status that the caller does not accept. */
export function statusError(response: AxiosResponse): AxiosError {
  const { status, config, request } = response;
  const code = status >= 400 && status < 500 ? AxiosError.ERR_BAD_REQUEST : AxiosError.ERR_BAD_RESPONSE;
  return new AxiosError(`Request failed with status code ${status}`, code, config, request, response);
}

export function bodyTooLargeError(): AxiosError {
  return new AxiosError('Request body larger than maxBodyLength limit', AxiosError.ERR_BAD_REQUEST);
}

export function contentTooLargeError(limit: number): AxiosError {
  return new AxiosError(`maxContentLength size of ${limit} exceeded`, AxiosError.ERR_BAD_RESPONSE);
}

/** A call that could not be sent keeps its `NacosError`. */
export function toAxiosError(error: unknown, config: InternalAxiosRequestConfig, request?: ClientRequest): unknown {
  if (hasCode(error, 'CALL_TIMEOUT')) {
    const code = config.transitional?.clarifyTimeoutError ? AxiosError.ETIMEDOUT : AxiosError.ECONNABORTED;
    const message = error.message.replace(/ in a call to .*/, '');
    return new AxiosError(config.timeoutErrorMessage || message, code, config, request);
  }
  if (hasCode(error, 'LIMIT_EXCEEDED')) {
    return Object.assign(contentTooLargeError(config.maxContentLength ?? MAX_REPLY_BYTES), { config, request });
  }
  if (error instanceof NacosError) return error;
  // Interceptors send `error.config` again, so it must be the call's own, with the service name.
  if (isAxiosError(error)) return Object.assign(error, { config });
  return AxiosError.from(error, undefined, config, request);
}
