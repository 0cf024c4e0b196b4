import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { NacosModule } from 'nacos-nest';
import { StockController } from './stock.controller.js';

@Module({
  imports: [
    NacosModule.forRoot({
      appName: 'stock',
      config: { imports: ['common.yaml'] },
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
