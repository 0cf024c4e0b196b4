import type { McpTool, McpToolState } from '../../transport/protocol/mcp.js';

export interface McpServerOptions {
  /** By default Nacos takes up to 64 letters, digits, `-` and `_`. */
  name: string;
  /** Nacos never changes a version that it has. Raise it when the tools or the path change. */
  version: string;
  /** Where this app serves MCP, such as `/mcp`. Include a global prefix. */
  path: string;
  /** As in the result of `tools/list`. */
  tools: readonly McpTool[];
  description?: string;
  /** `mcp-sse` is for the older HTTP+SSE transport. Default: `mcp-streamable`. */
  protocol?: 'mcp-streamable' | 'mcp-sse';
}

export interface McpLookupOptions {
  /** Default: the latest version, or while no instance serves that, the last released one that is served. */
  version?: string;
}

/** One version of an MCP server. */
export interface McpServerInfo {
  readonly name: string;
  readonly version: string;
  readonly description?: string;
  /** `mcp-streamable` or `mcp-sse`. A server of another protocol, such as `stdio`, has no URL. */
  readonly protocol: string;
  /** `false` when an operator has switched the server off. It then has no URL. */
  readonly enabled: boolean;
  readonly tools: readonly McpToolState[];
  /** One for each instance that takes calls and serves this version, sorted. */
  readonly urls: readonly string[];
}

export interface ResolvedMcpServer extends McpServerInfo {
  /** One of `urls`, at random by weight, from this app's cluster if it has any. */
  readonly url: string;
}
