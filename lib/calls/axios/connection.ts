import { AxiosError, type AxiosProxyConfig, type AxiosRequestConfig, type LookupAddress } from 'axios';
import http, { type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import http2, { type ClientHttp2Session } from 'node:http2';
import https, { type Agent, type RequestOptions } from 'node:https';
import { isIP, type LookupFunction } from 'node:net';
import { resolve } from 'node:path';
import tls from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { OpenRequest } from '../../common/http/sender.js';
import { authorityOf } from '../../transport/protocol/instance.js';

type OnResponse = Parameters<OpenRequest>[1];

/** Opens one request with the axios options that concern its connection. */
export function openConnection(
  config: AxiosRequestConfig,
  options: RequestOptions,
  onResponse: OnResponse,
): ClientRequest {
  const { family, lookup, socketPath, insecureHTTPParser, proxy, httpVersion = 1 } = config;
  options.agent = (options.protocol === 'https:' ? config.httpsAgent : config.httpAgent) ?? options.agent;
  if (family) options.family = family;
  if (lookup) options.lookup = adaptLookup(lookup);
  if (insecureHTTPParser) options.insecureHTTPParser = true;
  if (socketPath) options.socketPath = checkSocketPath(socketPath, config);
  if (Number(httpVersion) !== 1) return openHttp2(config, options, onResponse);
  const routed = proxy && !socketPath ? throughProxy(proxy, options) : options;
  const transport = (config.transport ?? chooseTransport(routed)) as { request: OpenRequest };
  return transport.request(routed, onResponse);
}

/** Of `user:password`. */
export function basicAuthorization(credentials: string): string {
  return `Basic ${Buffer.from(credentials).toString('base64')}`;
}

function chooseTransport({ protocol }: RequestOptions): typeof http | typeof https {
  return protocol === 'https:' ? https : http;
}

function formatAuthority({ host, port }: RequestOptions): string {
  return authorityOf({ ip: host!, port: Number(port) });
}

function checkSocketPath(path: string, { allowedSocketPaths: allowed }: AxiosRequestConfig): string {
  if (allowed == null || [allowed].flat().some((one) => resolve(one) === resolve(path))) return path;
  throw new AxiosError(`socketPath "${path}" is not permitted by allowedSocketPaths`, AxiosError.ERR_BAD_OPTION_VALUE);
}

/** Axios also takes an async function, and addresses in several forms. */
function adaptLookup(lookup: NonNullable<AxiosRequestConfig['lookup']>): LookupFunction {
  return (hostname, options, done) => {
    const give = (error: Error | null, found: LookupAddress | LookupAddress[] = []): void => {
      const addresses = [found].flat().map((one) => (typeof one === 'string' ? one : one.address));
      const all = addresses.map((address) => ({ address, family: isIP(address) }));
      done(error, options.all ? all : addresses[0]!, all[0]?.family);
    };
    const result = lookup(hostname, options, give) as Promise<LookupAddress | [LookupAddress[]]> | undefined;
    result?.then?.((found) => give(null, Array.isArray(found) ? found[0] : found), give);
  };
}

/** A plain request goes to the proxy with its whole URL. One over TLS goes through a tunnel. */
function throughProxy(proxy: AxiosProxyConfig, options: RequestOptions): RequestOptions {
  const { hostname = proxy.host, username, password } = proxy as AxiosProxyConfig & Partial<Omit<URL, 'port'>>;
  const auth = username ? { username, password } : (proxy.auth as AxiosProxyConfig['auth'] | string);
  const credentials = typeof auth === 'object' ? `${auth.username ?? ''}:${auth.password ?? ''}` : auth;
  const authority = formatAuthority(options);
  const headers = { host: authority, ...(credentials && { 'proxy-authorization': basicAuthorization(credentials) }) };
  const protocol = proxy.protocol?.startsWith('https') ? 'https:' : 'http:';
  const toProxy = { protocol, host: hostname.replace(/^\[|\]$/g, ''), port: proxy.port, headers };
  if (options.protocol === 'http:') {
    const agent = protocol === 'http:' ? options.agent : undefined;
    const allHeaders = { ...headers, ...(options.headers as OutgoingHttpHeaders) };
    return { ...options, ...toProxy, agent, path: `http://${authority}${options.path}`, headers: allHeaders };
  }
  const { timeout, ...tlsOptions } = (options.agent as Agent).options ?? {};
  const createConnection = (_: unknown, done: (error: Error | null, socket?: tls.TLSSocket) => void): undefined => {
    const tunnel = chooseTransport(toProxy).request({ ...tlsOptions, ...toProxy, method: 'CONNECT', path: authority });
    tunnel.setTimeout(timeout ?? TUNNEL_TIMEOUT_MS, () => tunnel.destroy(new Error('The proxy did not answer')));
    tunnel.on('error', done).end();
    tunnel.on('connect', ({ statusCode }, socket) => {
      const host = options.host!;
      const target = { servername: isIP(host) ? undefined : host, ...tlsOptions, host, socket: socket.setTimeout(0) };
      if (statusCode === 200) return done(null, tls.connect(target as tls.ConnectionOptions));
      socket.destroy();
      done(new Error(`The proxy answered ${statusCode}`));
    });
  };
  return { ...options, agent: undefined, createConnection } as RequestOptions;
}

const TUNNEL_TIMEOUT_MS = 10_000;
const IDLE_SESSION_MS = 1000;
/** HTTP/2 forbids these. */
const HTTP1_HEADER = /^(?:connection|keep-alive|transfer-encoding)$/i;

/** Axios copies the options for each request, so sessions are told apart by comparing them. */
const sessions = new Set<{ origin: string; settings: unknown; session: ClientHttp2Session }>();

function openHttp2(config: AxiosRequestConfig, options: RequestOptions, onResponse: OnResponse): ClientRequest {
  const { httpVersion, http2Options: settings, proxy } = config;
  if (Number(httpVersion) !== 2) {
    throw new AxiosError(`Unsupported protocol version '${httpVersion}'`, AxiosError.ERR_BAD_OPTION_VALUE);
  }
  if (proxy) throw new AxiosError('HTTP/2 requests with a proxy are not supported', AxiosError.ERR_NOT_SUPPORT);
  const origin = `${options.protocol}//${formatAuthority(options)}`;
  const entry = [...sessions].find(
    (one) =>
      one.origin === origin &&
      !one.session.closed &&
      !one.session.destroyed &&
      isDeepStrictEqual(one.settings, settings),
  ) ?? { origin, settings, session: http2.connect(origin, { lookup: options.lookup, ...settings }) };
  const { session } = entry;
  if (!sessions.has(entry)) {
    sessions.add(entry);
    // Each stream gets the session's error too.
    session.on('error', () => undefined).on('close', () => sessions.delete(entry));
    session.setTimeout(settings?.sessionTimeout ?? IDLE_SESSION_MS, () => session.close());
  }
  const headers = Object.entries(options.headers!).filter(([name]) => !HTTP1_HEADER.test(name));
  const pseudo = { ':method': options.method, ':path': options.path! };
  const stream = session.request({ ...Object.fromEntries(headers), ...pseudo }, { endStream: false });
  stream.once('response', ({ ':status': statusCode, ...rest }) => {
    onResponse(Object.assign(stream, { statusCode, headers: rest }) as unknown as IncomingMessage);
  });
  return stream as unknown as ClientRequest;
}
