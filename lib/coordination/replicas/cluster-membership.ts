import type { AddressInfo } from 'node:net';
import type { ClientContext } from '../../common/client-context.js';
import { isClusterWorker } from '../../common/cluster-worker.js';
import { NacosError } from '../../common/nacos.error.js';
import type { NamingService } from '../../discovery/naming.service.js';
import type { Instance } from '../../transport/protocol/instance.js';
import { describeServers, ServerListManager } from '../../transport/server-list/server-list.manager.js';
import type { ServerSource } from '../../transport/server-list/server-sources.js';
import { addressOf, NO_PORT, type Server } from '../../transport/server-list/server.js';
import { arrange, createMemberSource, findOwnMember } from './member-source.js';
import { ReplicaManager } from './replica.manager.js';
import type { ReplicaSettings } from './replicas.options.js';
import { Reporter } from './reporter.js';

const NOT_IN_A_WORKER =
  'The option replicas cannot be used in a worker of a Node or pm2 cluster: the workers share one address, and ' +
  "would all own the same keys. Run each replica as a process with its own port, as pm2's fork mode does.";

/** Finds the app's replicas and its own place among them, and keeps the manager's list of members up to date. */
export class ClusterMembership {
  readonly manager: ReplicaManager;
  /** Missing until the app listens. */
  reporter?: Reporter;
  private readonly source: ServerSource;
  private listedAtStart: readonly Server[] = [];
  /** For members from a service: the list that it last gave. */
  private instances: readonly Instance[] = [];

  constructor(
    readonly settings: ReplicaSettings,
    private readonly naming: NamingService,
    private readonly context: ClientContext,
  ) {
    if (isClusterWorker()) throw new NacosError('INVALID_OPTIONS', NOT_IN_A_WORKER);
    this.source = createMemberSource(settings.members, () => this.instances);
    const read: ServerSource['read'] = async (signal) =>
      arrange(await this.source.read(signal), this.manager.self?.port ?? NO_PORT);
    this.manager = new ReplicaManager({ description: this.source.description, read }, settings, context);
    this.manager.detector.adWeights = settings.adWeights;
    this.manager.members.healthyServers$.subscribe((healthy) => {
      if (this.isActive && healthy.length > 0) context.log.log(`The healthy replicas are ${describeServers(healthy)}.`);
    });
  }

  /** Reads a list or a file, so that a bad one fails the start. Its ports may depend on ours, so it is not used yet. */
  async prepare(): Promise<void> {
    if ('service' in this.settings.members) return;
    const preview = new ServerListManager(this.source, this.context);
    await preview.start().finally(() => preview.close());
    this.listedAtStart = preview.getServers();
  }

  /**
   * Called once the app listens. It throws if a list or a file leaves this replica out. With `bound`, another name of this
   * machine may stand for `own` in the members.
   */
  join(own: Server, bound?: AddressInfo): void {
    const { settings, manager, context } = this;
    const { members } = settings;
    const listed = arrange(this.listedAtStart, own.port);
    const { host, port } = 'service' in members ? own : findOwnMember(listed, own, bound);
    manager.self = { host, port, secure: own.secure };
    this.reporter = new Reporter(settings, manager, this.source.description, context);
    context.log.log(`This replica is ${addressOf(manager.self)}.`);
    manager.members.accept(listed);
    if (!('service' in members)) return;
    this.naming.watch(members.service, { group: members.group }).subscribe((instances) => {
      this.instances = instances;
      // The first replica finds the service empty until it has registered, which is normal.
      if (instances.length > 0 || manager.members.getServers().length > 0) void manager.members.refresh();
    });
  }

  async refresh(): Promise<void> {
    if (this.isActive && this.settings.refreshMs) await this.manager.members.refresh();
  }

  private get isActive(): boolean {
    return this.reporter?.leaving === false;
  }
}
