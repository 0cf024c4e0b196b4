import { Controller, Get, Req, Res } from '@nestjs/common';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { type NacosHealth, NacosHealthIndicator, type NacosReport, NacosStatus } from 'nacos-nest';
import type { IncomingMessage, ServerResponse } from 'node:http';

export const exporter = new PrometheusExporter({ preventServerStart: true });

/** These hold no secret, but they do name your documents and servers. In production, guard them. */
@Controller()
export class OperationsController {
  constructor(
    private readonly status: NacosStatus,
    private readonly indicator: NacosHealthIndicator,
  ) {}

  @Get('status')
  report(): NacosReport {
    return this.status.report();
  }

  @Get('health')
  health(): Record<string, NacosHealth> {
    return this.indicator.isHealthy();
  }

  @Get('metrics')
  scrape(@Req() request: IncomingMessage, @Res() response: ServerResponse): void {
    exporter.getMetricsRequestHandler(request, response);
  }
}
