import * as v from 'valibot';
import type { ServiceKey } from './instance.js';
import { anyObject, flag, nonEmptyText, optionalText, validEntries } from './replies.js';

/** One entry of an MCP server's `tools/list` result. Nacos keeps only these fields. */
export interface McpTool {
  readonly name: string;
  readonly description?: string;
  /** A JSON Schema. */
  readonly inputSchema: object;
}

export interface McpToolState extends McpTool {
  /** `false` when an operator has switched the tool off. */
  readonly enabled: boolean;
}

/** One version of an MCP server, as it is released. */
export interface McpRelease {
  readonly id: string;
  readonly name: string;
  readonly version: string;
  readonly description?: string;
  readonly protocol: string;
  readonly path: string;
  /** Its instances are the endpoints. A `stdio` server has none. */
  readonly service?: ServiceKey;
  readonly tools: readonly McpToolState[];
  readonly isLatest: boolean;
}

/** One version of an MCP server, as Nacos has it. */
export interface McpDefinition extends McpRelease {
  readonly enabled: boolean;
  readonly secure: boolean;
  /** In the order of their release. */
  readonly versions: readonly string[];
  readonly latestVersion?: string;
}

const mcpVersion = v.object({ version: nonEmptyText, is_latest: flag });
const mcpService = v.object({ groupName: nonEmptyText, serviceName: nonEmptyText, transportProtocol: optionalText });
const mcpTools = v.object({
  tools: v.nullish(
    validEntries(
      v.object({ name: nonEmptyText, description: v.nullish(v.string()), inputSchema: v.nullish(anyObject) }),
    ),
  ),
  toolsMeta: v.nullish(v.record(v.string(), v.nullish(v.object({ enabled: flag })))),
});
const mcpServer = v.object({
  id: nonEmptyText,
  name: nonEmptyText,
  protocol: nonEmptyText,
  description: v.nullish(v.string()),
  enabled: flag,
  versionDetail: mcpVersion,
  remoteServerConfig: v.nullish(v.object({ exportPath: optionalText, serviceRef: v.nullish(mcpService) })),
  toolSpec: v.nullish(mcpTools),
  allVersions: v.nullish(validEntries(mcpVersion)),
});

export const mcpReplySchema = v.object({
  mcpServerDetailInfo: v.nullish(v.pipe(mcpServer, v.transform(toDefinition))),
});

export function toWireRelease(release: McpRelease, namespaceId: string): Record<string, unknown> {
  const { id, name, version, description, protocol, path, service, tools, isLatest } = release;
  return {
    namespaceId,
    mcpName: name,
    serverSpecification: {
      id,
      name,
      description,
      protocol,
      frontProtocol: protocol,
      versionDetail: { version, is_latest: isLatest },
      remoteServerConfig: { exportPath: path },
    },
    toolSpecification: {
      tools: tools.map((tool) => ({ name: tool.name, description: tool.description, inputSchema: tool.inputSchema })),
      toolsMeta: Object.fromEntries(tools.map((tool) => [tool.name, { enabled: tool.enabled }])),
    },
    endpointSpecification: service && {
      type: 'REF',
      data: { namespaceId, groupName: service.group, serviceName: service.name },
    },
  };
}

function toDefinition(detail: v.InferOutput<typeof mcpServer>): McpDefinition {
  const { id, name, protocol, versionDetail, remoteServerConfig, toolSpec, allVersions } = detail;
  const ref = remoteServerConfig?.serviceRef;
  return {
    id,
    name,
    protocol,
    version: versionDetail.version,
    description: detail.description ?? undefined,
    path: remoteServerConfig?.exportPath ?? '',
    service: ref ? { group: ref.groupName, name: ref.serviceName } : undefined,
    tools: (toolSpec?.tools ?? []).map((tool) => ({
      name: tool.name,
      description: tool.description ?? undefined,
      inputSchema: tool.inputSchema ?? { type: 'object' },
      enabled: toolSpec?.toolsMeta?.[tool.name]?.enabled !== false,
    })),
    isLatest: versionDetail.is_latest === true,
    enabled: detail.enabled !== false,
    secure: ref?.transportProtocol === 'https',
    versions: (allVersions ?? []).map(({ version }) => version),
    latestVersion: allVersions?.find((each) => each.is_latest)?.version,
  };
}
