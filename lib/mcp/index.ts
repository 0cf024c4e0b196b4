export type { McpTool, McpToolState } from '../protocol/mcp.js';
export { McpRegistry } from './mcp.registry.js';
export type { McpLookupOptions, McpServerInfo, McpServerOptions, ResolvedMcpServer } from './mcp.types.js';
