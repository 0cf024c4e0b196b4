import { randomUUID } from 'node:crypto';
import * as v from 'valibot';
import { parseObject } from '../../lib/common/json.js';
import { WireError } from '../../lib/transport/protocol/messages.js';
import { CasRefusal, type Documents } from './documents.js';
import type { Author } from './history.js';
import { badRequest, Refusal } from './refusal.js';

const optionalText = v.nullish(v.string());
const versionSchema = v.looseObject({ version: optionalText, is_latest: v.nullish(v.boolean()) });
const serviceRefSchema = v.looseObject({ namespaceId: v.string(), groupName: v.string(), serviceName: v.string() });

export const serverSchema = v.looseObject({
  id: optionalText,
  name: optionalText,
  protocol: optionalText,
  versionDetail: v.nullish(versionSchema),
  remoteServerConfig: v.nullish(v.looseObject({ exportPath: optionalText, serviceRef: v.nullish(serviceRefSchema) })),
  toolsDescriptionRef: optionalText,
});

/** As on Nacos 3.0, other fields of a tool are dropped. */
export const toolsSchema = v.looseObject({
  tools: v.nullish(
    v.array(v.object({ name: optionalText, description: optionalText, inputSchema: v.nullish(v.looseObject({})) })),
    [],
  ),
  toolsMeta: v.nullish(v.record(v.string(), v.looseObject({ enabled: v.nullish(v.boolean(), true) })), {}),
  securitySchemes: v.nullish(v.array(v.unknown()), []),
});

const versionsSchema = v.looseObject({
  id: v.string(),
  name: v.string(),
  latestPublishedVersion: v.string(),
  versionDetails: v.array(v.looseObject({ version: v.string() })),
});

export type StoredMcpServer = v.InferOutput<typeof serverSchema>;
export type McpTools = v.InferOutput<typeof toolsSchema>;
export type McpServiceRef = v.InferOutput<typeof serviceRefSchema>;
type McpVersions = v.InferOutput<typeof versionsSchema>;

export interface McpDetail extends StoredMcpServer {
  toolSpec?: McpTools;
}

export interface NewMcpVersion {
  readonly name: string;
  readonly version: string;
  readonly server: StoredMcpServer;
  readonly tools?: McpTools | null;
  readonly serviceRef?: McpServiceRef;
  /** Rewrites the version if it exists, as only an operator can. */
  readonly replaces?: boolean;
}

export const MCP_GROUPS = { versions: 'mcp-server-versions', server: 'mcp-server', tools: 'mcp-tools' };

/** The MCP servers of one namespace. As on Nacos they are config documents, which an operator can edit. */
export class McpServers {
  constructor(
    private readonly documents: Documents,
    private readonly namespace: string,
    private readonly author: Author = { username: 'nacos' },
  ) {}

  list(): McpVersions[] {
    return this.indexes().filter((stored) => v.is(versionsSchema, stored));
  }

  has(name: string, version?: string): boolean {
    const versions = this.find(name)?.versionDetails;
    return versions !== undefined && (!version || versions.some((each) => each.version === version));
  }

  /** With no version it gives the last one released, which need not be the latest. */
  detail(name: string, wanted?: string): McpDetail {
    const versions = this.find(name);
    if (!versions) throw this.notFound(name);
    const { id, latestPublishedVersion, versionDetails } = versions;
    const version = wanted || versionDetails.at(-1)?.version;
    const stored = this.read(MCP_GROUPS.server, `${id}-${version}-mcp-server.json`, serverSchema);
    if (!stored) throw new Refusal(WireError.notFound, `mcp server \`${id}\` for version \`${version}\` not found`);
    const { toolsDescriptionRef, ...server } = stored;
    return {
      ...server,
      version,
      namespaceId: this.namespace,
      versionDetail: { ...server.versionDetail, is_latest: version === latestPublishedVersion },
      allVersions: versionDetails.map((each) => ({ ...each, is_latest: each.version === latestPublishedVersion })),
      toolSpec: toolsDescriptionRef ? this.read(MCP_GROUPS.tools, toolsDescriptionRef, toolsSchema) : undefined,
    };
  }

  notFound(name: string): Refusal {
    return new Refusal(WireError.notFound, `MCP server \`${name}\` not found in namespaceId: \`${this.namespace}\``);
  }

