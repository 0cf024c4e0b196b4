import type { AxiosRequestConfig } from 'axios';
import type { OutgoingHttpHeaders } from 'node:http';
import { messageOf } from '../../common/nacos.error.js';
import type { ServiceRequest } from '../http/http-plan.js';
import { redirectError, formatUrl } from '../http/redirects.js';

/** Shows axios's `beforeRedirect` the options that it knows, and takes over what it changes. */
export function adaptRedirectHook(
  hook: NonNullable<AxiosRequestConfig['beforeRedirect']>,
): ServiceRequest['beforeRedirect'] {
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

/** Of `user:password`. */
export function basicAuthorization(credentials: string): string {
  return `Basic ${Buffer.from(credentials).toString('base64')}`;
}
