// Finds an MCP server through Nacos, and connects the official SDK's client to it.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import type { McpRegistry } from 'nacos-nest';

export async function connectTo(mcp: McpRegistry, name: string): Promise<Client> {
  const { url } = await mcp.resolve(name);
  const client = new Client({ name: 'agent', version: '1.0.0' });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  return client;
}
