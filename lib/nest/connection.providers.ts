import type { Provider } from '@nestjs/common';
import { NacosError } from '../common/nacos.error.js';
import { MAX_LIST_BYTES } from '../server-list/list-text.js';
import { SavedServerList } from '../server-list/saved-server-list.js';
import { ServerListManager } from '../server-list/server-list.manager.js';
import { clusterConfSource, endpointSource, type FetchText, fixedSource } from '../server-list/server-sources.js';
import { GrpcTransport } from '../transport/grpc/grpc.transport.js';
import { HttpClient } from '../transport/open-api/http-client.js';
import { HttpTransport } from '../transport/http/http.transport.js';
import { Transport } from '../transport/transport.js';
import type { ModuleContext } from './module-context.js';
import { provide } from './provide.js';

export function connectionProviders(name?: string): Provider[] {
  return [
    provide(name, HttpClient, [], ({ settings, lifetime }) => lifetime.own(new HttpClient(settings.connection.tls))),

    provide(name, ServerListManager, [HttpClient], async (context, http) => {
      const servers = context.lifetime.own(createServerList(context, http));
      await servers.start();
      return servers;
    }),

    provide(name, Transport, [ServerListManager, HttpClient], ({ settings, lifetime, log, standIn }, servers, http) => {
      if (standIn) return lifetime.own(standIn.transportOf(settings, name));
      const parts = { settings: settings.connection, servers, http, log };
      return lifetime.own(parts.settings.transport === 'grpc' ? new GrpcTransport(parts) : new HttpTransport(parts));
    }),
  ];
}

export function createServerList(
  { settings, log, cache }: Pick<ModuleContext, 'settings' | 'log' | 'cache'>,
  http: HttpClient,
): ServerListManager {
  const { serverList: list, connection } = settings;
  if (list.kind === 'fixed') return new ServerListManager(fixedSource(list.servers), log);
  if (list.kind === 'file') return new ServerListManager(clusterConfSource(list.path), log);

  const fetchText: FetchText = async (url, query) => {
    const request = { url, query, timeoutMs: connection.requestTimeoutMs, maxReplyBytes: MAX_LIST_BYTES };
    const { status, text } = await http.send({ method: 'GET', ...request });
    if (status !== 200) throw new NacosError('UNAVAILABLE', `it answered ${status}`);
    return text;
  };
  return new ServerListManager(endpointSource(list.url, fetchText), log, {
    saved: new SavedServerList(cache, list.url),
  });
}
