import type { OnApplicationBootstrap, OnModuleDestroy } from '@nestjs/common';
import { Interval, type SchedulerRegistry } from '@nestjs/schedule';
import type { Log } from '../common/log.js';
import { Trouble } from '../common/trouble.js';

export interface JobPlan {
  readonly periodMs: number;
  /** A tick is skipped while the last one's promise is pending. */
  readonly work: () => unknown;
}

/**
 * Makes `@Interval` jobs that run once whether or not the host has a scheduler. Importing `ScheduleModule.forRoot()`
 * ourselves would double the host's jobs, or switch them on.
 */
export class JobFactory {
  constructor(
    private readonly log: Log,
    private readonly registry?: SchedulerRegistry,
  ) {}

  create(name: string, { periodMs, work }: JobPlan): object {
    const { registry } = this;
    const trouble = new Trouble(this.log, `The job ${name} failed`);

    class Job implements OnApplicationBootstrap, OnModuleDestroy {
      private timer?: NodeJS.Timeout;
      private running = false;

      @Interval(name, periodMs)
      async run(): Promise<void> {
        if (this.running) return;
        this.running = true;
        try {
          await work();
        } catch (error) {
          trouble.report(error);
        } finally {
          this.running = false;
        }
      }

      onApplicationBootstrap(): void {
        const takenByHost = registry?.doesExist('interval', name);
        if (takenByHost) return;
        this.timer = setInterval(() => void this.run(), periodMs);
        registry?.addInterval(name, this.timer);
      }

      onModuleDestroy(): void {
        clearInterval(this.timer);
        if (registry?.doesExist('interval', name)) registry.deleteInterval(name);
      }
    }
    return new Job();
  }
}
