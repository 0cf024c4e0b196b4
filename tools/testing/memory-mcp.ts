import { Subject } from 'rxjs';
import type { Connection } from '../../lib/common/connection.js';
import { quote } from '../../lib/common/log.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import type { McpDefinition, McpRelease } from '../../lib/transport/protocol/mcp.js';
import type { McpTransport } from '../../lib/transport/optional-features.js';

/** The MCP registry of a server, as a map. */
export class MemoryMcp implements McpTransport {
  /** By name, then by version in the order of release. */
  private readonly servers = new Map<string, Map<string, McpRelease>>();

  readonly changed$ = new Subject<void>();

  constructor(readonly connection: Connection) {}

  /** With no version it gives the latest. */
  get(name: string, version?: string): McpDefinition | undefined {
    const releases = [...(this.servers.get(name)?.values() ?? [])];
    const latestVersion = releases.findLast(({ isLatest }) => isLatest)?.version;
    const release = releases.find((each) => each.version === (version ?? latestVersion));
    const versions = releases.map((each) => each.version);
    return release && { ...release, enabled: true, secure: false, versions, latestVersion };
  }

  set(release: McpRelease): void {
    const releases = this.servers.get(release.name) ?? new Map<string, McpRelease>();
    this.servers.set(release.name, releases.set(release.version, release));
    this.changed$.next();
  }

  switchTool(name: string, version: string | undefined, tool: string, enabled: boolean): void {
    const server = this.get(name, version);
    if (!server?.tools.some((each) => each.name === tool)) {
      throw new NacosError('INVALID_ARGUMENT', `There is no MCP server ${quote(name)} with a tool ${quote(tool)}.`);
    }
    this.set({ ...server, tools: server.tools.map((each) => (each.name === tool ? { ...each, enabled } : each)) });
  }

  async query(name: string, version?: string): Promise<McpDefinition | undefined> {
    return this.get(name, version);
  }

  async release(release: McpRelease): Promise<void> {
    this.set(release);
  }
}
