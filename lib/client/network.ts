import type { ClientContext } from '../common/client-context.js';
import { NacosError } from '../common/nacos.error.js';
import { MAX_LIST_BYTES } from '../transport/server-list/list-text.js';
import { ServerListManager } from '../transport/server-list/server-list.manager.js';
import {
  clusterConfSource,
  endpointSource,
  type FetchText,
  fixedSource,
} from '../transport/server-list/server-sources.js';
import type { CacheFolder } from '../common/storage/cache-folder.js';
import { DisabledTransport } from '../transport/disabled.transport.js';
import { GrpcTransport } from '../transport/grpc/grpc.transport.js';
import { HttpTransport } from '../transport/http/http.transport.js';
import type { HttpClient } from '../transport/open-api/http-client.js';
import type { Transport } from '../transport/transport.js';
import type { NacosSettings } from './options/settings.js';

export function createServerList(
  { serverList: list, connection }: NacosSettings,
  context: ClientContext,
  http: HttpClient,
  cache: CacheFolder,
): ServerListManager {
  if (list.kind === 'fixed') return new ServerListManager(fixedSource(list.servers), context);
  if (list.kind === 'file') return new ServerListManager(clusterConfSource(list.path), context);

  const fetchText: FetchText = async (url, query) => {
    const request = { url, query, timeoutMs: connection.requestTimeoutMs, maxReplyBytes: MAX_LIST_BYTES };
    const { status, text } = await http.send({ method: 'GET', ...request });
    if (status !== 200) throw new NacosError('UNAVAILABLE', `it answered ${status}`);
    return text;
  };
  return new ServerListManager(endpointSource(list.url, fetchText, cache), context);
}

export function createTransport(
  { enabled, connection: settings }: NacosSettings,
  context: ClientContext,
  http: HttpClient,
  servers: ServerListManager,
): Transport {
  if (!enabled) return new DisabledTransport(context.problems);
  const parts = { settings, servers, http, context };
  return settings.transport === 'grpc' ? new GrpcTransport(parts) : new HttpTransport(parts);
}
