import { type Observable, Subject } from 'rxjs';
import type { Connection } from '../../lib/common/connection.js';
import {
  type Instance,
  instanceId,
  parseServiceId,
  type ServiceKey,
  serviceId,
} from '../../lib/transport/protocol/instance.js';
import type { NamingTransport, ServiceUpdate } from '../../lib/transport/transport.js';

/** What the test has set is kept apart from what the app has registered, so that neither replaces the other. */
type Lists = Record<'given' | 'ephemeral' | 'persistent', readonly Instance[]>;

/** The naming side of a server, as a map. */
export class MemoryNaming implements NamingTransport {
  private readonly services = new Map<string, Lists>();
  /** An operator's edits, by service id and instance id. As on Nacos, they win over what is registered. */
  private readonly edits = new Map<string, Map<string, Instance>>();
  private readonly subscribed = new Set<string>();
  private readonly updates = new Subject<ServiceUpdate>();

  readonly updates$: Observable<ServiceUpdate> = this.updates.asObservable();
  /** Fires after each write, whoever subscribes. */
  readonly written$ = new Subject<void>();

  constructor(readonly connection: Connection) {}

  get(service: ServiceKey): readonly Instance[] {
    const edits = this.edits.get(serviceId(service));
    const instances = Object.values(this.listsOf(service)).flat();
    return Object.freeze(instances.map((instance) => edits?.get(instanceId(instance)) ?? instance));
  }

  /** The services that have instances. */
  keys(): ServiceKey[] {
    return Array.from(this.services.keys(), (id) => parseServiceId(id)).filter((each) => this.get(each).length > 0);
  }

  set(service: ServiceKey, given: readonly Instance[]): void {
    this.edits.delete(serviceId(service));
    this.change(service, { given });
  }

  update(service: ServiceKey, edited: Instance): void {
    const edits = new Map(this.edits.get(serviceId(service))).set(instanceId(edited), edited);
    this.edits.set(serviceId(service), edits);
    this.change(service, {});
  }

  isSubscribed(service: ServiceKey): boolean {
    return this.subscribed.has(serviceId(service));
  }

  async setInstances(service: ServiceKey, ephemeral: readonly Instance[]): Promise<void> {
    this.change(service, { ephemeral });
  }

  async registerPersistent(service: ServiceKey, instance: Instance): Promise<void> {
    this.change(service, { persistent: [...without(this.listsOf(service).persistent, instance), instance] });
  }

  async deregisterPersistent(service: ServiceKey, instance: Instance): Promise<void> {
    const { given, persistent } = this.listsOf(service);
    this.change(service, { given: without(given, instance), persistent: without(persistent, instance) });
  }

  async query(service: ServiceKey): Promise<readonly Instance[]> {
    return this.get(service);
  }

  async subscribe(service: ServiceKey): Promise<void> {
    this.subscribed.add(serviceId(service));
    this.push(service);
  }

  async unsubscribe(service: ServiceKey): Promise<void> {
    this.subscribed.delete(serviceId(service));
  }

  async listServices(group: string, pageNo: number, pageSize: number): Promise<{ count: number; names: string[] }> {
    const names = this.keys()
      .filter((service) => service.group === group)
      .map(({ name }) => name);
    return { count: names.length, names: names.slice((pageNo - 1) * pageSize, pageNo * pageSize) };
  }

  private listsOf(service: ServiceKey): Lists {
    return this.services.get(serviceId(service)) ?? { given: [], ephemeral: [], persistent: [] };
  }

  private change(service: ServiceKey, lists: Partial<Lists>): void {
    this.services.set(serviceId(service), { ...this.listsOf(service), ...lists });
    this.written$.next();
    if (this.isSubscribed(service)) this.push(service);
  }

  private push(service: ServiceKey): void {
    this.updates.next({ service, instances: this.get(service) });
  }
}

function without(instances: readonly Instance[], unwanted: Instance): Instance[] {
  return instances.filter((instance) => instanceId(instance) !== instanceId(unwanted));
}
