import { Lifetime } from '../common/lifetime.js';
import type { Log } from '../common/log.js';
import { Trouble } from '../common/trouble.js';
import type { NacosSettings } from '../client/options/settings.js';
import type { ServerListManager } from '../server-list/server-list.manager.js';
import { CacheFolder } from '../storage/cache-folder.js';
import { GrpcTransport } from '../transport/grpc/grpc.transport.js';
import { HttpClient } from '../transport/open-api/http-client.js';
import { HttpTransport } from '../transport/http/http.transport.js';
import type { Transport } from '../transport/transport.js';
import { createServerList } from '../nest/connection.providers.js';

/** The module's own parts, with no Nest app around them and no cache folder: every answer is the server's. */
export class Client {
  readonly lifetime = new Lifetime();
  readonly cache: CacheFolder;
  readonly http: HttpClient;
  readonly servers: ServerListManager;
  readonly transports: { readonly grpc: GrpcTransport; readonly http: HttpTransport };

  /** Nothing is dialled until it is used. */
  private constructor(
    readonly settings: NacosSettings,
    private readonly log: Log,
  ) {
    const { lifetime } = this;
    this.cache = new CacheFolder(undefined, log);
    this.http = lifetime.own(new HttpClient(settings.connection.tls));
    this.servers = lifetime.own(createServerList({ settings, log, cache: this.cache }, this.http));
    const parts = { settings: settings.connection, servers: this.servers, http: this.http, log };
    this.transports = { grpc: lifetime.own(new GrpcTransport(parts)), http: lifetime.own(new HttpTransport(parts)) };
  }

  /** Closes the client afterwards, or as soon as the signal aborts, which fails what is under way. */
  static async use<T>(
    settings: NacosSettings,
    log: Log,
    signal: AbortSignal,
    work: (client: Client) => Promise<T>,
  ): Promise<T> {
    signal.throwIfAborted();
    const client = new Client(settings, log);
    signal.addEventListener('abort', () => void client.lifetime.close());
    try {
      return await work(client);
    } finally {
      await client.lifetime.close();
    }
  }

  get transport(): Transport {
    return this.transports[this.settings.connection.transport];
  }

  /** For a watch: what the module's jobs do for an app. */
  keepUp(resync: () => unknown): void {
    const { transport, servers } = this;
    const { refreshMs, reportMs, healthCheckMs, loginMs, pollMs, servicePollMs } = this.settings.intervals;
    this.every(refreshMs, () => servers.refresh());
    this.every(reportMs, () => transport.probeServers());
    this.every(healthCheckMs, () => transport.checkHealth());
    this.every(loginMs, () => transport.renewLogin());
    this.every(servicePollMs, () => transport.naming.pollServices?.());
    this.every(pollMs, resync);
  }

  private every(periodMs: number, task: () => unknown): void {
    const trouble = new Trouble(this.log, 'Keeping the watch up failed');
    const tick = async (): Promise<void> => {
      await (async () => task())().catch((error: unknown) => trouble.report(error));
      if (!this.lifetime.signal.aborted) timer.refresh();
    };
    const timer = setTimeout(() => void tick(), periodMs);
    this.lifetime.own({ close: () => clearTimeout(timer) });
  }
}
