// oxlint-disable-next-line no-restricted-imports -- the page must show the very version that an agent gets
import { instancesServing } from '../../../lib/registration/mcp/endpoints.js';
import { MCP_GROUPS, McpServers } from '../../memory/mcp-servers.js';
import { Refusal } from '../../memory/refusal.js';
import type { Access } from '../accounts.js';
import type { RouteRequest } from '../http/exchange.js';
import type { ServerState } from '../server-state.js';
import { ConsoleRefusal } from './refusals.js';
import type { McpEntry, McpView } from './views.js';
import { type ConsoleRoutes, readNamespace, type Visitor } from './visitor.js';

type McpIndex = ReturnType<McpServers['list']>[number];

/** MCP servers are stored as documents, so the rights to those documents count. */
function mayUse(request: RouteRequest, visitor: Visitor, action: Access['action']): boolean {
  return Object.values(MCP_GROUPS).every((group) => visitor.may(action, { namespace: readNamespace(request), group }));
}

export function mcpRoutes({ documents, registry }: ServerState): ConsoleRoutes {
  const authorizeServers = (request: RouteRequest, visitor: Visitor, action: Access['action']): McpServers => {
    if (!mayUse(request, visitor, action)) throw new Refusal(403, 'The account has no permission for MCP servers.');
    return new McpServers(documents, readNamespace(request), visitor.author);
  };

  /** The latest version or, while no instance serves that, the last released one that is served. */
  const resolveVersion = (servers: McpServers, { name, latestPublishedVersion, versionDetails }: McpIndex): string => {
    const ref = servers.detail(name, latestPublishedVersion).remoteServerConfig?.serviceRef;
    const instances = ref
      ? registry.lookUp({ namespace: ref.namespaceId, group: ref.groupName, name: ref.serviceName })
      : [];
    const versions = [...versionDetails.map(({ version }) => version), latestPublishedVersion];
    return versions.findLast((each) => instancesServing(name, each, instances).length > 0) ?? latestPublishedVersion;
  };

  return {
    'GET mcp-servers': (request, visitor): McpEntry[] => {
      const servers = authorizeServers(request, visitor, 'r');
      return servers.list().map((index) => {
        try {
          return { name: index.name, resolvedVersion: resolveVersion(servers, index) };
        } catch {
          // Its own view tells which of its documents cannot be read.
          return { name: index.name, resolvedVersion: index.latestPublishedVersion };
        }
      });
    },

    'GET mcp-server': (request, visitor): McpView => {
      const servers = authorizeServers(request, visitor, 'r');
      const index = servers.list().find(({ name }) => name === request.required('name'));
      if (!index) throw new ConsoleRefusal(404, 'mcpServerGone');
      const resolvedVersion = resolveVersion(servers, index);
      const version = request.optional('version') ?? resolvedVersion;
      const { description, protocol, remoteServerConfig, toolSpec } = servers.detail(index.name, version);
      const ref = remoteServerConfig?.serviceRef;
      return {
        mayWrite: mayUse(request, visitor, 'w'),
        version,
        resolvedVersion,
        versions: index.versionDetails.map((each) => each.version),
        description: typeof description === 'string' ? description : undefined,
        protocol: protocol ?? undefined,
        path: remoteServerConfig?.exportPath ?? undefined,
        service: ref ? { namespace: ref.namespaceId, group: ref.groupName, name: ref.serviceName } : undefined,
        tools: (toolSpec?.tools ?? []).map((tool) => ({
          name: tool.name ?? '',
          description: tool.description ?? undefined,
          enabled: toolSpec?.toolsMeta[tool.name ?? '']?.enabled ?? true,
        })),
      };
    },

    'POST switch-tool': async (request, visitor) => {
      await authorizeServers(request, visitor, 'w').switchTool(
        request.required('name'),
        request.required('version'),
        request.required('tool'),
        request.flag('enabled', true),
      );
      return {};
    },
  };
}
