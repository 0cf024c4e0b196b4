import { Module } from '@nestjs/common';
import { NacosModule } from 'nacos-nest';

@Module({
  imports: [
    NacosModule.forRoot({
      appName: 'orders',
      config: { files: [{ path: 'local.yaml', optional: true, override: true }] },
      naming: { register: true, services: { stock: process.env.STOCK_ADDR } },
    }),
  ],
})
export class AppModule {}
