import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';

/** These describe one connection, as do HTTP/2's pseudo-headers. */
const HOP_BY_HOP = /^(?::|proxy-|(?:connection|keep-alive|te|trailer|transfer-encoding|upgrade|http2-settings)$)/;
/** A client could use the last two to lie about itself. */
const SET_BY_GATEWAY = /^(?:x-forwarded-|(?:host|expect|forwarded)$)/;
/** Lists in which the app's middleware and the service each have entries of their own. */
const LISTS = new Set(['set-cookie', 'vary', 'link', 'server-timing', 'access-control-expose-headers']);
const ABSOLUTE_URL = /^(?:https?:)?\/\/([^/?#]*)(.*)$/is;

/** What a client asked for. */
export interface RequestTarget {
  readonly host: string | undefined;
  readonly path: string;
  readonly query: string;
}

/** Express and Fastify shorten `url` for middleware that is mounted on a path. A client may send a whole URL. */
export function parseTarget(request: IncomingMessage & { originalUrl?: string }): RequestTarget {
  const { headers, originalUrl: url = request.url! } = request;
  const [, host = headers.host ?? (headers[':authority'] as string | undefined), rest = url] =
    url[0] === '/' ? [] : (ABSOLUTE_URL.exec(url) ?? []);
  const path = rest.includes('?') ? rest.slice(0, rest.indexOf('?')) : rest;
  return { host, path: path || '/', query: rest.slice(path.length) };
}

export function endToEndHeaders(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  const { connection } = headers;
  const named = connection === 'keep-alive' ? undefined : connection?.toLowerCase().split(/\s*,\s*/);
  const kept: OutgoingHttpHeaders = {};
  for (const name in headers) if (!HOP_BY_HOP.test(name) && !named?.includes(name)) kept[name] = headers[name];
  return kept;
}

/** A header that is dropped stays here as `undefined`, so that `propagate` and `lanes` do not bring it back. */
export function buildRequestHeaders(
  request: IncomingMessage,
  host: string | undefined,
  own: OutgoingHttpHeaders = {},
): OutgoingHttpHeaders {
  const { headers, socket } = request;
  const given = endToEndHeaders(headers);
  // Without this, our sender would ask for a compression that the client cannot read.
  const all: OutgoingHttpHeaders = { 'accept-encoding': 'identity' };
  for (const name in headers) all[name] = SET_BY_GATEWAY.test(name) ? undefined : given[name];
  all['x-forwarded-for'] = append(headers['x-forwarded-for'], socket.remoteAddress);
  all['x-forwarded-host'] = host;
  all['x-forwarded-proto'] = 'encrypted' in socket ? 'https' : 'http';
  all.via = append(given.via, `${request.httpVersionMajor > 1 ? 2 : request.httpVersion} gateway`);
  if (headers.te?.includes('trailers')) all.te = 'trailers';
  if (headers['transfer-encoding']) all.trailer = headers.trailer;
  const hops = countHopsLeft(request);
  if (hops > 0) all['max-forwards'] = String(hops - 1);
  for (const name in own) all[name.toLowerCase()] = own[name];
  return all;
}

/** `NaN` if the client has set no limit. */
export function countHopsLeft({ method, headers }: IncomingMessage): number {
  return method === 'OPTIONS' || method === 'TRACE' ? Number.parseInt(String(headers['max-forwards']), 10) : NaN;
}

function append(list: OutgoingHttpHeaders[string], entry: string | undefined): string | undefined {
  return list && entry ? `${String(list)}, ${entry}` : (entry ?? list?.toString());
}

/** Joins the service's lists with those that the app's middleware has set. Of other headers, the service's wins. */
export function addAppLists(headers: OutgoingHttpHeaders, response: ServerResponse): void {
  for (const name of response.getHeaderNames()) {
    if (!LISTS.has(name) || headers[name] === undefined) continue;
    const entries = [response.getHeader(name), headers[name]].flat() as string[];
    headers[name] = name === 'set-cookie' ? entries : entries.join(', ');
  }
}

/** One resource, as the client and as the service name it. */
export interface Route {
  /** Such as `https://shop.example`. */
  readonly publicOrigin: string;
  readonly publicPath: string;
  /** The names that the service has for itself. */
  readonly serviceHosts: readonly string[];
  readonly servicePath: string;
}

/** Gives the gateway's URL for one that names the instance. The two paths of the route show which prefix stands for which. */
export function rewriteLocation(location: string, route: Route): string {
  const [, host, rest] = ABSOLUTE_URL.exec(location) ?? [];
  if (!route.serviceHosts.some((own) => withoutDefaultPort(own) === withoutDefaultPort(host))) return location;
  const [outer, inner] = [route.publicPath, route.servicePath].map((path) => path.split('/')) as [string[], string[]];
  if (inner.at(-1) === '' && outer.at(-1) !== '') inner.pop();
  while (inner.length > 1 && outer.length > 1 && inner.at(-1) === outer.at(-1)) {
    inner.pop();
    outer.pop();
  }
  const prefix = inner.join('/');
  const isInside = rest!.startsWith(prefix) && '/?#'.includes(rest![prefix.length] ?? '/');
  return route.publicOrigin + (isInside ? outer.join('/') + rest!.slice(prefix.length) : rest);
}

function withoutDefaultPort(host: string | undefined): string | undefined {
  return host?.toLowerCase().replace(/:(?:80|443)$/, '');
}
