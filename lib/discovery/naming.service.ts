import { distinctUntilChanged, map, type Observable } from 'rxjs';
import { BoundedMap } from '../common/bounded-map.js';
import { checkInput } from '../common/option-schemas.js';
import type { PatternWatcher } from '../transport/pattern-watcher.js';
import { type Instance, parseServiceId, serviceId } from '../transport/protocol/instance.js';
import { checkName } from '../transport/protocol/names.js';
import type { NamingTransport } from '../transport/transport.js';
import { Balancer } from './balancer/balancer.js';
import { type BalancerOptions, balancerSchema } from './balancer/balancer.options.js';
import type { BalancerRegistry } from './balancer/balancer-registry.js';
import type { Selection } from './balancer/selection.js';
import { FilterCache } from './filter-cache.js';
import { isSameList } from './instance-list.js';
import type { InstanceRegistry } from './registry/instance-registry.js';
import { checkAddress, checkInstance, checkList, matching } from './instance-rules.js';
import type {
  InstanceAddress,
  InstanceFilter,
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

const NO_OPTIONS = Object.freeze({});
/** Names can come from outside. */
const MAX_CHECKED_NAMES = 1000;

/** Registers instances, and finds those of other services. A service is `name`, or `group@@name`. */
export class NamingService {
  /** Checking a name would take most of the time of a lookup from memory. */
  private readonly idsByName = new BoundedMap<string, { group: string; id: string }>(MAX_CHECKED_NAMES);
  private readonly healthy = new FilterCache<readonly Instance[]>();

  /** @internal */
  constructor(
    private readonly registry: InstanceRegistry,
    private readonly directory: ServiceDirectory,
    private readonly transport: NamingTransport,
    private readonly settings: NamingSettings,
    private readonly balancers: BalancerRegistry,
    private readonly patterns: PatternWatcher,
  ) {}

  /** Registers the instance, or updates it, and keeps it registered through reconnections. */
  registerInstance(service: string, instance: NewInstance): Promise<WriteResult> {
    return this.registerInstances(service, [instance]);
  }

  /**
   * As `registerInstance` for each, in one write. Nacos wants all of an app's instances of a service in each write, so
   * many single calls, one after another, are slow. If Nacos rejects some, the call fails and the others stay registered.
   */
  async registerInstances(service: string, instances: readonly NewInstance[]): Promise<WriteResult> {
    const { cluster } = this.settings;
    return this.registry.register(
      checkList(instances).map((each) => ({ instance: checkInstance(each, cluster), id: this.parseId(service, each) })),
    );
  }

  /** Removes an instance that this app registered, or a persistent one that anybody did. */
  deregisterInstance(service: string, address: InstanceAddress): Promise<WriteResult> {
    return this.deregisterInstances(service, [address]);
  }

  /** As `deregisterInstance` for each, in one write. */
  async deregisterInstances(service: string, addresses: readonly InstanceAddress[]): Promise<WriteResult> {
    return this.registry.deregister(
      checkList(addresses).map((each) => ({ address: checkAddress(each), id: this.parseId(service, each) })),
    );
  }

  /** The instances, with their source and whether they are stale. */
  async getServiceInfo(service: string, options: LookupOptions = NO_OPTIONS): Promise<ServiceInfo> {
    const info = this.peek(service, options) ?? (await this.lookUp(service, options));
    const instances = matching(info.instances, options);
    return instances === info.instances ? info : Object.freeze({ ...info, instances });
  }

  /** Healthy or not, but never disabled ones. With Nacos down it gives the last known list, if there is one. */
  async getAllInstances(service: string, options: LookupOptions = NO_OPTIONS): Promise<readonly Instance[]> {
    const { instances } = this.peek(service, options) ?? (await this.lookUp(service, options));
    return matching(instances, options);
  }

  /** The healthy instances with a weight above 0. */
  async selectInstances(service: string, options: SelectOptions = NO_OPTIONS): Promise<readonly Instance[]> {
    const { instances } = this.peek(service, options) ?? (await this.lookUp(service, options));
    const healthy = options.healthy !== false;
    const select = (): readonly Instance[] =>
      Object.freeze(matching(instances, options).filter((one) => one.healthy === healthy && one.weight > 0));
    return healthy ? this.healthy.get(instances, options, select) : select();
  }

  /** One healthy instance, at random by weight, from this app's cluster if it has any. */
  async selectOneHealthyInstance(service: string, options: LookupOptions = NO_OPTIONS): Promise<Instance> {
    const { instances } = this.peek(service, options) ?? (await this.lookUp(service, options));
    return this.balancers.pickOnce(this.parseId(service, options), instances, options);
  }

  /** Follows the service, and resolves once its instances are known, even if there are none yet. */
  async balancer(service: string, options: BalancerOptions = {}): Promise<Balancer> {
    const selection = this.select(service, checkInput(balancerSchema, options, "The balancer's option"));
    const balancer = new Balancer(selection);
    try {
      if (!balancer.pool.isLoaded) await balancer.pool.load();
      return balancer;
    } catch (error) {
      balancer.close();
      throw error;
    }
  }

  /** @internal Tells whose service this is. `===` cannot, since an instrument may have wrapped it in a Proxy. */
  usesBalancers(balancers: BalancerRegistry): boolean {
    return this.balancers === balancers;
  }

  /** @internal */
  select(service: string, checked: BalancerOptions, isForHttp?: boolean): Selection {
    return this.balancers.select(this.parseId(service, checked), checked, isForHttp);
  }

  /** The names of all services of a group, sorted. */
  async getServices({ group = this.settings.group }: ServiceOptions = {}): Promise<readonly string[]> {
    const listed = await this.transport.listServices(checkName('group', group));
    return Object.freeze([...new Set([...listed, ...this.fixedNamesIn(group)])].sort());
  }

  /** The sorted service names that match, now and after each change. `*` stands for any text. It needs Nacos 3, over gRPC. */
  watchServices(pattern: string, options: ServiceOptions = {}): Observable<readonly string[]> {
    const key = parseServiceId(this.parseId(pattern, options));
    return this.patterns.watch({ ...key, namespace: this.settings.namespace }, this.fixedNamesIn(key.group));
  }

  /** Nacos's list now, then after each change. With Nacos down and no saved list, the first value waits for it. */
  watch(service: string, options: WatchOptions = {}): Observable<readonly Instance[]> {
    return selectChanges(this.directory.followListed(this.parseId(service, options)), options);
  }

  /** @internal */
  watchWithOwnWrites(service: string, options: WatchOptions): Observable<readonly Instance[]> {
    return selectChanges(this.directory.follow(this.parseId(service, options)), options);
  }

  private peek(service: string, options: LookupOptions): ServiceInfo | undefined {
    return options.subscribe === false ? undefined : this.directory.peek(this.parseId(service, options));
  }

  private lookUp(service: string, options: LookupOptions): Promise<ServiceInfo> {
    return this.directory.lookUp(this.parseId(service, options), options.subscribe !== false);
  }

  private fixedNamesIn(group: string): string[] {
    return [...this.settings.fixedServices.values()].filter((each) => each.group === group).map(({ name }) => name);
  }

  private parseId(service: string, { group = this.settings.group }: ServiceOptions): string {
    const known = this.idsByName.get(service);
    if (known?.group === group) return known.id;
    const [, prefix = group, name = service] = /^([^@]+)@@(.*)$/s.exec(service) ?? [];
    const id = serviceId({ name: checkName('service', name), group: checkName('group', prefix) });
    this.idsByName.set(service, { group, id });
    return id;
  }
}

function selectChanges(infos$: Observable<ServiceInfo>, filter: InstanceFilter): Observable<readonly Instance[]> {
  return infos$.pipe(
    map(({ instances }) => instances),
    distinctUntilChanged(),
    map((instances) => matching(instances, filter)),
    distinctUntilChanged(isSameList),
  );
}
