import { defer, mergeMap, type Observable } from 'rxjs';
import type { Balancers } from '../../discovery/balancer/balancers.js';
import type { ClientContext } from '../../common/client-context.js';
import { loadInTurn } from '../../common/load-in-turn.js';
import type { WriteResult } from '../../discovery/naming.options.js';
import type { ServiceDirectory } from '../../discovery/service-directory.js';
import type { NacosRegistration } from '../nacos-registration.js';
import type { CacheFolder } from '../../common/storage/cache-folder.js';
import type { McpTransport, Transport } from '../../transport/transport.js';
import { lacksAbility } from '../../transport/server-versions.js';
import type { McpDirectory } from './mcp-directory.js';
import type { McpPublisher } from './mcp-publisher.js';
import type { McpLookupOptions, McpServerInfo, McpServerOptions, ResolvedMcpServer } from './mcp.types.js';

/** @internal */
export interface McpParts {
  readonly transport: Transport;
  readonly registration: NacosRegistration;
  readonly directory: ServiceDirectory;
  readonly balancers: Balancers;
  readonly cache: CacheFolder;
  readonly namespace: string;
  readonly context: ClientContext;
}

/** Publishes this app's MCP tools in Nacos, and finds those of others. It needs Nacos 3.0.3 or later, over gRPC. */
export class McpRegistry {
  private readonly parts: McpParts;
  private transport?: Promise<McpTransport | undefined>;
  private publisher?: Promise<McpPublisher>;
  private directory?: Promise<McpDirectory>;

  /** @internal The rest loads with the first call. */
  constructor(parts: McpParts) {
    this.parts = parts;
  }

  /**
   * Publishes the tools, with this app's own instance as the endpoint. Call it in `onApplicationBootstrap`: callers get the
   * address only once the app has registered. It gives `off`, and does nothing, where registration is switched off.
   */
  async register(server: McpServerOptions): Promise<WriteResult | 'off'> {
    if (this.parts.registration.settings.mode === 'off') return 'off';
    this.publisher ??= this.open(async () => (await import('./mcp-publisher.js')).McpPublisher);
    return (await this.publisher).register(server);
  }

  /** A URL to connect to, with the tools. Throws `NO_INSTANCE` if there is none. With Nacos down it uses the last answer. */
  async resolve(name: string, options: McpLookupOptions = {}): Promise<ResolvedMcpServer> {
    return (await this.openDirectory()).resolve(name, options);
  }

  /** The server now, and after each change of its URLs, version or switches. `undefined` while Nacos does not have it. */
  watch(name: string, options: McpLookupOptions = {}): Observable<McpServerInfo | undefined> {
    return defer(() => this.openDirectory()).pipe(mergeMap((directory) => directory.watch(name, options)));
  }

  private openDirectory(): Promise<McpDirectory> {
    return (this.directory ??= this.open(async () => (await import('./mcp-directory.js')).McpDirectory));
  }

  private async open<T extends { close(): void }>(
    load: () => Promise<new (transport: McpTransport, parts: McpParts) => T>,
  ): Promise<T> {
    const transport = await (this.transport ??= this.parts.transport.openMcp?.());
    if (!transport) throw lacksAbility('mcp');
    const Part = await loadInTurn(load);
    return this.parts.context.lifetime.own(new Part(transport, this.parts));
  }
}