  /** Gives the server's id. As on Nacos, nothing stops two first releases that overlap from making two servers. */
  async release({ name, version, server, tools, serviceRef, replaces }: NewMcpVersion): Promise<string> {
    const before = this.find(name);
    const id = server.id || before?.id || randomUUID();
    if (!v.is(v.pipe(v.string(), v.uuid()), id)) {
      throw badRequest('parameter `serverSpecification.id` is not match uuid pattern,  must obey uuid pattern');
    }
    if (before && before.id !== id) {
      throw new Refusal(WireError.conflict, `mcp server \`${name}\` has existed, please update it rather than create.`);
    }
    const exists = before?.versionDetails.some((each) => each.version === version);
    if (exists && !replaces) {
      const message = `Mcp Server ${name} and target version ${version} already exist, do not do release`;
      throw new Refusal(WireError.conflict, message);
    }
    const isLatest = !before || server.versionDetail?.is_latest === true;
    const dated = { version, release_date: new Date().toISOString().replace(/\.\d+/, '') };
    const toolsDescriptionRef = tools ? `${id}-${version}-mcp-tools.json` : undefined;
    if (toolsDescriptionRef) await this.write(MCP_GROUPS.tools, toolsDescriptionRef, tools);
    await this.write(MCP_GROUPS.server, `${id}-${version}-mcp-server.json`, {
      enabled: true,
      ...server,
      id,
      toolsDescriptionRef,
      capabilities: tools ? ['TOOL'] : [],
      versionDetail: { ...server.versionDetail, ...(!before && dated) },
      remoteServerConfig: serviceRef ? { ...server.remoteServerConfig, serviceRef } : server.remoteServerConfig,
    });
    if (exists) return id;
    const { description, protocol, frontProtocol } = server;
    await this.write(MCP_GROUPS.versions, `${id}-mcp-versions.json`, {
      ...before,
      ...(isLatest && { id, name, description, protocol, frontProtocol, latestPublishedVersion: version }),
      versionDetails: [...(before?.versionDetails ?? []), isLatest ? dated : { version }],
    });
    return id;
  }

  /** What an operator does with a tool's switch in the console. */
  async switchTool(name: string, version: string | undefined, tool: string, enabled: boolean): Promise<void> {
    const { id, versionDetail, toolSpec } = this.detail(name, version ?? this.find(name)?.latestPublishedVersion);
    if (!toolSpec?.tools.some((each) => each.name === tool)) throw badRequest(`${name} has no tool \`${tool}\``);
    const toolsMeta = { ...toolSpec.toolsMeta, [tool]: { ...toolSpec.toolsMeta[tool], enabled } };
    const dataId = `${id}-${versionDetail?.version}-mcp-tools.json`;
    const key = { namespace: this.namespace, group: MCP_GROUPS.tools, dataId };
    const md5 = this.documents.servedMd5(key);
    try {
      await this.write(key.group, dataId, { ...toolSpec, toolsMeta }, md5);
    } catch (error) {
      if (!(error instanceof CasRefusal) || this.documents.servedMd5(key) === md5) throw error;
      // Another switch was stored first.
      await this.switchTool(name, version, tool, enabled);
    }
  }

  private find(name: string): McpVersions | undefined {
    return this.indexes().find(
      (stored): stored is McpVersions => stored?.name === name && v.is(versionsSchema, stored),
    );
  }

  /** Each server has one document that lists its versions. */
  private indexes(): (Record<string, unknown> | undefined)[] {
    return this.documents
      .list(this.namespace)
      .filter(({ key }) => key.group === MCP_GROUPS.versions)
      .map(({ content }) => parseObject(content));
  }

  private read<T>(group: string, dataId: string, schema: v.GenericSchema<unknown, T>): T | undefined {
    const document = this.documents.get({ namespace: this.namespace, group, dataId });
    if (!document) return undefined;
    const parsed = v.safeParse(schema, parseObject(document.content));
    if (!parsed.success) throw new Refusal(WireError.failed, `The document ${dataId} of ${group} cannot be read.`);
    return parsed.output;
  }

  private write(group: string, dataId: string, value: unknown, casMd5?: string): Promise<void> {
    const publication = { content: JSON.stringify(value), type: 'json', casMd5 };
    return this.documents.publish({ namespace: this.namespace, group, dataId }, publication, this.author);
  }
}
