import { Controller, Get, Module } from '@nestjs/common';
import { NacosHttpService, NacosModule, NacosValue } from 'nacos-nest';
import { firstValueFrom } from 'rxjs';

@Controller()
export class OrdersController {
  @NacosValue('limit') readonly limit!: number;
  @NacosValue('region', { module: 'other', default: 'none' }) readonly region!: string;

  constructor(private readonly http: NacosHttpService) {}

  @Get('limit')
  describe(): string {
    return `limit ${this.limit} in ${this.region}`;
  }

  async callByName(): Promise<string> {
    return (await firstValueFrom(this.http.get<string>('http://orders/limit'))).data;
  }
}

@Module({
  imports: [
    NacosModule.forRoot({ appName: 'orders', naming: { register: { auto: false }, drainMs: 0 } }),
    NacosModule.forRoot({ name: 'other', config: { imports: [{ dataId: 'other.xml', optional: true }] } }),
  ],
  controllers: [OrdersController],
})
export class AppModule {}
