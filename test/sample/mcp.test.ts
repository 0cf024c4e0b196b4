import { expect, it } from '@jest/globals';
import { NestFactory } from '@nestjs/core';
import { NacosModule } from '../../lib/index.js';
import { connectTo } from '../../sample/mcp/agent.js';
import { StockModule } from '../../sample/mcp/stock.module.js';
import { mcpOf } from '../registration/mcp/helpers.js';
import { closeAfterTest, moduleOf, QUICK, startApp, startNacos } from '../support/app.js';
import { startChild } from '../support/child.js';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';

it('the official MCP client finds the sample’s tool through Nacos and calls it, until it is switched off', async () => {
  const nacos = await startNacos();
  const { serverAddr } = nacos;
  const naming = { register: true, drainMs: 0 };
  const imports = [NacosModule.forRoot({ serverAddr, appName: 'stock', naming, intervals: QUICK }), StockModule];
  const app = closeAfterTest(await NestFactory.create(moduleOf({ imports }), { logger: false, abortOnError: false }));
  await app.listen(0, '127.0.0.1');

  const { mcp } = mcpOf(await startApp({ serverAddr }));
  const agent = await eventually(() => connectTo(mcp, 'stock'));
  cleanup(() => agent.close());
  const { tools } = await agent.listTools();
  expect((await mcp.resolve('stock')).tools).toEqual([{ ...tools[0], enabled: true }]);
  const { content } = await agent.callTool({ name: 'count', arguments: { sku: 'apple' } });
  expect(content).toEqual([{ type: 'text', text: '12 of apple in stock' }]);

  await nacos.switchMcpTool('stock', 'count', false);
  await eventually(async () => expect((await agent.listTools()).tools).toEqual([]));
  await app.close();
  await eventually(() => expect(mcp.resolve('stock')).rejects.toMatchObject({ code: 'NO_INSTANCE' }));
});

it('the sample stays up with its console until it is stopped', async () => {
  const sample = startChild('sample/mcp/start.ts', { env: { NACOS_SERVER_ADDR: '' } });
  const [, url] = await sample.printed(/console at (http:\S+)#/);
  const reply = await fetch(`${url}console/api/mcp-servers`, { headers: { 'x-nacos-console': '1' } });
  expect(await reply.json()).toMatchObject([{ name: 'stock' }]);
  sample.process.kill('SIGINT');
  expect(await sample.exited).toEqual({ code: 0, signal: null });
});
