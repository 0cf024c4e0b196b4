import { Controller, Get, ServiceUnavailableException } from '@nestjs/common';
import { type NacosHealth, NacosHealthIndicator } from 'nacos-nest';

@Controller('health')
export class HealthController {
  constructor(private readonly indicator: NacosHealthIndicator) {}

  @Get()
  check(): Pick<NacosHealth, 'state'> {
    const { status, state } = this.indicator.isHealthy().nacos;
    if (status === 'down') throw new ServiceUnavailableException();
    return { state };
  }
}
