import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from 'node:http';

/** These describe one connection, as do HTTP/2's pseudo-headers. */
const HOP_BY_HOP = /^(?::.*|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|http2-settings)$/;
/** A client could use the last two to lie about itself. */
const SET_BY_PROXY = /^(?:host|expect|forwarded|x-forwarded-.*)$/;

export function endToEndHeaders(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  const named = headers.connection?.toLowerCase().split(/\s*,\s*/) ?? [];
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name) && !named.includes(name)),
  );
}

export function forwardedHeaders(request: IncomingMessage, own: OutgoingHttpHeaders = {}): OutgoingHttpHeaders {
  const { headers, socket } = request;
  const all = [
    // Without this, our sender would ask for a compression that the client cannot read.
    ['accept-encoding', 'identity'],
    ...Object.entries(endToEndHeaders(headers)).filter(([name]) => !SET_BY_PROXY.test(name)),
    ['x-forwarded-for', [headers['x-forwarded-for'], socket.remoteAddress].filter(Boolean).join(', ')],
    ['x-forwarded-host', headers.host ?? headers[':authority']],
    ['x-forwarded-proto', 'encrypted' in socket ? 'https' : 'http'],
    ...Object.entries(own).map(([name, value]) => [name.toLowerCase(), value] as const),
  ] as const;
  return Object.fromEntries([...new Map(all)].filter(([, value]) => value !== undefined));
}
