// Starts Nacos (unless NACOS_SERVER_ADDR names one) and an app with MCP tools, then finds and calls a tool as an agent does.
// It stays up until Ctrl-C.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { NacosClient, NacosModule } from 'nacos-nest';
import { EmbeddedNacos } from 'nacos-nest/embedded';
import { filter, firstValueFrom } from 'rxjs';
import { connectTo } from './agent.js';
import { StockModule } from './stock.module.js';

const embedded = process.env.NACOS_SERVER_ADDR ? undefined : await EmbeddedNacos.start();
const connection = { serverAddr: embedded?.serverAddr, cacheDir: false } as const;

@Module({
  // No drain, so that Ctrl-C ends the sample at once. Keep the default in production.
  imports: [
    NacosModule.forRoot({ ...connection, appName: 'stock', naming: { register: true, drainMs: 0 } }),
    StockModule,
  ],
})
class AppModule {}

const app = await NestFactory.create(AppModule);
await app.listen(0, '127.0.0.1');

const nacos = await NacosClient.start(connection);
const found = await firstValueFrom(nacos.mcp.watch('stock').pipe(filter((server) => Boolean(server?.urls.length))));
console.log('Nacos has', found);
const agent = await connectTo(nacos.mcp, 'stock');
console.log('count gives', (await agent.callTool({ name: 'count', arguments: { sku: 'apple' } })).content);

await agent.close();
await nacos.close();

async function stop(): Promise<void> {
  await app.close();
  await embedded?.close();
}

const consoleName = embedded ? `the console at ${embedded.consoleUrl}#view=mcp&name=stock` : 'the Nacos console';
console.log(`\nSwitch the tool off in ${consoleName}\nAgents then no longer get it. Ctrl-C stops everything.`);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void stop());
