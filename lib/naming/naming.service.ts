import { distinctUntilChanged, map, type Observable } from 'rxjs';
import { checkInput } from '../common/option-schemas.js';
import type { PatternWatcher } from '../patterns/pattern-watcher.js';
import { type Instance, type ServiceKey, serviceId } from '../protocol/instance.js';
import { checkName } from '../protocol/names.js';
import type { NamingTransport } from '../transport/transport.js';
import type { Balancer } from '../balancer/balancer.js';
import { type BalancerOptions, balancerSchema } from '../balancer/balancer.options.js';
import type { Balancers } from '../balancer/balancers.js';
import { isSameList } from './instance-list.js';
import type { InstanceRegistry } from './registry/instance-registry.js';
import { checkInstance, matching } from './instance-rules.js';
import type {
  InstanceAddress,
  LookupOptions,
  NamingSettings,
  NewInstance,
  SelectOptions,
  ServiceInfo,
  ServiceOptions,
  WatchOptions,
  WriteResult,
} from './naming.options.js';
import type { ServiceDirectory } from './service-directory.js';
import { listServiceNames } from './service-names.js';

/** Registers instances, and finds those of other services. A service is `name`, or `group@@name`. */
export class NamingService {
  /** @internal */
  constructor(
    private readonly registry: InstanceRegistry,
    private readonly directory: ServiceDirectory,
    private readonly transport: NamingTransport,
    private readonly settings: NamingSettings,
    private readonly balancers: Balancers,
    private readonly patterns: PatternWatcher,
  ) {}

  /** Registers the instance, or updates it, and keeps it registered through reconnections. */
  async registerInstance(service: string, instance: NewInstance): Promise<WriteResult> {
    const checked = checkInstance(instance, this.settings.cluster);
    return this.registry.register(this.keyOf(service, instance), checked);
  }

  /** Removes an instance that this app registered, or a persistent one that anybody did. */
  async deregisterInstance(service: string, address: InstanceAddress): Promise<WriteResult> {
    const { ip, port, clusterName } = checkInstance(address);
    const checked = { ip, port, clusterName: address.clusterName === undefined ? undefined : clusterName };
    return this.registry.deregisterAt(this.keyOf(service, address), checked, address.ephemeral !== true);
  }

  /** The instances, with their source and whether they are stale. */
  async getServiceInfo(service: string, options: LookupOptions = {}): Promise<ServiceInfo> {
    const info = await this.directory.lookUp(serviceId(this.keyOf(service, options)), options.subscribe ?? false);
    const instances = matching(info.instances, options);
    return instances === info.instances ? info : Object.freeze({ ...info, instances });
  }

  /** Healthy or not, but never disabled ones. With Nacos down it gives the last known list, if there is one. */
  async getAllInstances(service: string, options?: LookupOptions): Promise<readonly Instance[]> {
    return (await this.getServiceInfo(service, options)).instances;
  }

  /** The healthy instances with a weight above 0. */
  async selectInstances(service: string, options: SelectOptions = {}): Promise<readonly Instance[]> {
    const { healthy = true } = options;
    const instances = await this.getAllInstances(service, options);
    return Object.freeze(instances.filter((instance) => instance.healthy === healthy && instance.weight > 0));
  }

  /** One healthy instance, at random by weight, from this app's cluster if it has any. */
  async selectOneHealthyInstance(service: string, options: LookupOptions = {}): Promise<Instance> {
    const id = serviceId(this.keyOf(service, options));
    const { instances } = await this.directory.lookUp(id, options.subscribe ?? true);
    return this.balancers.pickOnce(id, instances, options);
  }

  /** Follows the service, and resolves once its instances are known, even if there are none yet. */
  async balancer(service: string, options: BalancerOptions = {}): Promise<Balancer> {
    const balancer = this.openBalancer(service, checkInput(balancerSchema, options, "The balancer's option"));
    try {
      if (!balancer.pool.isLoaded) await balancer.pool.load();
      return balancer;
    } catch (error) {
      balancer.close();
      throw error;
    }
  }

  /** @internal */
  openBalancer(service: string, checked: BalancerOptions): Balancer {
    return this.balancers.open(serviceId(this.keyOf(service, checked)), checked);
  }

  /** The names of all services of a group, sorted. */
  async getServices({ group = this.settings.group }: ServiceOptions = {}): Promise<readonly string[]> {
    const listed = await listServiceNames(this.transport, checkName('group', group));
    return Object.freeze([...new Set([...listed, ...this.fixedNamesIn(group)])].sort());
  }

  /** The sorted service names that match, now and after each change. `*` stands for any text. It needs Nacos 3, over gRPC. */
  watchServices(pattern: string, options: ServiceOptions = {}): Observable<readonly string[]> {
    const key = this.keyOf(pattern, options);
    return this.patterns.watch({ ...key, namespace: this.settings.namespace }, this.fixedNamesIn(key.group));
  }

  /** The instances now, then after each change. With Nacos down and no saved list, the first value waits for it. */
  watch(service: string, options: WatchOptions = {}): Observable<readonly Instance[]> {
    return this.directory.follow(serviceId(this.keyOf(service, options))).pipe(
      map(({ instances }) => instances),
      distinctUntilChanged(),
      map((instances) => matching(instances, options)),
      distinctUntilChanged(isSameList),
    );
  }

  private fixedNamesIn(group: string): string[] {
    return [...this.settings.fixedServices.values()].filter((each) => each.group === group).map(({ name }) => name);
  }

  private keyOf(service: string, { group = this.settings.group }: ServiceOptions): ServiceKey {
    const [, prefix = group, name = service] = /^([^@]+)@@(.*)$/s.exec(service) ?? [];
    return { name: checkName('service', name), group: checkName('group', prefix) };
  }
}
