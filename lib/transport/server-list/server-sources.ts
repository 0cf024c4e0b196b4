import { readFile, stat } from 'node:fs/promises';
import { messageOf } from '../../common/nacos.error.js';
import type { CacheFolder } from '../../common/storage/cache-folder.js';
import { PolledFile } from '../../common/storage/polled-file.js';
import { MAX_LIST_BYTES, parseClusterConf, parseEndpointReply } from './list-text.js';
import { DEFAULT_PORT, NO_PORT, parseServers, type Server, withDefaultPort } from './server.js';

export interface ServerSource {
  /** Completes "the list from …". */
  readonly description: string;
  /** It is read only once. */
  readonly isFixed?: boolean;
  /** How often to try at start. Default: once. */
  readonly startTries?: number;
  read(signal: AbortSignal): Promise<readonly Server[]>;
  /** For a source that keeps its last list, for a start while it is down. */
  save?(servers: readonly Server[]): void;
  loadSaved?(): Promise<readonly Server[] | undefined>;
}

/** Gets the text at `url`, which has no query, so that an error can show it. */
export type FetchText = (url: string, query?: Record<string, string>) => Promise<string>;

const CLUSTER_VARIABLE = 'naming_self_service_cluster_ips';

export function fixedSource(servers: readonly Server[]): ServerSource {
  return { description: 'the options', isFixed: true, read: () => Promise.resolve(servers) };
}

export function endpointSource(url: string, fetchText: FetchText, cache: CacheFolder): ServerSource {
  const [base = '', search] = url.split('?');
  const query = search === undefined ? undefined : Object.fromEntries(new URLSearchParams(search));
  // The rest of the query may be a token.
  const shown = query?.namespace === undefined ? base : `${base}?namespace=${encodeURIComponent(query.namespace)}`;
  let saved: readonly Server[] | undefined;
  const save = (servers: readonly Server[]): void => cache.save(['servers', url], (saved = servers));
  cache.lost$.subscribe(() => saved && save(saved));
  return {
    description: `the address server ${shown}`,
    startTries: 5,
    read: async () => parseEndpointReply(await fetchText(base, query)),
    save,
    loadSaved: async () => (await cache.load<Server[]>(['servers', url]))?.value.map((server) => Object.freeze(server)),
  };
}

/** `defaultPort` is for lines that give none. */
export function clusterConfSource(path: string, defaultPort: number = DEFAULT_PORT): ServerSource {
  const file = new PolledFile(path, readListFile);
  let lastText = '';
  return {
    description: `${path} or the variable ${CLUSTER_VARIABLE}`,
    async read(signal) {
      const text = (await file.read(signal)) ?? '';
      if (isCutShort(text, lastText)) throw new Error('the file ends in the middle of a line that it had before');
      lastText = text;
      const listed = parseClusterConf(text);
      return withDefaultPort(listed.length > 0 ? listed : readVariable(), defaultPort);
    },
  };
}

async function readListFile(path: string): Promise<string> {
  if ((await stat(path)).size > MAX_LIST_BYTES) throw new Error('the file is larger than the limit of 1 MiB');
  return readFile(path, 'utf8');
}

/** A writer that stopped for good, as on a full disk, leaves `10.0.0.2:88`, which parses. */
function isCutShort(text: string, before: string): boolean {
  const lastLine = text.slice(text.lastIndexOf('\n') + 1);
  if (!/^[^#]*[^\s#,;]$/.test(lastLine) || !before.endsWith('\n')) return false;
  const longer = before.split('\n').filter((line) => line.startsWith(lastLine));
  return longer.length > 0 && longer.every((line) => /[^\s#,;?]/.test(line.charAt(lastLine.length)));
}

function readVariable(): Server[] {
  try {
    return parseServers(process.env[CLUSTER_VARIABLE] ?? '', NO_PORT);
  } catch (error) {
    throw new Error(`in the variable, ${messageOf(error)}`);
  }
}
