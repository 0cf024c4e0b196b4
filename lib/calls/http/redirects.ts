import { isUtf8 } from 'node:buffer';
import { Stream } from 'node:stream';
import { authorityOf, parseServiceId } from '../../transport/protocol/instance.js';
import { type Message, type Origin, parseOrigin, type Reply } from '../../common/http/sender.js';
import { pathWithQuery, withoutPort } from './service-url.js';

/** One request of a chain of redirects. */
export interface Hop {
  readonly origin: Origin;
  readonly message: Message;
}

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
/** The body cannot be read without these, so they go wherever it goes. */
const DESCRIBES_BODY = /^(?:content-(?:type|length|encoding|language)|transfer-encoding)$/i;

export function isRedirect({ status, headers }: Reply): boolean {
  return REDIRECTS.has(status) && headers.location !== undefined;
}

export function isSameOrigin(a: Origin, b: Origin): boolean {
  return a.host === b.host && a.port === b.port && a.secure === b.secure;
}

export function formatUrl({ origin: { secure, host, port }, message }: Hop): string {
  return `${secure ? 'https' : 'http'}://${authorityOf({ ip: host, port })}${message.path}`;
}

function turnsIntoGet({ message: { method } }: Hop, { status }: Reply): boolean {
  return status === 303 ? method !== 'HEAD' : status < 303 && method === 'POST';
}

/** Whether a redirect asks again for a streamed body, which is used up. */
export function needsUsedStream(from: Hop, reply: Reply): boolean {
  return from.message.body instanceof Stream && !turnsIntoGet(from, reply);
}

/** The service's own name stands for the instance that was called. None of the caller's headers goes to any other host. */
export function nextHop(from: Hop, reply: Reply, service: string, instance: Origin): Hop {
  // Node reads a header as Latin-1, but servers write a Location in UTF-8.
  const bytes = Buffer.from(reply.headers.location!, 'latin1');
  const location = bytes.toString(isUtf8(bytes) ? 'utf8' : 'latin1');
  const url = URL.canParse(location, formatUrl(from)) && new URL(location, formatUrl(from));
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw redirectError('ERR_FR_REDIRECTION_FAILURE', 'Redirected request failed: the Location is not an HTTP URL');
  }
  const isByName = url.hostname === withoutPort(parseServiceId(service).name).toLowerCase();
  const origin = isByName ? { ...instance, secure: instance.secure || url.protocol === 'https:' } : parseOrigin(url);
  const becomesGet = turnsIntoGet(from, reply);
  const staysOnHost = isByName || isSameOrigin(origin, from.origin);
  const isKept = (name: string): boolean => (DESCRIBES_BODY.test(name) ? !becomesGet : staysOnHost);
  const headers = Object.fromEntries(Object.entries(from.message.headers).filter(([name]) => isKept(name)));
  const asGet = becomesGet && { method: 'GET', body: undefined };
  return { origin, message: { ...from.message, path: pathWithQuery(url), headers, ...asGet } };
}

export function redirectError(code: string, message: string): Error {
  return Object.assign(new Error(message), { code });
}
