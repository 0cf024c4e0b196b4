import * as v from 'valibot';
import { toInstance } from '../../../lib/transport/protocol/instance.js';
import { WireError } from '../../../lib/transport/protocol/messages.js';
import { normalizeNamespace } from '../../../lib/transport/protocol/names.js';
import { checkRegistration } from '../../memory/checks.js';
import { type McpDetail, McpServers, type McpServiceRef, serverSchema, toolsSchema } from '../../memory/mcp-servers.js';
import { badRequest, Refusal } from '../../memory/refusal.js';
import type { ServiceRef } from '../../memory/registry.js';
import type { ServerState } from '../server-state.js';
import { textField, textMap } from '../wire.js';
import { failure, handler, type RequestHandler } from './handler.js';
import { emptySlot, fillSlot } from './naming-handlers.js';

const ENDPOINT_GROUP = 'mcp-endpoints';
const NO_NAME = "parameters `mcpName` can't be empty or null";

const commonFields = {
  namespaceId: v.pipe(
    textField,
    v.transform((id) => normalizeNamespace(id)),
  ),
  mcpName: textField,
};
const releaseSchema = v.object({
  ...commonFields,
  serverSpecification: v.nullish(serverSchema),
  toolSpecification: v.nullish(toolsSchema),
  endpointSpecification: v.nullish(v.object({ type: textField, data: textMap })),
});

function toRef({ namespaceId, groupName, serviceName }: McpServiceRef): ServiceRef {
  return { namespace: namespaceId, group: groupName, name: serviceName };
}

/** Nacos gives most of these refusals in the request's own type of reply. */
async function asTypedReply(work: () => object | Promise<object>): Promise<object> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Refusal) || error.code === WireError.noNamingClient) throw error;
    return failure(error.code, error.message);
  }
}

export function mcpHandlers({ documents, registry }: ServerState): Record<string, RequestHandler> {
  const withEndpoints = (detail: McpDetail): object => {
    const { serviceRef, exportPath: path } = detail.remoteServerConfig ?? {};
    if (!serviceRef) return detail;
    const backendEndpoints = registry
      .lookUp(toRef(serviceRef))
      .filter(({ healthy }) => healthy)
      .map(({ ip, port }) => ({ address: ip, port, path, protocol: serviceRef.transportProtocol }));
    return { ...detail, backendEndpoints, frontendEndpoints: [] };
  };

  const release = async (request: v.InferOutput<typeof releaseSchema>): Promise<object> => {
    const { namespaceId, serverSpecification: server, toolSpecification: tools, endpointSpecification } = request;
    if (!server) throw badRequest("Required parameter 'serverSpecification' type McpServerBasicInfo is not present");
    const [name, version] = [server.name, server.versionDetail?.version];
    if (!name) throw badRequest("Required parameter 'serverSpecification.name' type String is not present");
    if (!version?.trim())
      throw badRequest('Required parameter `serverSpecification.versionDetail.version` not present');

    const { type, data = {} } = endpointSpecification ?? {};
    const isRef = type?.toUpperCase() === 'REF';
    const own = { groupName: ENDPOINT_GROUP, serviceName: `${name}::${version}` };
    const { groupName, serviceName } = isRef ? data : own;
    if (!groupName || !serviceName || (isRef && !('namespaceId' in data))) {
      throw badRequest(
        '`namespaceId`, `groupName`, `serviceName` should be in remoteServerConfig data if type is `REF`',
      );
    }
    const ref = { namespaceId, groupName, serviceName, transportProtocol: data.transportProtocol };
    const serviceRef = endpointSpecification || server.protocol !== 'stdio' ? ref : undefined;
    const mcpId = await new McpServers(documents, namespaceId).release({ name, version, server, tools, serviceRef });
    if (endpointSpecification && !isRef) {
      const instance = toInstance({ ip: data.address ?? '', port: Number(data.port) });
      await registry.registerPersistent(toRef(ref), checkRegistration(instance));
    }
    return { mcpId };
  };

  // Nacos 3.0 does not look at the request's namespace, and checks the permission for the default one.
  return {
    ReleaseMcpServerRequest: handler({
      schema: releaseSchema,
      access: () => ({ action: 'w' }),
      params: (request) => [{ namespace: request.namespaceId, mcpName: request.serverSpecification?.name }],
      handle: (request) => asTypedReply(() => release(request)),
    }),

    QueryMcpServerRequest: handler({
      schema: v.object({ ...commonFields, version: textField }),
      access: () => ({ action: 'r' }),
      params: ({ namespaceId, mcpName }) => [{ namespace: namespaceId, mcpName }],
      handle({ namespaceId, mcpName, version }) {
        const servers = new McpServers(documents, namespaceId);
        if (!mcpName.trim()) return failure(WireError.badRequest, NO_NAME);
        if (!servers.has(mcpName)) return failure(WireError.notFound, servers.notFound(mcpName).message);
        return { mcpServerDetailInfo: withEndpoints(servers.detail(mcpName, version)) };
      },
    }),

    McpServerEndpointRequest: handler({
      schema: v.object({
        ...commonFields,
        version: textField,
        type: textField,
        address: textField,
        port: v.nullish(v.number(), 0),
      }),
      access: () => ({ action: 'w' }),
      params: ({ namespaceId, mcpName }) => [{ namespace: namespaceId, mcpName }],
      handle: ({ namespaceId, mcpName, version, type, address, port }, client) =>
        asTypedReply(() => {
          if (!mcpName.trim()) throw badRequest(NO_NAME);
          const { serviceRef } =
            new McpServers(documents, namespaceId).detail(mcpName, version).remoteServerConfig ?? {};
          if (!serviceRef) throw new Refusal(WireError.notFound, 'The Mcp Server Ref endpoint service not found.');
          const instance = toInstance({ ip: address, port, metadata: version ? { _mcp_server_version: version } : {} });
          if (type === 'registerEndpoint') fillSlot(registry, client, toRef(serviceRef), [checkRegistration(instance)]);
          else if (type === 'deregisterEndpoint') emptySlot(client, toRef(serviceRef));
          else throw badRequest(`parameter \`type\` should be registerEndpoint or deregisterEndpoint, but was ${type}`);
          return { type };
        }),
    }),
  };
}
