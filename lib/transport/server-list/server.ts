import { isIPv4, isIPv6, SocketAddress } from 'node:net';
import { quote } from '../../common/log.js';

/** A Nacos node, or a replica of this app. */
export interface Server {
  /** A name or an IP address, with no brackets. */
  readonly host: string;
  /** The HTTP port. */
  readonly port: number;
  /** Only when the address was a URL: whether it was `https`. */
  readonly secure?: boolean;
  /** Only when the address had a path. */
  readonly contextPath?: string;
}

export const DEFAULT_PORT = 8848;
/** Stands for a port that was left out, until `withDefaultPort` fills it in. */
export const NO_PORT = 0;

const SEPARATORS = /[\s,;，；、]+/;
const ADDRESS = /^(?:(?<scheme>[a-z]+):\/\/)?(?<host>\[[^\]]*\]|[^:/]*)(?::(?<port>[^/]*))?(?<path>\/.*)?$/i;
const HOST_NAME = /^[\w-]{1,63}(?:\.[\w-]{1,63})*\.?$/;
/** Resolvers read `8848`, `10.1` and `010.0.0.1` as IPv4 addresses that nobody meant. */
const ENDS_IN_NUMBER = /(?:^|\.)(?:\d+|0x[\da-f]*)\.?$/i;
const PATH = /^(?:\/(?!\.\.?(?:\/|$))[\w.~-]+)*$/;
const SCHEME_PORTS = new Map([
  ['http', 80],
  ['https', 443],
]);

/** `host:port`, with brackets around an IPv6 address. */
export function addressOf({ host, port }: Pick<Server, 'host' | 'port'>): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** `/nacos` from `nacos`, `/nacos` or `/nacos/`, and the empty text from `/`. */
export function parseContextPath(text: string): string | undefined {
  const path = `/${text.replace(/^\//, '')}`.replace(/\/$/, '');
  return PATH.test(path) ? path : undefined;
}

/** Reads a list in any of the ways that people type one, without repeats. Throws on the first bad address. */
export function parseServers(text: string, defaultPort: number = DEFAULT_PORT): Server[] {
  // First and for the whole text, since a password may hold a separator, and no part of it may be quoted.
  if (text.includes('@')) throw new Error('an address has a user name or password in it');
  const entries = text.split(SEPARATORS).filter(Boolean);
  return withoutRepeats(entries.map((entry) => parseServer(entry, defaultPort)));
}

export function withDefaultPort(servers: readonly Server[], port: number): Server[] {
  return withoutRepeats(servers.map((each) => (each.port === NO_PORT ? Object.freeze({ ...each, port }) : each)));
}

function withoutRepeats(servers: readonly Server[]): Server[] {
  return [...new Map(servers.map((server) => [addressOf(server), server])).values()];
}

function parseServer(entry: string, defaultPort: number): Server {
  if (/[?#]/.test(entry)) throw new Error('an address has a ? or # part');
  const invalid = (why: string): Error => new Error(`${quote(entry)} ${why}`);
  // Counting colons first saves each start the milliseconds that Node takes to compile its IPv6 pattern.
  if (entry.split(':').length > 2 && isIPv6(entry))
    throw invalid('needs brackets around its IPv6 address, as in [::1]:8848');
  const parts = ADDRESS.exec(entry.replaceAll('：', ':'))?.groups ?? {};

  const scheme = parts.scheme?.toLowerCase();
  if (scheme && !SCHEME_PORTS.has(scheme)) throw invalid('must start with http://, https:// or the host');
  const host = parseHost(parts.host ?? '');
  if (!host) throw invalid('has no valid host');
  const port = parts.port === undefined ? (SCHEME_PORTS.get(scheme ?? '') ?? defaultPort) : parsePort(parts.port);
  if (port === undefined) throw invalid('needs a port from 1 to 65535');
  // Browsers add a slash to a URL, so a lone slash does not mean that there is no context path.
  const contextPath = parseContextPath(parts.path ?? '');
  if (contextPath === undefined) throw invalid('has a path that is no context path');

  return Object.freeze({
    host,
    port,
    ...(scheme && { secure: scheme === 'https' }),
    ...(contextPath && { contextPath }),
  });
}

function parseHost(text: string): string | undefined {
  const host = text.toLowerCase();
  if (host.startsWith('[')) return parseIpv6(host.slice(1, -1));
  return isIPv4(host) || (HOST_NAME.test(host) && !ENDS_IN_NUMBER.test(host)) ? host : undefined;
}

/** In its one shortest spelling, since addresses are compared as text. No URL can hold a zone such as `%eth0`. */
function parseIpv6(address: string): string | undefined {
  if (!isIPv6(address) || address.includes('%')) return undefined;
  return new SocketAddress({ address, family: 'ipv6' }).address;
}

function parsePort(text: string): number | undefined {
  return /^\d{1,5}$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535 ? Number(text) : undefined;
}
