import { PeriodicTask } from '../common/periodic-task.js';
import { loadTelemetry } from '../common/telemetry.js';
import type { ClientParts } from './client-parts.js';
import type { NacosMetrics } from './status/nacos-metrics.js';

export const JOB_NAMES = ['refresh', 'report', 'poll'] as const;

export type JobName = (typeof JOB_NAMES)[number];

/** A loop that is an `@Interval` job in a Nest app. Its tasks do not wait for each other. */
export interface Job {
  /** As a host's `SchedulerRegistry` lists it. */
  readonly name: string;
  readonly periodMs: number;
  readonly tasks: readonly PeriodicTask[];
}

export function createJobs(parts: ClientParts, metrics: NacosMetrics): Record<JobName, Job> {
  const { settings, context, servers, transport, replicas, balancers, cache, documents, directory } = parts;
  const job = (kind: JobName, periodMs: number, ...works: (() => unknown)[]): Job => {
    const name = parts.name === undefined ? `nacos-${kind}` : `nacos-${kind}:${parts.name}`;
    const tasks = works.map((work) =>
      context.lifetime.own(new PeriodicTask(context.problems, `The job ${name}`, work)),
    );
    return { name, periodMs, tasks };
  };

  // A file of replicas is read more often than an address server is asked.
  const refreshMs = settings.replicas?.refreshMs ?? settings.intervals.refreshMs;
  const ticksPerServerRefresh = Math.round(settings.intervals.refreshMs / refreshMs);
  let refreshTicks = 0;
  const refreshServers = async (): Promise<void> => {
    refreshTicks++;
    if (settings.enabled && refreshTicks % ticksPerServerRefresh === 0) await servers.refresh();
  };

  return {
    refresh: job('refresh', refreshMs, refreshServers, () => replicas?.refresh()),
    report: job(
      'report',
      settings.intervals.reportMs,
      () => replicas?.reporter?.tick(),
      () => transport.probeServers(),
      loadTelemetry,
      () => metrics.followProvider(),
    ),
    poll: job(
      'poll',
      settings.intervals.pollMs,
      () => balancers.sweep(),
      () => cache.retryFailedWrites(),
      () => cache.checkForLoss(),
      () => documents.resync(),
      () => directory.resync(),
    ),
  };
}
