import { DEFAULT_NAMESPACE } from '../../transport/protocol/names.js';
import { addressOf, parseServers, type Server } from '../../transport/server-list/server.js';

export interface Endpoint {
  /** Its `contextPath` is the whole path of the list, if one was given. */
  readonly server: Server;
  readonly query: string;
}

const DEFAULT_ENDPOINT_PORT = 8080;

export function parseEndpoint(text: string): Endpoint {
  const [address = '', ...query] = text.split('?');
  const [server, another] = parseServers(address, DEFAULT_ENDPOINT_PORT);
  if (!server || another) throw new Error('it must be one address');
  return { server, query: query.join('?') };
}

/** The URL of the list, as the Java client builds it. */
export function buildListUrl({ server, query }: Endpoint, contextPath: string, namespace: string): string {
  const params = new URLSearchParams(query);
  if (namespace !== DEFAULT_NAMESPACE && !params.has('namespace')) params.set('namespace', namespace);
  const path = server.contextPath ?? `${contextPath}/serverlist`;
  return `${server.secure ? 'https' : 'http'}://${addressOf(server)}${path}${params.size > 0 ? `?${params.toString()}` : ''}`;
}
