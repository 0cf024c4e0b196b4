import type { AddressInfo } from 'node:net';
import type { ClientContext } from '../../common/client-context.js';
import { isClusterWorker } from '../../common/cluster-worker.js';
import { NacosError } from '../../common/nacos.error.js';
import type { NamingService } from '../../discovery/naming.service.js';
import { HttpClient } from '../../transport/open-api/http-client.js';
import { describeServers, ServerListManager } from '../../transport/server-list/server-list.manager.js';
import { addressOf, type Server } from '../../transport/server-list/server.js';
import { arrange, findOwnMember, MemberSource } from './member-source.js';
import { Membership } from './membership.js';
import type { Headers } from './replica-status.js';
import type { ReplicaSettings } from './replicas.options.js';
import { Reporter, type StatusReply } from './reporter.js';

interface ReplicaParts {
  /** Of the module. */
  readonly name: string | undefined;
  readonly requestTimeoutMs: number;
  readonly naming: NamingService;
  readonly context: ClientContext;
}

export interface ReplicaAddress {
  readonly server: Server;
  /** Given if another name of this machine may stand for it in the members. */
  readonly bound?: AddressInfo;
  /** Whether this app serves HTTPS, and so its replicas do. */
  readonly secure: boolean;
}

const NOT_LISTENING = 503;

export function createCluster(settings: ReplicaSettings, parts: ReplicaParts): ClusterMembership {
  if (!isClusterWorker()) return new ClusterMembership(settings, parts);
  throw new NacosError(
    'INVALID_OPTIONS',
    'The option replicas cannot be used in a worker of a Node or pm2 cluster: the workers share one address, and ' +
      "would all own the same keys. Run each replica as a process with its own port, as pm2's fork mode does.",
  );
}

/** Express ignores letter case in paths, and the names of modules do not. */
export function buildStatusPath(name: string | undefined): string {
  const suffix = name === undefined ? '' : `-${name.replace(/[A-Z]/g, (letter) => `~${letter.toLowerCase()}`)}`;
  return `/nacos-nest/replicas${suffix}/status`;
}

/** This app among its replicas, from the time that it listens until it closes. */
export class ClusterMembership extends Membership {
  readonly standalone = false;
  private listedAtStart: readonly Server[] = [];
  /** Not the client for Nacos, whose CA and client certificate are not meant for the peers. */
  private readonly http: HttpClient;
  private reporter?: Reporter;
  private ticksUnlisted = 0;

  constructor(
    private readonly settings: ReplicaSettings,
    private readonly parts: ReplicaParts,
    private readonly source: MemberSource = new MemberSource(settings.members),
  ) {
    super(source, settings, parts.context);
    this.http = parts.context.lifetime.own(new HttpClient(settings.tls));
    this.detector.adWeights = settings.adWeights;
    this.members.changes$.subscribe(({ added, removed }) => {
      this.reporter?.forget(removed);
      if (added.length > 0) void this.reporter?.report();
      if (this.self && this.detector.has(addressOf(this.self))) parts.context.problems.resolve(this, 'replicas');
    });
    this.members.healthyServers$.subscribe((healthy) => {
      if (this.isActive() && healthy.length > 0)
        parts.context.log.log(`The healthy replicas are ${describeServers(healthy)}.`);
    });
  }

  get self(): Server | undefined {
    return this.reporter?.self;
  }

  /** Reads a list or a file, so that a bad one fails the start. Its ports may depend on ours, so it is not used yet. */
  async prepare(): Promise<void> {
    if ('service' in this.settings.members) return;
    const preview = new ServerListManager(this.source, this.parts.context);
    await preview.start().finally(() => preview.close());
    this.listedAtStart = preview.getServers();
  }

  /** Called once the app listens. It throws if a list or a file leaves this replica out. */
  join({ server, bound, secure }: ReplicaAddress): void {
    const { settings, parts, http } = this;
    const { members, expiryMs } = settings;
    const { context } = parts;
    const listed = arrange(this.listedAtStart, server.port);
    const { host, port } = 'service' in members ? server : findOwnMember(listed, server, bound);
    this.source.ownPort = port;
    const timeoutMs = Math.min(parts.requestTimeoutMs, expiryMs);
    const path = buildStatusPath(parts.name);
    this.reporter = new Reporter({ settings, path, http, timeoutMs, context }, { host, port, secure }, this);
    context.log.log(`This replica is ${addressOf({ host, port })}.`);
    this.members.accept(listed);
    if (!('service' in members)) return;
    parts.naming.watch(members.service, { group: members.group }).subscribe((instances) => {
      this.source.instances = instances;
      // The first replica finds the service empty until it has registered, which is normal.
      if (instances.length > 0 || this.members.getServers().length > 0) void this.members.refresh();
    });
  }

  async refresh(): Promise<void> {
    if (this.isActive() && this.settings.refreshMs) await this.members.refresh();
  }

  /** It does not wait for the peers, so that a silent one never delays the next round. */
  report(): void {
    if (!this.reporter || !this.isActive()) return;
    this.reporter.tick();
    const own = addressOf(this.reporter.self);
    this.ticksUnlisted = this.detector.has(own) ? 0 : this.ticksUnlisted + 1;
    // Not at the first tick: registering takes a moment, and a drain comes before the close.
    if (this.ticksUnlisted >= 2) {
      const reason = `This replica, ${own}, is not in the list from ${this.source.description}. It owns no key.`;
      this.parts.context.problems.report(this, { kind: 'replicas', reason });
    }
  }

  receive(headers: Headers): StatusReply {
    return this.reporter?.receive(headers) ?? { status: NOT_LISTENING };
  }

  async leave(): Promise<void> {
    if (this.isActive()) await this.reporter?.leave();
  }

  private isActive(): boolean {
    return this.reporter?.leaving === false;
  }
}
