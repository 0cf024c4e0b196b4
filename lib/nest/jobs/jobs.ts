import cluster from 'node:cluster';
import type { DocumentStore } from '../../config/documents/document-store.js';
import type { Balancers } from '../../balancer/balancers.js';
import type { ServiceDirectory } from '../../naming/service-directory.js';
import type { NacosSettings } from '../../client/options/settings.js';
import type { Registrar } from '../../registration/registrar.js';
import type { Replicas } from '../../replicas/replicas.js';
import type { ServerListManager } from '../../server-list/server-list.manager.js';
import type { NacosMetrics } from '../../status/nacos-metrics.js';
import type { CacheFolder } from '../../storage/cache-folder.js';
import type { Transport } from '../../transport/transport.js';
import type { JobPlan } from './job-factory.js';

export interface JobParts {
  readonly settings: NacosSettings;
  readonly cache: CacheFolder;
  readonly servers: ServerListManager;
  readonly transport: Transport;
  readonly documents: DocumentStore;
  readonly directory: ServiceDirectory;
  readonly replicas: Replicas;
  readonly metrics: NacosMetrics;
  readonly balancers: Balancers;
  readonly registrar: Registrar;
}

/** With ticks of 10 s: after 10 s, after 30 minutes, and daily from then on. */
const SECOND_BACKUP_TICK = 180;
const TICKS_BETWEEN_BACKUPS = 8640;

/** Every periodic task, by name. One that gives no plan is not needed with these settings. */
export const JOBS: Readonly<Record<string, (parts: JobParts) => JobPlan | undefined>> = {
  refresh: ({ settings, servers, replicas }) => {
    // A file of replicas is read more often than an address server is asked.
    const periodMs = settings.replicas?.refreshMs ?? settings.intervals.refreshMs;
    const ticksPerRefresh = Math.round(settings.intervals.refreshMs / periodMs);
    let tick = 0;
    return { periodMs, work: [() => ++tick % ticksPerRefresh === 0 && servers.refresh(), () => replicas.refresh()] };
  },

  report: ({ settings, transport, replicas }) => ({
    periodMs: settings.intervals.reportMs,
    work: [() => replicas.report(), () => transport.probeServers()],
  }),

  poll: ({ settings, documents, directory, balancers, cache }) => ({
    periodMs: settings.intervals.pollMs,
    work: [
      () => balancers.sweep(),
      () => cache.retryFailedWrites(),
      () => Promise.all([documents.resync(), directory.resync()]),
    ],
  }),

  'health-check': ({ settings, metrics, transport }) => ({
    periodMs: settings.intervals.healthCheckMs,
    work: [() => transport.checkHealth(), () => metrics.followProvider()],
  }),

  login: ({ settings, transport }) => ({
    periodMs: settings.intervals.loginMs,
    work: () => transport.renewLogin(),
  }),

  failover: ({ settings, documents, directory }) => {
    if (!settings.cacheRoot) return undefined;
    return {
      periodMs: settings.intervals.failoverMs,
      work: () => Promise.all([documents.checkOverrides(), directory.failover.check()]),
    };
  },

  backup: ({ settings, directory }) => {
    if (!settings.cacheRoot) return undefined;
    let tick = 0;
    const isDue = (): boolean => ++tick === 1 || tick % TICKS_BETWEEN_BACKUPS === SECOND_BACKUP_TICK;
    return { periodMs: settings.intervals.backupMs, work: () => isDue() && directory.failover.backUp() };
  },

  workers: ({ settings, registrar }) => {
    if (!cluster.isWorker || settings.registration.mode === 'off') return undefined;
    return { periodMs: settings.intervals.workersMs, work: () => registrar.coverForWorkers() };
  },

  beat: ({ settings, transport: { naming } }) =>
    naming.sendBeats && { periodMs: settings.intervals.beatMs, work: () => naming.sendBeats?.() },

  'service-poll': ({ settings, transport: { naming } }) =>
    naming.pollServices && { periodMs: settings.intervals.servicePollMs, work: () => naming.pollServices?.() },
};
