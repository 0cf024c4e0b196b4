import { messageOf } from '../../common/nacos.error.js';
import { parseClusterConf, parseEndpointReply } from './list-text.js';
import { DEFAULT_PORT, NO_PORT, parseServers, type Server, withDefaultPort } from './server.js';
import { SettledFile } from './settled-file.js';

export interface ServerSource {
  /** Completes "the list from …". */
  readonly description: string;
  /** How often to try at start. Default: once. */
  readonly startTries?: number;
  read(signal: AbortSignal): Promise<readonly Server[]>;
}

/** Gets the text at `url`, which has no query, so that an error can show it. */
export type FetchText = (url: string, query?: Record<string, string>) => Promise<string>;

const CLUSTER_VARIABLE = 'naming_self_service_cluster_ips';

export function fixedSource(servers: readonly Server[]): ServerSource {
  return { description: 'the options', read: () => Promise.resolve(servers) };
}

export function endpointSource(url: string, fetchText: FetchText): ServerSource {
  const [base = '', search] = url.split('?');
  const query = search === undefined ? undefined : Object.fromEntries(new URLSearchParams(search));
  // The rest of the query may be a token.
  const shown = query?.namespace === undefined ? base : `${base}?namespace=${encodeURIComponent(query.namespace)}`;
  return {
    description: `the address server ${shown}`,
    startTries: 5,
    read: async () => parseEndpointReply(await fetchText(base, query)),
  };
}

/** `defaultPort` is for lines that give none. */
export function clusterConfSource(path: string, defaultPort: number = DEFAULT_PORT): ServerSource {
  const file = new SettledFile(path);
  return {
    description: `${path} or the variable ${CLUSTER_VARIABLE}`,
    async read(signal) {
      const listed = parseClusterConf(await file.read(signal));
      return withDefaultPort(listed.length > 0 ? listed : readVariable(), defaultPort);
    },
  };
}

function readVariable(): Server[] {
  try {
    return parseServers(process.env[CLUSTER_VARIABLE] ?? '', NO_PORT);
  } catch (error) {
    throw new Error(`in the variable, ${messageOf(error)}`);
  }
}
