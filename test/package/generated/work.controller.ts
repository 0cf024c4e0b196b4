import { Controller, Get, Injectable, type OnModuleDestroy, Param, Post } from '@nestjs/common';
import { setTimeout as delay } from 'node:timers/promises';
import { StockClient } from './stock.client.js';

/** Like a database pool, it fails the queries that are running when it closes, and all later ones. */
@Injectable()
export class Pool implements OnModuleDestroy {
  private readonly closed = new AbortController();

  async query(ms: number): Promise<void> {
    await delay(ms);
    this.closed.signal.throwIfAborted();
  }

  onModuleDestroy(): void {
    this.closed.abort();
    console.log('The pool is closed');
  }
}

@Controller()
export class WorkController {
  constructor(
    private readonly pool: Pool,
    private readonly stock: StockClient,
  ) {}

  @Post('work/:ms')
  async work(@Param('ms') ms: string) {
    await this.pool.query(Number(ms));
    return { pid: process.pid };
  }

  @Get('tea')
  tea() {
    return this.stock.item('tea');
  }
}
