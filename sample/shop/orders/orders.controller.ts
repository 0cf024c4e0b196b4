import { Controller, Get, Logger, Param } from '@nestjs/common';
import { type ConfigChange, NacosValue, OnConfigChange } from 'nacos-nest';
import { Database } from './database.module.js';
import { Pricing } from './pricing.js';
import { StockClient } from './stock.client.js';

@Controller('orders')
export class OrdersController {
  @NacosValue('orders.greeting') declare private readonly greeting: string;
  @NacosValue('orders.max-items', { default: 20 }) declare private readonly maxItems: number;

  constructor(
    private readonly stock: StockClient,
    private readonly pricing: Pricing,
    private readonly database: Database,
  ) {}

  @Get(':sku')
  async quote(@Param('sku') sku: string): Promise<object> {
    const stock = await this.stock.item(sku);
    return {
      greeting: this.greeting,
      available: Math.min(stock.inStock, this.maxItems),
      price: `${this.pricing.unitPrice.toFixed(2)} ${this.pricing.currency}`,
      database: this.database.url,
      stockProcess: stock.servedBy,
      stockLane: stock.lane,
    };
  }

  @OnConfigChange('orders')
  logEdit(changes: readonly ConfigChange[]): void {
    new Logger('Orders').log(`Edited: ${changes.map(({ key }) => key).join(', ')}`);
  }
}
