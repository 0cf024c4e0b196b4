// A service whose requests need a pool that another module closes. It listens once it reads a line, if told to wait.
import 'reflect-metadata';
import { All, Controller, Injectable, Module, Query } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { NacosModule, NacosRegistration } from '../../lib/index.js';

const { platform, port = 0, wait, options } = JSON.parse(process.env.STOCK!);

@Injectable()
class Pool {
  private isOpen = true;

  async query(ms: number) {
    await delay(ms);
    if (!this.isOpen) throw new Error('The pool is closed.');
    return { pid: process.pid };
  }

  async onModuleDestroy() {
    this.isOpen = false;
    await delay(100);
  }
}

@Controller()
class WorkController {
  constructor(private readonly pool: Pool) {}

  @All('work')
  work(@Query('ms') ms = '0') {
    return this.pool.query(Number(ms));
  }
}

@Module({ imports: [NacosModule.forRoot(options)], providers: [Pool], controllers: [WorkController] })
class StockModule {}

const adapter =
  platform === 'fastify'
    ? new (await import('@nestjs/platform-fastify')).FastifyAdapter()
    : new (await import('@nestjs/platform-express')).ExpressAdapter();
const app = await NestFactory.create(StockModule, adapter, { logger: ['warn', 'error'] });
app.enableShutdownHooks();
app.get(NacosRegistration).state$.subscribe(({ phase }) => console.log(`${process.pid} ${phase}`));
if (wait) await once(process.stdin, 'data');
await app.listen(port, '127.0.0.1');
