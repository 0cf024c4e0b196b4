import { Module } from '@nestjs/common';
import { NacosModule } from 'nacos-nest';

@Module({
  imports: [
    NacosModule.forRoot({
      appName: 'stock',
      tag: process.env.LANE,
      naming: {
        register: { metadata: { lane: process.env.LANE } },
        lanes: { header: 'x-lane', metadata: 'lane' },
      },
    }),
  ],
})
export class AppModule {}
