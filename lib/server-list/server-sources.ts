import { readFile, stat } from 'node:fs/promises';
import { messageOf } from '../common/nacos.error.js';
import { isMissingFile } from '../storage/cache-folder.js';
import { DEFAULT_PORT, parseServers, type Server, withoutRepeats } from './server.js';

export interface ServerSource {
  /** Completes "the list from …". */
  readonly description: string;
  /** How often to try at start. Default: once. */
  readonly startTries?: number;
  read(): Promise<readonly Server[]>;
}

export const MAX_LIST_BYTES = 1024 * 1024;
const CLUSTER_VARIABLE = 'naming_self_service_cluster_ips';

export function fixedSource(servers: readonly Server[]): ServerSource {
  return { description: 'the options', read: () => Promise.resolve(servers) };
}

export function endpointSource(url: string, fetchText: (url: string) => Promise<string>): ServerSource {
  return {
    description: `the address server ${url}`,
    startTries: 5,
    read: async () => parseEndpointReply(await fetchText(url)),
  };
}

/** `defaultPort` is for lines that give none. */
export function clusterConfSource(path: string, defaultPort: () => number = () => DEFAULT_PORT): ServerSource {
  return {
    description: `${path} or the variable ${CLUSTER_VARIABLE}`,
    async read() {
      const listed = parseLines(await readListFile(path), defaultPort());
      return listed.length > 0 ? listed : parseServers(process.env[CLUSTER_VARIABLE] ?? '', defaultPort());
    },
  };
}

function parseEndpointReply(text: string): Server[] {
  const servers = parseLines(text, DEFAULT_PORT);
  // A gateway's "OK" or "Service Unavailable" is made of valid host names, and must not replace the cluster.
  if (!/[.:]|localhost/.test(text) || /^[ \t]*[\w-]+[ \t]+\w/m.test(text)) {
    if (servers.length > 0) throw new Error('the reply is not a list of addresses');
  }
  return servers;
}

async function readListFile(path: string): Promise<string> {
  try {
    if ((await stat(path)).size > MAX_LIST_BYTES) throw new Error('the file is larger than the limit of 1 MiB');
    return await readFile(path, 'utf8');
  } catch (error) {
    if (isMissingFile(error)) return '';
    throw error;
  }
}

function parseLines(text: string, defaultPort: number): Server[] {
  if (text.includes('\0')) throw new Error('the text is not UTF-8');
  const servers = text.split(/\r\n?|\n/).flatMap((line, index) => {
    try {
      // Nacos allows settings after an address, as in `10.0.0.1:8848?raft_port=7848`.
      return parseServers(line.replace(/#.*|\?[^\s,;]*/g, ''), defaultPort);
    } catch (error) {
      throw new Error(`in line ${index + 1}, ${messageOf(error)}`);
    }
  });
  return withoutRepeats(servers);
}
