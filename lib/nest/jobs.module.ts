import { type DynamicModule, Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ModuleRef, ModulesContainer } from '@nestjs/core';
import type { SchedulerRegistry } from '@nestjs/schedule';
import { type Job, JOB_NAMES } from '../client/jobs.js';
import { ClientLifecycle } from './client-lifecycle.js';
import { MemberExplorer } from './member-explorer.js';
import { getNacosToken } from './nacos-token.js';
import { wrappersIn } from './wrappers.js';

/** The scheduler that the host app has imported. */
interface HostScheduler {
  Interval: (name: string, periodMs: number) => MethodDecorator;
  /** Nest may still be building it until the app bootstraps. */
  getRegistry(): SchedulerRegistry;
}

const HOST_SCHEDULER = Symbol('The scheduler of the app');

/**
 * Not global, because Nest starts global modules first, and `ScheduleModule` is one. So our jobs see which of them the
 * host's scheduler took, and an `immediate` handler finds the app's cron jobs.
 */
@Module({})
export class NacosJobsModule {
  static forModule(name: string | undefined): DynamicModule {
    const scheduler = { provide: HOST_SCHEDULER, inject: [ModulesContainer, ModuleRef], useFactory: findScheduler };
    const jobs = JOB_NAMES.map((job) => ({
      provide: `The ${job} job of NacosModule ${name ?? ''}`.trim(),
      inject: [getNacosToken(ClientLifecycle, name), HOST_SCHEDULER],
      useFactory: ({ client }: ClientLifecycle, hostScheduler: HostScheduler | null) =>
        client.jobs[job].periodMs < Infinity ? asInterval(client.jobs[job], hostScheduler) : {},
    }));
    const handlers = {
      provide: Symbol('The start of the change handlers'),
      inject: [getNacosToken(MemberExplorer, name)],
      useFactory: (explorer: MemberExplorer) => ({ onApplicationBootstrap: () => explorer.startAllHandlers() }),
    };
    return { module: NacosJobsModule, providers: [scheduler, ...jobs, handlers] };
  }
}

/** `@nestjs/schedule` is slow to load, and only a scheduler reads `@Interval`. So it is loaded only if the app has one. */
async function findScheduler(modules: ModulesContainer, moduleRef: ModuleRef): Promise<HostScheduler | null> {
  const tokens = wrappersIn(modules).map(({ token }) => token);
  if (!tokens.some((token) => typeof token === 'function' && token.name === 'SchedulerRegistry')) return null;
  const { Interval, SchedulerRegistry } = await import('@nestjs/schedule');
  // The app may have a class of its own with that name.
  if (!tokens.includes(SchedulerRegistry)) return null;
  return { Interval, getRegistry: () => moduleRef.get(SchedulerRegistry, { strict: false }) };
}

/**
 * Makes an `@Interval` job that runs once a period, whether or not the host has a scheduler. Importing
 * `ScheduleModule.forRoot()` ourselves would double the host's jobs, or switch them on.
 */
function asInterval({ name, periodMs, tasks }: Job, scheduler: HostScheduler | null): object {
  const Interval = scheduler?.Interval ?? ((): MethodDecorator => () => undefined);

  class NacosJob implements OnApplicationBootstrap, OnModuleDestroy {
    private timer?: NodeJS.Timeout;
    private registry?: SchedulerRegistry;

    @Interval(name, periodMs)
    async run(): Promise<void> {
      await Promise.all(tasks.map((task) => task.tick()));
    }

    onApplicationBootstrap(): void {
      this.registry = scheduler?.getRegistry();
      const isTakenByHost = this.registry?.doesExist('interval', name);
      if (isTakenByHost) return;
      this.timer = setInterval(() => void this.run(), periodMs);
      this.registry?.addInterval(name, this.timer);
    }

    onModuleDestroy(): void {
      clearInterval(this.timer);
      if (this.registry?.doesExist('interval', name)) this.registry.deleteInterval(name);
    }
  }
  return new NacosJob();
}
