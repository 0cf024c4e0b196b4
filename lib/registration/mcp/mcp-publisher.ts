import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { ClientContext } from '../../common/client-context.js';
import { quote } from '../../common/log.js';
import { closedError, hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import { Reconciler } from '../../common/reconciler.js';
import { repeat } from '../../common/waiting.js';
import type { WriteResult } from '../../discovery/naming.options.js';
import { serviceId, type ServiceKey } from '../../transport/protocol/instance.js';
import type { McpDefinition, McpTool } from '../../transport/protocol/mcp.js';
import type { NacosRegistration } from '../nacos-registration.js';
import { missingServiceName } from '../registration.options.js';
import type { McpTransport } from '../../transport/transport.js';
import { buildVersionsKey } from './endpoints.js';
import { type CheckedServer, checkServer, type McpServerOptions } from './mcp.options.js';

export interface PublisherParts {
  readonly registration: NacosRegistration;
  readonly namespace: string;
  readonly context: ClientContext;
}

type OwnServer = CheckedServer & { readonly service: ServiceKey };

/** How long to look for a release that another replica is making. Nacos reads from caches that lag. */
const RACE_MS = 3000;

/**
 * Nacos gives each first release a random id, so replicas that start together would make one server each. It also takes
 * an id from the client. With one that follows from the name, they all write the same server, and need no lock.
 */
function deriveServerId(namespace: string, name: string): string {
  const hex = hash('sha256', `${namespace}/${name}`);
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-8$3-8$4-$5');
}

function isHigher(version: string, other: string): boolean {
  // A pre-release, such as 2.0.0-rc.1, comes before its release.
  if (other.startsWith(`${version}-`) || version.startsWith(`${other}-`)) return version.length < other.length;
  return version.localeCompare(other, 'en', { numeric: true }) > 0;
}

function describe({ name, version }: Pick<OwnServer, 'name' | 'version'>): string {
  return `Version ${quote(version)} of the MCP server ${quote(name)}`;
}

/** What must not change within a version. Operators may edit descriptions, and Nacos drops each key that holds `null`. */
function collectSchemas(tools: readonly McpTool[]): unknown {
  const schemas = Object.fromEntries(tools.map(({ name, inputSchema }) => [name, inputSchema]));
  return JSON.parse(JSON.stringify(schemas, (_, value: unknown) => value ?? undefined));
}

/** Keeps this app's MCP servers in Nacos. It checks them on each new connection, in case Nacos has lost its data. */
export class McpPublisher {
  private readonly servers = new Set<OwnServer>();
  private readonly releases: Reconciler<OwnServer>;

  constructor(
    private readonly transport: McpTransport,
    private readonly parts: PublisherParts,
  ) {
    this.releases = new Reconciler(parts.context.problems, {
      connection: transport.connection,
      sessionKeys: () => this.servers,
      apply: (server) => this.publish(server),
      problemOf: (server, { message }) => ({
        kind: 'registration',
        reason: `${describe(server)} is not confirmed by Nacos. ${message}`,
      }),
    });
    parts.context.lifetime.own(this.releases);
  }

  async register(options: McpServerOptions): Promise<WriteResult> {
    const { registration, context } = this.parts;
    const { serviceName, group, mode } = registration.settings;
    const checked = checkServer(options);
    if (!serviceName) throw missingServiceName();
    const server = { ...checked, service: { name: serviceName, group } };
    if (mode === 'unset' && !registration.isInUse) {
      context.problems.warnOnce(`${describe(server)} has no endpoint until this app registers. Set naming.register.`);
    }
    const earlier = [...this.servers].filter(({ name, version }) => name === server.name && version === server.version);
    this.servers.add(server);
    try {
      const result = await this.releases.run(server).then(
        (): WriteResult => 'confirmed',
        (error: unknown) => (isOutage(error) ? 'pending' : Promise.reject(error)),
      );
      const versions = new Set([...this.servers].filter(({ name }) => name === server.name).map((one) => one.version));
      await registration.update({ metadata: { [buildVersionsKey(server.name)]: [...versions].join(',') } });
      // An app may register the same server any number of times.
      for (const copy of earlier) this.forget(copy);
      return result;
    } catch (error) {
      this.forget(server);
      throw error;
    }
  }

  private forget(server: OwnServer): void {
    this.servers.delete(server);
    this.releases.cancel(server);
  }

  private async publish(server: OwnServer): Promise<void> {
    if (!this.servers.has(server)) return;
    const found = (await this.transport.query(server.name, server.version)) ?? (await this.release(server));
    if (found) this.compare(server, found);
  }

  /** Gives what another replica has released, if that one was quicker. */
  private async release(server: OwnServer): Promise<McpDefinition | undefined> {
    const { namespace, context } = this.parts;
    const { name, version } = server;
    const before = await this.transport.query(name);
    // A deploy must not switch on what an operator has switched off.
    const switchedOff = new Set(before?.tools.filter(({ enabled }) => !enabled).map((tool) => tool.name));
    try {
      await this.transport.release({
        ...server,
        id: before?.id ?? deriveServerId(namespace, name),
        tools: server.tools.map((tool) => ({ ...tool, enabled: !switchedOff.has(tool.name) })),
        isLatest: !before?.latestVersion || !isHigher(before.latestVersion, version),
      });
      context.log.log(`${describe(server)} is published, with ${serviceId(server.service)} as its endpoint.`);
      return undefined;
    } catch (error) {
      // The loser of a race gets 400, 409 or 500, by how far the winner has come.
      if (!hasCode(error, 'INVALID_ARGUMENT', 'SERVER_ERROR')) throw error;
      const { signal } = context.lifetime;
      const found = await repeat(() => this.transport.query(name, version), { forMs: RACE_MS, signal, until: Boolean });
      if (found) return found;
      throw signal.aborted ? closedError() : error;
    }
  }

  private compare(server: OwnServer, found: McpDefinition): void {
    const cure = 'Nacos never changes a version that it has: raise the version.';
    const [ours, theirs] = [server, found].map(
      ({ protocol, path, service }) => `${protocol} at ${quote(service ? `${serviceId(service)}${path}` : path)}`,
    );
    if (ours !== theirs) {
      throw new NacosError('INVALID_ARGUMENT', `${describe(server)} is in Nacos as ${theirs}, not as ${ours}. ${cure}`);
    }
    if (!isDeepStrictEqual(collectSchemas(server.tools), collectSchemas(found.tools))) {
      throw new NacosError(
        'INVALID_ARGUMENT',
        `${describe(server)} is in Nacos with other tools than this app has. ${cure}`,
      );
    }
  }
}
