import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from 'node:http';

/** These describe one connection, as do HTTP/2's pseudo-headers. */
const HOP_BY_HOP = /^(?::.*|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|http2-settings)$/;
/** A client could use the last two to lie about itself. */
const SET_BY_PROXY = /^(?:host|expect|forwarded|x-forwarded-.*)$/;

export function endToEndHeaders(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  const named = headers.connection?.toLowerCase().split(/\s*,\s*/) ?? [];
  const kept: OutgoingHttpHeaders = {};
  for (const name in headers) if (!HOP_BY_HOP.test(name) && !named.includes(name)) kept[name] = headers[name];
  return kept;
}

export function forwardedHeaders(request: IncomingMessage, own: OutgoingHttpHeaders = {}): OutgoingHttpHeaders {
  const { headers, socket } = request;
  const given = endToEndHeaders(headers);
  // Without this, our sender would ask for a compression that the client cannot read.
  const all: OutgoingHttpHeaders = { 'accept-encoding': 'identity' };
  for (const name in given) if (!SET_BY_PROXY.test(name)) all[name] = given[name];
  all['x-forwarded-for'] = [headers['x-forwarded-for'], socket.remoteAddress].filter(Boolean).join(', ');
  all['x-forwarded-host'] = headers.host ?? headers[':authority'];
  all['x-forwarded-proto'] = 'encrypted' in socket ? 'https' : 'http';
  for (const name in own) all[name.toLowerCase()] = own[name];
  for (const name in all) if (all[name] === undefined) delete all[name];
  return all;
}
