import { Controller, Get, Param } from '@nestjs/common';
import { NacosValue } from 'nacos-nest';

@Controller('items')
export class StockController {
  @NacosValue('stock.levels', { default: {} }) declare private readonly levels: Record<string, number>;

  @Get(':sku')
  item(@Param('sku') sku: string): { inStock: number; servedBy: number; lane?: string } {
    const inStock = Object.hasOwn(this.levels, sku) ? Number(this.levels[sku]) : 0;
    return { inStock, servedBy: process.pid, lane: process.env.LANE || undefined };
  }
}
