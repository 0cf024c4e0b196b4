import { Injectable, Logger, type OnModuleDestroy } from '@nestjs/common';
import { CronJob, CronTime, validateCronExpression } from 'cron';
import { NacosValue, OnConfigChange } from 'nacos-nest';
import { z } from 'zod';

const cronExpression = z.string().refine((text) => validateCronExpression(text).valid, 'must be a cron expression');

@Injectable()
export class Reports implements OnModuleDestroy {
  @NacosValue('reports.cron', { schema: cronExpression }) declare private readonly expression: string;
  private job?: CronJob;

  @OnConfigChange('reports.cron', { immediate: true })
  reschedule(): void {
    if (this.job) this.job.setTime(new CronTime(this.expression));
    else this.job = CronJob.from({ cronTime: this.expression, onTick: () => this.send(), start: true });
  }

  async onModuleDestroy(): Promise<void> {
    await this.job?.stop();
  }

  private send(): void {
    Logger.log('Sending the report.', 'Reports');
  }
}
