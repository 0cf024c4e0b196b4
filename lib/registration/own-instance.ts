import { distinctUntilChanged, EMPTY, Subject, switchMap } from 'rxjs';
import type { ClientContext } from '../common/client-context.js';
import { isClusterWorker } from '../common/cluster-worker.js';
import { checkInstance } from '../discovery/instance-rules.js';
import type { WriteResult } from '../discovery/naming.options.js';
import type { InstanceRegistry, RegisteredInstance } from '../discovery/registry/instance-registry.js';
import type { ServiceDirectory } from '../discovery/service-directory.js';
import { GRPC_PORT_KEY, type Instance, instanceId, parseServiceId } from '../transport/protocol/instance.js';
import type { ServerListManager } from '../transport/server-list/server-list.manager.js';
import type { Transport } from '../transport/transport.js';
import { checkReachable, chooseOwnAddress, type OwnAddress } from './choose-address.js';
import { type Drift, watchDrift } from './drift.js';
import type { Host } from './host.js';
import type { InstanceChanges, RegistrationSettings } from './registration.options.js';
import { WorkerRoster } from './worker-roster.js';

export interface RegistrationParts {
  readonly name: string | undefined;
  readonly host: Host;
  readonly registry: InstanceRegistry;
  readonly directory: ServiceDirectory;
  readonly transport: Transport;
  readonly servers: ServerListManager;
  readonly context: ClientContext;
}

/** The app's instance, until it is deregistered. In a cluster, the workers keep it up between them. */
export class OwnInstance {
  private readonly roster?: WorkerRoster;
  /** What identifies it, whatever its weight and metadata. */
  private readonly identity: Instance;
  private isEnded = false;

  readonly address: OwnAddress;
  /** Takes the instance that the server has confirmed, or `undefined` while there is none. */
  readonly expected = new Subject<Instance | undefined>();
  drift?: Drift;

  /** Throws `NO_ADDRESS` if there is none. */
  constructor(
    readonly serviceId: string,
    private readonly settings: RegistrationSettings,
    private readonly parts: RegistrationParts,
    onDrift: () => void,
  ) {
    const { name = '', host, servers, directory, transport, context } = parts;
    const nacosHosts = servers.getServers().map((server) => server.host);
    this.address = chooseOwnAddress(settings, host.boundAddress, nacosHosts);
    checkReachable(this.address, settings, nacosHosts);
    this.identity = this.describe({});
    const lists$ = directory.subscriptions.observe(serviceId);
    const query = (): Promise<readonly Instance[]> => transport.naming.query(parseServiceId(serviceId));
    const toDrifts = switchMap((own: Instance | undefined) => (own ? watchDrift(own, lists$, query) : EMPTY));
    this.expected.pipe(distinctUntilChanged(), toDrifts).subscribe((drift) => {
      this.drift = drift;
      onDrift();
    });
    if (!isClusterWorker()) return;
    const rosterName = `${name} ${serviceId} ${instanceId(this.identity)}`;
    this.roster = new WorkerRoster(rosterName, context, settings.workersMs, () => this.registerAgain());
  }

  /** Missing until the first write. */
  get state(): RegisteredInstance | undefined {
    return this.parts.registry.find(this.serviceId, this.identity);
  }

  describe({ weight, metadata: given }: InstanceChanges): Instance {
    const { ip, port } = this.address;
    const { cluster, ephemeral } = this.settings;
    const bound = this.parts.host.boundAddress;
    const metadata = { secure: bound?.secure || undefined, [GRPC_PORT_KEY]: bound?.grpcPort, ...given };
    return checkInstance({ ip, port, weight, ephemeral, metadata }, cluster);
  }

  async write(changes: InstanceChanges): Promise<WriteResult> {
    const instance = this.describe(changes);
    if (this.roster) await this.roster.joined;
    return this.isEnded ? 'pending' : this.parts.registry.register([{ id: this.serviceId, instance }], true);
  }

  async end(): Promise<WriteResult | 'handed over'> {
    const { serviceId: id, identity } = this;
    const { registry } = this.parts;
    const roster = this.isEnded ? undefined : this.roster;
    this.isEnded = true;
    this.expected.next(undefined);
    try {
      const isTakenOver = roster && (await roster.handOver());
      if (!isTakenOver) return await registry.deregister([{ id, address: identity }]);
      await registry.leaveToOthers(id, identity);
      return 'handed over';
    } finally {
      await roster?.leave();
    }
  }

  /** A server that keys instances by address drops ours with the worker that wrote it last. */
  private async registerAgain(): Promise<boolean> {
    const { state, parts } = this;
    if (!state || this.isEnded) return false;
    // With a new object and no heartbeats, it is written even though the server is thought to have it.
    const instance = Object.freeze({ ...state.instance });
    parts.transport.naming.heartbeats?.forget(state.service, instance);
    return (await parts.registry.register([{ id: this.serviceId, instance }], true)) === 'confirmed';
  }
}
