import * as v from 'valibot';
import { DocumentAdmin } from '../admin/document-admin.js';
import { NacosAdmin } from '../admin/nacos-admin.js';
import { bindObservables } from '../common/bind-observables.js';
import { detached } from '../common/detached.js';
import { hideFields } from '../common/hide-fields.js';
import { type Log, NO_LOG } from '../common/log.js';
import { hasCode, messageOf, NacosError } from '../common/nacos.error.js';
import { checkInput } from '../common/option-schemas.js';
import { ConfigManager } from '../config/config.manager.js';
import { WITHOUT_NACOS_ADVICE } from '../config/layers/first-load.js';
import type { BindingSpec } from '../config/values/binding.js';
import type { ConfigSchema, SchemaOutput } from '../config/schemas/config-schema.js';
import type { LeaderElection } from '../coordination/election/leader-election.js';
import type { NamingService } from '../discovery/naming.service.js';
import type { McpRegistry } from '../registration/mcp/mcp.registry.js';
import { DEFAULT_GROUP } from '../transport/protocol/names.js';
import type { ServerListManager } from '../transport/server-list/server-list.manager.js';
import { type ClientParts, type ClientSetup, createParts } from './client-parts.js';
import { createJobs, type Job, type JobName } from './jobs.js';
import type { NacosClientOptions } from './options/nacos.options.js';
import { resolveSettings } from './options/settings.js';
import { NacosMetrics } from './status/nacos-metrics.js';
import { NacosStatus } from './status/nacos-status.js';

const LEVELS = ['log', 'warn', 'error', 'debug'] as const;

const loggerSchema = v.custom<Partial<Log>>(
  (logger) => LEVELS.some((level) => typeof (logger as Partial<Log> | null)?.[level] === 'function'),
  `must be false, or an object with some of the methods ${LEVELS.join(', ')}`,
);

/**
 * One client of one Nacos cluster. It builds and owns every part and every timer. `NacosModule` has one inside; start your
 * own where there is no Nest app, as in a migration or a script.
 */
export class NacosClient<T = unknown> {
  /** @internal */
  readonly parts: ClientParts;
  /** @internal */
  readonly jobs: Readonly<Record<JobName, Job>>;
  /** @internal */
  readonly metrics: NacosMetrics;
  readonly naming: NamingService;
  readonly elections: LeaderElection;
  readonly mcp: McpRegistry;
  readonly servers: ServerListManager;
  readonly status: NacosStatus;
  readonly admin: NacosAdmin;
  private manager?: ConfigManager<T>;

  /** @internal Nothing is read or dialled until `load()`, or until a part is used. */
  constructor(setup: ClientSetup) {
    // A line tells of the whole client, so it is written in no request's context.
    const log = buildLog((level, message) => detached(() => setup.log[level](message)));
    this.parts = createParts({ ...setup, log });
    const { settings, host: _host, ...parts } = this.parts;
    const { context, transport, naming, mcp, servers, registration, replicaManager } = parts;
    this.naming = naming;
    this.elections = parts.elections;
    this.mcp = mcp;
    this.servers = servers;
    this.metrics = context.lifetime.own(new NacosMetrics(this.parts));
    this.status = context.lifetime.own(new NacosStatus(this.parts));
    const { namespace, config } = settings;
    const documents = new DocumentAdmin(transport, namespace, context.lifetime.signal);
    this.admin = new NacosAdmin(documents, { namespace, group: config.group ?? DEFAULT_GROUP }, settings.naming);
    this.jobs = createJobs(this.parts, this.metrics);
    [naming, mcp, servers, this.status, registration, replicaManager, replicaManager.members].forEach(bindObservables);
    for (const part of [this, this.metrics, this.status, this.admin, ...Object.values(parts)]) {
      if (typeof part === 'object') hideFields(part);
    }
  }

  /** Resolves once the config is loaded. It takes the options and the `NACOS_*` variables of `NacosModule`. */
  static start<S extends ConfigSchema>(
    options: NacosClientOptions & { config: { schema: S } },
  ): Promise<NacosClient<SchemaOutput<S>>>;
  static start<T = unknown>(options?: NacosClientOptions): Promise<NacosClient<T>>;
  static async start({ logger, ...options }: NacosClientOptions = {}): Promise<NacosClient> {
    const client = new NacosClient({ settings: resolveSettings(options, process.env), log: createLog(logger) });
    await client.load();
    client.startJobs();
    return client;
  }

  get config(): ConfigManager<T> {
    return this.manager!;
  }

  /** @internal Reads the server list and the config, which the app's bindings must accept. A failure closes the client. */
  load(findBindings?: () => Promise<readonly BindingSpec[]>): Promise<void> {
    const { settings, context, servers, documents, documentPatterns, layers, replicas } = this.parts;
    return context.lifetime.guard(async () => {
      if (settings.enabled) await servers.start().catch(addAdvice);
      else context.log.log('Nacos is switched off. Config comes from local files, and instances from naming.services.');
      const [live] = await Promise.all([layers.load(findBindings).catch(addAdvice), replicas?.prepare()]);
      this.manager = bindObservables(new ConfigManager<T>(live, documents, documentPatterns, settings, context.log));
      // grpc-js is an optional peer, so it is loaded only for an app that asks for the resolver.
      if (settings.naming.grpcResolver) (await import('../calls/grpc/grpc-resolver.js')).registerGrpcScheme();
      this.metrics.followProvider();
    });
  }

  /** @internal For a client outside Nest, where no scheduler runs them. */
  startJobs(): void {
    for (const { periodMs, tasks } of Object.values(this.jobs)) for (const task of tasks) task.start(periodMs);
  }

  /** Deregisters what this client has registered, and closes its sockets and timers, so that the process can exit. */
  close(): Promise<void> {
    const { lifetime, log } = this.parts.context;
    // A rejection would keep Nest from closing the modules that come after ours.
    return lifetime.close().catch((error: unknown) => log.error(`A part failed to close: ${messageOf(error)}`));
  }
}

function addAdvice(error: unknown): never {
  throw hasCode(error, 'UNAVAILABLE') ? new NacosError(error.code, `${error.message} ${WITHOUT_NACOS_ADVICE}`) : error;
}

/** For the `logger` option of a client outside Nest. */
function createLog(logger: Partial<Log> | false = { warn: writeLine, error: writeLine }): Log {
  if (logger === false) return NO_LOG;
  checkInput(loggerSchema, logger, 'The option logger', 'INVALID_OPTIONS');
  return buildLog((level, message) => logger[level]?.(message));
}

function buildLog(write: (level: keyof Log, message: string) => void): Log {
  return Object.fromEntries(LEVELS.map((level) => [level, write.bind(undefined, level)])) as Record<
    keyof Log,
    Log['log']
  >;
}

/** A script's standard output is its result, so by default only warnings and errors are written, to standard error. */
function writeLine(message: string): void {
  process.stderr.write(`[Nacos] ${message}\n`);
}
