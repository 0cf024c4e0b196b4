import { type ChannelOptions, experimental, status } from '@grpc/grpc-js';
import type { Subscription } from 'rxjs';
import { quote } from '../common/log.js';
import { messageOf, NacosError } from '../common/nacos.error.js';
import { eligible, nearest } from '../balancer/candidates.js';
import type { WatchOptions } from '../naming/naming.options.js';
import type { NamingService } from '../naming/naming.service.js';
import { GRPC_PORT_KEY, hostOf, type Instance } from '../protocol/instance.js';

export interface ResolverSource {
  /** The module's name, which a target gives as its authority: `nacos://NAME/stock`. */
  readonly name: string | undefined;
  readonly naming: NamingService;
  readonly ownCluster: string | undefined;
}

/** Process-wide, as grpc-js's own table of schemes is. Of the open modules with one name, the newest serves. */
const sources = new Set<ResolverSource>();

/** Without it, a channel would send every call to one instance. */
const ROUND_ROBIN = { loadBalancingConfig: [{ round_robin: {} }], methodConfig: [] };

export function serveGrpcTargets(source: ResolverSource): { close(): void } {
  experimental.registerResolver('nacos', NacosResolver);
  sources.add(source);
  return { close: () => sources.delete(source) };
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
      .then(() => this.resolve())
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
    const { naming, ownCluster } = sourceOf(this.target);
    const { service, options } = parseTarget(this.target.path);
    this.watching ??= naming.watch(service, { group: options.group }).subscribe((listed) => {
      this.hasList = true;
      try {
        this.give(nearest(eligible(service, listed, options), ownCluster));
      } catch (error) {
        // Both are needed: after an error grpc-js goes on with the old list, and with an empty one it queues calls.
        this.give([]);
        this.giveError(error);
      }
    });
    // A watch waits in silence where Nacos is down or refuses, and calls with no deadline would wait with it.
    if (!this.hasList) await naming.getAllInstances(service, options);
  }

  private give(instances: readonly Instance[]): void {
    const endpoints = instances.map((one) => ({ addresses: [{ host: hostOf(one), port: grpcPortOf(one) }] }));
    this.tell(experimental.statusOrFromValue(endpoints));
  }

  private giveError(error: unknown): void {
    this.tell(experimental.statusOrFromError({ code: status.UNAVAILABLE, details: messageOf(error) }));
  }

  private tell(result: experimental.StatusOr<experimental.Endpoint[]>): void {
    const config = this.channelOptions['grpc.service_config'] ? null : experimental.statusOrFromValue(ROUND_ROBIN);
    this.listener(result, {}, config, '');
  }
}

function sourceOf({ authority }: experimental.GrpcUri): ResolverSource {
  const source = [...sources].findLast(({ name = '' }) => name === (authority ?? ''));
  if (source) return source;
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

function grpcPortOf({ port, metadata }: Instance): number {
  const stated = Number(metadata[GRPC_PORT_KEY]);
  return Number.isInteger(stated) && stated > 0 && stated <= 65_535 ? stated : port;
}
