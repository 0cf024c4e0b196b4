import { MCP_GROUPS, McpServers } from '../../memory/mcp-servers.js';
import { Refusal } from '../../memory/refusal.js';
import type { Access } from '../accounts.js';
import type { RouteRequest } from '../http/exchange.js';
import type { ServerState } from '../server-state.js';
import type { McpEntry, McpView } from './views.js';
import { type ConsoleRoutes, readNamespace, type Visitor } from './visitor.js';

/** MCP servers are stored as documents, so the rights to those documents count. */
function mayUse(request: RouteRequest, visitor: Visitor, action: Access['action']): boolean {
  return Object.values(MCP_GROUPS).every((group) => visitor.may(action, { namespace: readNamespace(request), group }));
}

export function mcpRoutes({ documents }: ServerState): ConsoleRoutes {
  const authorizeServers = (request: RouteRequest, visitor: Visitor, action: Access['action']): McpServers => {
    if (!mayUse(request, visitor, action)) throw new Refusal(403, 'The account has no permission for MCP servers.');
    return new McpServers(documents, readNamespace(request), visitor.author);
  };

  return {
    'GET mcp-servers': (request, visitor): McpEntry[] =>
      authorizeServers(request, visitor, 'r')
        .list()
        .map(({ name, latestPublishedVersion }) => ({ name, latest: latestPublishedVersion })),

    'GET mcp-server': (request, visitor): McpView => {
      const servers = authorizeServers(request, visitor, 'r');
      const index = servers.list().find(({ name }) => name === request.required('name'));
      if (!index) throw servers.notFound(request.required('name'));
      const version = request.optional('version') ?? index.latestPublishedVersion;
      const { description, protocol, remoteServerConfig, toolSpec } = servers.detail(index.name, version);
      const ref = remoteServerConfig?.serviceRef;
      return {
        mayWrite: mayUse(request, visitor, 'w'),
        version,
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
