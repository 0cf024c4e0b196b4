/* oxlint-disable no-unused-vars -- The decorators use the parameters. */
import { Get, Param } from '@nestjs/common';
import { remote, ServiceClient } from 'nacos-nest';

export interface StockItem {
  inStock: number;
  servedBy: number;
  lane?: string;
}

@ServiceClient('stock')
export class StockClient {
  @Get('items/:sku')
  item(@Param('sku') sku: string): Promise<StockItem> {
    return remote();
  }
}
