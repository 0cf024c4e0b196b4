export type { McpTool, McpToolState } from '../../transport/protocol/mcp.js';
export { McpRegistry } from './mcp.registry.js';
export type { McpLookupOptions, McpServerInfo, McpServerOptions, ResolvedMcpServer } from './mcp.types.js';
