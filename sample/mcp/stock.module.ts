// Serves MCP tools with the official SDK, and publishes them in Nacos.
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import { McpServer } from '@modelcontextprotocol/server';
import { All, Body, Controller, Module, type OnApplicationBootstrap, Req, Res } from '@nestjs/common';
import { McpRegistry } from 'nacos-nest';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { z } from 'zod';

const SERVER = { name: 'stock', version: '1.0.0' };
const STOCK = new Map([
  ['apple', 12],
  ['pear', 3],
]);

const TOOLS = [
  {
    name: 'count',
    description: 'Tells how many of an item are in stock.',
    inputSchema: z.object({ sku: z.string() }),
    run: ({ sku }: { sku: string }): string => `${STOCK.get(sku) ?? 0} of ${sku} in stock`,
  },
];

@Controller('mcp')
class McpController implements OnApplicationBootstrap {
  private switchedOff = new Set<string>();

  constructor(private readonly mcp: McpRegistry) {}

  async onApplicationBootstrap(): Promise<void> {
    const tools = TOOLS.map((tool) => ({ ...tool, inputSchema: z.toJSONSchema(tool.inputSchema, { io: 'input' }) }));
    await this.mcp.register({ ...SERVER, path: '/mcp', tools });
    this.mcp.watch(SERVER.name, { version: SERVER.version }).subscribe((server) => {
      this.switchedOff = new Set(server?.tools.filter(({ enabled }) => !enabled).map(({ name }) => name));
    });
  }

  /** No session, so any replica can answer any request. */
  @All()
  async handle(@Req() request: IncomingMessage, @Res() response: ServerResponse, @Body() body: unknown): Promise<void> {
    const server = new McpServer(SERVER);
    for (const { name, run, ...definition } of TOOLS) {
      const tool = server.registerTool(name, definition, (input) => ({
        content: [{ type: 'text', text: run(input) }],
      }));
      if (this.switchedOff.has(name)) tool.disable();
    }
    const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.once('close', () => void server.close());
    await server.connect(transport);
    await transport.handleRequest(request, response, body);
  }
}

@Module({ controllers: [McpController] })
export class StockModule {}
