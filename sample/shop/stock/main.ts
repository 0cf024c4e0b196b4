import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { NacosModule } from 'nacos-nest';
import { z } from 'zod';
import { StockController } from './stock.controller.js';

const schema = z.object({ stock: z.object({ levels: z.record(z.string(), z.number()).optional() }).optional() });

@Module({
  imports: [
    NacosModule.forRoot({
      appName: 'stock',
      // A rollout tells processes apart by address, and these share a host.
      clientIp: process.env.CLIENT_IP,
      config: { imports: ['common.yaml'], schema, acknowledge: true },
      // Short, so that Ctrl-C is quick. Keep the default in production.
      naming: { register: { metadata: process.env.LANE ? { lane: process.env.LANE } : {} }, drainMs: 1000 },
    }),
  ],
  controllers: [StockController],
})
class StockModule {}

const app = await NestFactory.create(StockModule);
app.enableShutdownHooks();
// Any free port will do: callers learn it from Nacos.
await app.listen(0, '127.0.0.1');
