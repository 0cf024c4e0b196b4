import { Module } from '@nestjs/common';
import { ConfigManager, NacosModule } from 'nacos-nest';
import { DatabaseModule, dbSchema } from './database.module.js';
import { OperationsController } from './operations.controller.js';
import { OrdersController } from './orders.controller.js';
import { Pricing } from './pricing.js';
import { StockClient } from './stock.client.js';

@Module({
  imports: [
    DatabaseModule.forRootAsync({
      inject: [ConfigManager],
      useFactory: (config: ConfigManager) => config.read('db', dbSchema),
    }),
    NacosModule.forRoot({
      appName: 'orders',
      config: {
        imports: ['common.yaml'],
        // So that it also runs on a server where these documents exist with other content.
        defaults: {
          orders: { greeting: 'Hello' },
          pricing: { currency: 'EUR', 'unit-price': 1 },
          db: { host: '127.0.0.1', port: 5432, name: 'orders' },
        },
      },
      naming: {
        register: true,
        lanes: { header: 'x-lane', metadata: 'lane' },
        // Short, so that Ctrl-C is quick. Keep the default in production.
        drainMs: 1000,
      },
    }),
  ],
  controllers: [OrdersController, OperationsController],
  providers: [Pricing, StockClient],
})
export class OrdersModule {}
