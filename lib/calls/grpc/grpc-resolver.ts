import type { ChannelOptions, experimental, ServiceConfig } from '@grpc/grpc-js';
import type { Subscription } from 'rxjs';
import { detached } from '../../common/detached.js';
import { quote } from '../../common/log.js';
import { messageOf, NacosError } from '../../common/nacos.error.js';
import { eligible, groupByLane, findLaneKey, nearest, NO_LANE } from '../../discovery/balancer/candidates.js';
import type { BalancerSettings } from '../../discovery/balancer/balancer.options.js';
import type { WatchOptions } from '../../discovery/naming.options.js';
import { GRPC_PORT_KEY, hostOf, type Instance } from '../../transport/protocol/instance.js';
import { findClient, type OpenClient } from '../open-clients.js';
import { BALANCER_NAME, BalancerConfig, type NacosEndpoint, WeightedBalancer } from './grpc-balancer.js';
import { checkGrpcJs, grpc } from './grpc-js.js';

/** grpc-js keeps its schemes and policies for the whole process. */
export function registerGrpcScheme(): void {
  checkGrpcJs();
  grpc.experimental.registerResolver('nacos', NacosResolver);
  grpc.experimental.registerLoadBalancerType(BALANCER_NAME, WeightedBalancer, BalancerConfig);
}

class NacosResolver implements experimental.Resolver {
  private watching?: Subscription;
  private hasList = false;
  private isWanted = false;

  constructor(
    private readonly target: experimental.GrpcUri,
    private readonly listener: experimental.ResolverListener,
    private readonly channelOptions: ChannelOptions,
  ) {}

  static getDefaultAuthority({ path }: experimental.GrpcUri): string {
    return path
      .replace(/\?.*/s, '')
      .replace(/.*@@/, '')
      .replaceAll(/[^\w.-]/g, '-');
  }

  updateResolution(): void {
    this.isWanted = true;
    // grpc-js must not hear from us before this call has returned.
    Promise.resolve()
      // The first call wakes the resolver, but all calls share it.
      .then(() => detached(() => this.resolve()))
      .catch((error: unknown) => this.isWanted && !this.hasList && this.giveError(error));
  }

  /** Also called when the channel goes idle. It may wake again. */
  destroy(): void {
    this.watching?.unsubscribe();
    this.watching = undefined;
    this.hasList = this.isWanted = false;
  }

  private async resolve(): Promise<void> {
    if (!this.isWanted || this.hasList) return;
    const { naming, balancers } = requireClient(this.target);
    const { service, options } = parseTarget(this.target.path);
    this.watching ??= naming.watchWithOwnWrites(service, { group: options.group }).subscribe((listed) => {
      this.hasList = true;
      try {
        this.give(this.buildEndpoints(service, listed, options, balancers.settings));
      } catch (error) {
        // Both are needed: after an error grpc-js goes on with the old list, and with an empty one it queues calls.
        this.give([]);
        this.giveError(error);
      }
    });
    // A watch waits in silence where Nacos is down or refuses, and calls with no deadline would wait with it.
    if (!this.hasList) await naming.getAllInstances(service, { ...options, subscribe: false });
  }

  private buildEndpoints(
    service: string,
    listed: readonly Instance[],
    filter: WatchOptions,
    { cluster, lanes }: BalancerSettings,
  ): NacosEndpoint[] {
    const laneKey = findLaneKey(lanes, filter);
    const byLane = groupByLane(eligible(service, listed, filter), laneKey);
    // A policy of the user's knows no lanes, so it must not see their instances.
    const groups = this.ownConfig().loadBalancingConfig?.length ? [byLane.get(NO_LANE) ?? []] : [...byLane.values()];
    const target = { service, lanes: laneKey === undefined ? undefined : lanes };
    return groups
      .flatMap((group) => nearest(group, cluster))
      .map((instance) => ({ addresses: [{ host: hostOf(instance), port: readGrpcPort(instance) }], instance, target }));
  }

  private give(endpoints: NacosEndpoint[]): void {
    this.tell(grpc.experimental.statusOrFromValue(endpoints));
  }

  private giveError(error: unknown): void {
    this.tell(grpc.experimental.statusOrFromError({ code: grpc.status.UNAVAILABLE, details: messageOf(error) }));
  }

  private tell(result: experimental.StatusOr<experimental.Endpoint[]>): void {
    const own = this.ownConfig();
    // With no policy, a channel would send every call to one instance.
    const loadBalancingConfig = own.loadBalancingConfig?.length ? own.loadBalancingConfig : [{ [BALANCER_NAME]: {} }];
    const config = grpc.experimental.statusOrFromValue({ methodConfig: [], ...own, loadBalancingConfig });
    this.listener(result, {}, config, '');
  }

  /** grpc-js has checked it when the channel was made. */
  private ownConfig(): Partial<ServiceConfig> {
    return JSON.parse(this.channelOptions['grpc.service_config'] ?? '{}') as Partial<ServiceConfig>;
  }
}

function requireClient({ authority }: experimental.GrpcUri): OpenClient {
  const client = findClient(({ name = '', servesGrpc }) => servesGrpc && name === (authority ?? ''));
  if (client) return client;
  const which = authority ? `named ${quote(authority)}` : 'without a name';
  const message = `No open NacosModule ${which} has naming.grpcResolver on. A target reads nacos:///SERVICE.`;
  throw new NacosError('INVALID_ARGUMENT', message);
}

/** `stock?group=G&cluster=east&metadata.version=v2` */
function parseTarget(path: string): { service: string; options: WatchOptions } {
  // grpc-js leaves the slashes of `nacos://stock` in the path.
  const [service = '', ...query] = path.replace(/^\/+/, '').split('?');
  const options = { group: undefined as string | undefined, clusters: [] as string[], metadata: {} };
  for (const [key, value] of new URLSearchParams(query.join('?'))) {
    if (key === 'group') options.group = value;
    else if (key === 'cluster') options.clusters.push(value);
    else if (key.startsWith('metadata.'))
      options.metadata = { ...options.metadata, [key.slice('metadata.'.length)]: value };
    else throw new NacosError('INVALID_ARGUMENT', `A target takes group, cluster and metadata.KEY, not ${quote(key)}.`);
  }
  return { service, options };
}

function readGrpcPort({ port, metadata }: Instance): number {
  const stated = Number(metadata[GRPC_PORT_KEY]);
  return Number.isInteger(stated) && stated > 0 && stated <= 65_535 ? stated : port;
}
