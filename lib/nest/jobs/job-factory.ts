import type { OnApplicationBootstrap, OnModuleDestroy } from '@nestjs/common';
import { Interval, type SchedulerRegistry } from '@nestjs/schedule';
import type { Log } from '../../common/log.js';
import { Trouble } from '../../common/trouble.js';

type Task = () => unknown;

export interface JobPlan {
  readonly periodMs: number;
  /** A task skips the ticks that come while its last promise is pending. Tasks do not wait for each other. */
  readonly work: Task | readonly Task[];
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
    const running = new Set<Task>();

    async function runUnlessRunning(task: Task): Promise<void> {
      if (running.has(task)) return;
      running.add(task);
      try {
        await task();
      } catch (error) {
        trouble.report(error);
      } finally {
        running.delete(task);
      }
    }

    class Job implements OnApplicationBootstrap, OnModuleDestroy {
      private timer?: NodeJS.Timeout;

      @Interval(name, periodMs)
      async run(): Promise<void> {
        await Promise.all([work].flat().map(runUnlessRunning));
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
