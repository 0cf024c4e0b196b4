import { type DynamicModule, Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Interval, SchedulerRegistry } from '@nestjs/schedule';
import { type Job, JOB_NAMES } from '../client/jobs.js';
import { ClientLifecycle } from './client-lifecycle.js';
import { getNacosToken } from './nacos-token.js';

/** Not global, so that its hooks run after those of the host's `ScheduleModule`, and see which jobs that took. */
@Module({})
export class NacosJobsModule {
  static forModule(name: string | undefined): DynamicModule {
    const providers = JOB_NAMES.map((job) => ({
      provide: `The ${job} job of NacosModule ${name ?? ''}`.trim(),
      inject: [getNacosToken(ClientLifecycle, name), { token: SchedulerRegistry, optional: true }],
      useFactory: ({ client, isTestDouble }: ClientLifecycle, registry?: SchedulerRegistry) =>
        isTestDouble ? {} : asInterval(client.jobs[job], registry),
    }));
    return { module: NacosJobsModule, providers };
  }
}

/**
 * Makes an `@Interval` job that runs once a period, whether or not the host has a scheduler. Importing
 * `ScheduleModule.forRoot()` ourselves would double the host's jobs, or switch them on.
 */
function asInterval({ name, periodMs, tasks }: Job, registry: SchedulerRegistry | undefined): object {
  class NacosJob implements OnApplicationBootstrap, OnModuleDestroy {
    private timer?: NodeJS.Timeout;

    @Interval(name, periodMs)
    async run(): Promise<void> {
      await Promise.all(tasks.map((task) => task.tick()));
    }

    onApplicationBootstrap(): void {
      const isTakenByHost = registry?.doesExist('interval', name);
      if (isTakenByHost) return;
      this.timer = setInterval(() => void this.run(), periodMs);
      registry?.addInterval(name, this.timer);
    }

    onModuleDestroy(): void {
      clearInterval(this.timer);
      if (registry?.doesExist('interval', name)) registry.deleteInterval(name);
    }
  }
  return new NacosJob();
}
