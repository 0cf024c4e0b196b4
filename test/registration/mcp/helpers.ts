import { McpRegistry, type McpServerOptions, NacosRegistration } from '../../../lib/index.js';
import type { startApp } from '../../support/app.js';

const inputSchema = { type: 'object', properties: { sku: { type: 'string' } }, required: ['sku'] };

export const COUNT = { name: 'count', description: 'Counts the items in stock.', inputSchema };
export const RESERVE = { name: 'reserve', description: 'Reserves one item.', inputSchema };

export function serverOf(name: string, fields: Partial<McpServerOptions> = {}): McpServerOptions {
  return { name, version: '1.0.0', path: '/mcp', tools: [COUNT], ...fields };
}

/** The options of an app that registers when the test says so. Nothing listens on the port. */
export function registerAt(serviceName: string, port: number) {
  return { naming: { drainMs: 0, register: { serviceName, ip: '127.0.0.1', port, auto: false } } };
}

export function mcpOf(started: Awaited<ReturnType<typeof startApp>>) {
  return { ...started, mcp: started.app.get(McpRegistry), registration: started.app.get(NacosRegistration) };
}
