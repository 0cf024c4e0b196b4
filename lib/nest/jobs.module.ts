import { type DynamicModule, Module, type Provider } from '@nestjs/common';
import { SchedulerRegistry } from '@nestjs/schedule';
import { getNacosToken } from './nacos-token.js';
import { DocumentStore } from '../config/documents/document-store.js';
import { JobFactory } from './jobs/job-factory.js';
import { type JobParts, JOBS } from './jobs/jobs.js';
import { Balancers } from '../balancer/balancers.js';
import { ServiceDirectory } from '../naming/service-directory.js';
import { Registrar } from '../registration/registrar.js';
import { Replicas } from '../replicas/replicas.js';
import { ServerListManager } from '../server-list/server-list.manager.js';
import { NacosMetrics } from '../status/nacos-metrics.js';
import { Transport } from '../transport/transport.js';
import { ModuleContext } from './module-context.js';

const PARTS = {
  servers: ServerListManager,
  transport: Transport,
  documents: DocumentStore,
  directory: ServiceDirectory,
  replicas: Replicas,
  metrics: NacosMetrics,
  balancers: Balancers,
  registrar: Registrar,
};

/** Not global, so that its hooks run after those of the host's `ScheduleModule`, and see which jobs that took. */
@Module({})
export class NacosJobsModule {
  static forModule(name: string | undefined): DynamicModule {
    const factory: Provider = {
      provide: getNacosToken(JobFactory, name),
      inject: [getNacosToken(ModuleContext, name), { token: SchedulerRegistry, optional: true }],
      useFactory: ({ log }: ModuleContext, registry?: SchedulerRegistry) => new JobFactory(log, registry),
    };
    return { module: NacosJobsModule, providers: [factory, ...Object.keys(JOBS).map((job) => jobProvider(job, name))] };
  }
}

function jobProvider(job: string, name: string | undefined): Provider {
  const jobName = name === undefined ? `nacos-${job}` : `nacos-${job}:${name}`;
  return {
    provide: jobName,
    inject: [JobFactory, ModuleContext, ...Object.values(PARTS)].map((type) => getNacosToken<unknown>(type, name)),
    useFactory: (factory: JobFactory, { settings, standIn, cache }: ModuleContext, ...instances: unknown[]) => {
      if (standIn) return {};
      const parts = Object.fromEntries(Object.keys(PARTS).map((part, index) => [part, instances[index]]));
      const plan = JOBS[job]?.({ ...parts, settings, cache } as JobParts);
      return plan ? factory.create(jobName, plan) : {};
    },
  };
}
