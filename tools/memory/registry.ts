import type { Clock } from '../../lib/common/clock.js';
import { instanceId, serviceId, type Instance, type ServiceKey } from '../../lib/transport/protocol/instance.js';
import { WireError } from '../../lib/transport/protocol/messages.js';
import { badRequest, runtimeRefusal } from './refusal.js';
import { Watchers, type Cancel, type ClientInfo } from './watchers.js';

export interface ServiceRef extends ServiceKey {
  readonly namespace: string;
}

export type IpAndPort = Pick<Instance, 'ip' | 'port'>;

/** What an operator may change. It overrides what the instance registers; metadata is merged. */
export type OperatorEdit = Partial<Pick<Instance, 'weight' | 'enabled' | 'healthy' | 'metadata'>>;

export interface EditedInstance {
  /** With the edit applied. */
  readonly instance: Instance;
  /** Both are absent if there is no edit. */
  readonly registered?: Instance;
  readonly edit?: OperatorEdit;
}

export interface PersistentEntry extends EditedInstance {
  readonly service: ServiceRef;
}

interface StoredService {
  readonly ref: ServiceRef;
  /** Set by the first registration. */
  readonly ephemeral: boolean;
  /** One slot for each owner: a gRPC connection, or the address of an HTTP or persistent instance. */
  readonly slots: Map<string, readonly Instance[]>;
  readonly edits: Map<string, { edit: OperatorEdit; cancelExpiry?: Cancel }>;
  cancelPurge?: Cancel;
}

export function refId(ref: ServiceRef): string {
  return `${ref.namespace}/${serviceId(ref)}`;
}

export function ownerAt({ ip, port }: IpAndPort, ephemeral: boolean): string {
  return `${ip}:${port}#${ephemeral}`;
}

function withEdit(instance: Instance, edit: OperatorEdit): Instance {
  const { weight = instance.weight, enabled = instance.enabled, healthy = instance.healthy } = edit;
  const metadata = Object.freeze({ ...instance.metadata, ...edit.metadata });
  return Object.freeze({ ...instance, weight, enabled, healthy, metadata });
}

/** The official console sends the whole instance back. So its edit also holds the values that the operator left alone. */
export function editWhole(instance: Instance, change: OperatorEdit): OperatorEdit {
  const { weight, enabled, metadata } = withEdit(instance, change);
  return { weight, enabled, metadata };
}

/** The services, their instances and their subscribers. */
export class Registry {
  /** Stores all persistent instances; a change to one is answered only after that. */
  save?: (entries: PersistentEntry[]) => Promise<void>;
  private readonly services = new Map<string, StoredService>();
  private readonly subscribers = new Watchers<ServiceRef, ClientInfo>(refId);
  private lastRefTime = 0;
  private isChangedSinceRead = false;

  constructor(
    private readonly clock: Clock,
    private readonly retentionMs: number,
    /** Called when a service gets its first instance, or loses its last. */
    private readonly onPresence: (ref: ServiceRef, exists: boolean) => void,
  ) {}

  /** Replaces all that the owner holds of the service. */
  fill(ref: ServiceRef, owner: string, instances: readonly Instance[], ephemeral = true): void {
    const service = this.services.get(refId(ref)) ?? { ref, ephemeral, slots: new Map(), edits: new Map() };
    if (service.ephemeral !== ephemeral) {
      const [kind, other] = ephemeral ? ['persistent', 'ephemeral'] : ['ephemeral', 'persistent'];
      const verb = instances.length === 1 ? 'register' : 'batch register';
      const message = `Current service ${serviceId(ref)} is ${kind} service, can't ${verb} ${other} instance.`;
      throw runtimeRefusal(WireError.badRequest, message);
    }
    this.services.set(refId(ref), service);
    if (service.slots.size === 0) this.onPresence(ref, true);
    service.slots.set(
      owner,
      instances.map((instance) => Object.freeze({ ...instance, ephemeral })),
    );
    this.changed(service);
  }

  empty(ref: ServiceRef, owner: string): void {
    const service = this.services.get(refId(ref));
    if (!service?.slots.delete(owner)) return;
    if (service.slots.size === 0) this.onPresence(ref, false);
    this.changed(service);
  }

  async registerPersistent(ref: ServiceRef, instance: Instance): Promise<void> {
    this.fill(ref, ownerAt(instance, false), [instance], false);
    await this.savePersistent();
  }

  async deregisterPersistent(ref: ServiceRef, address: IpAndPort): Promise<void> {
    this.empty(ref, ownerAt(address, false));
    await this.savePersistent();
  }

  /** Replaces the operator's edit of an instance with what `revise` makes of it. */
  async edit(ref: ServiceRef, id: string, revise: (before: OperatorEdit) => OperatorEdit): Promise<void> {
    const service = this.services.get(refId(ref));
    if (!service) throw badRequest(`service not found, namespace: ${ref.namespace}, service: ${serviceId(ref)}`);
    const before = service.edits.get(id);
    service.edits.set(id, { ...before, edit: revise(before?.edit ?? {}) });
    this.changed(service);
    if (!service.ephemeral) await this.savePersistent();
  }

  /** Disabled ones included. Nacos too lists an instance once when two connections register the same. */
  instances(ref: ServiceRef): Instance[] {
    return this.instancesWithEdits(ref).map(({ instance }) => instance);
  }

  instancesWithEdits(ref: ServiceRef): EditedInstance[] {
    const service = this.services.get(refId(ref));
    const distinct = new Map([...(service?.slots.values() ?? [])].flat().map((one) => [JSON.stringify(one), one]));
    return Array.from(distinct.values(), (registered) => {
      const edit = service?.edits.get(instanceId(registered))?.edit;
      return edit ? { instance: withEdit(registered, edit), registered, edit } : { instance: registered };
    });
  }

  /** What a client gets. */
  lookUp(ref: ServiceRef): Instance[] {
    return this.instances(ref).filter(({ enabled }) => enabled);
  }

  hasInstance(ref: ServiceRef, id: string): boolean {
    return this.instances(ref).some((instance) => instanceId(instance) === id);
  }

  has(ref: ServiceRef): boolean {
    return this.services.has(refId(ref));
  }

  refs(): ServiceRef[] {
    return Array.from(this.services.values(), ({ ref }) => ref);
  }

  page(namespace: string, group: string, pageNo: number, pageSize: number): { count: number; names: string[] } {
    const refs = this.refs().filter((ref) => ref.namespace === namespace && ref.group === group);
    const start = Math.max(0, (pageNo - 1) * pageSize);
    return { count: refs.length, names: refs.slice(start, start + Math.max(0, pageSize)).map(({ name }) => name) };
  }

  /** The clock, but it never goes back and always moves with a change: clients order lists by it. */
  refTime(): number {
    this.lastRefTime = Math.max(Date.now(), this.lastRefTime + Number(this.isChangedSinceRead));
    this.isChangedSinceRead = false;
    return this.lastRefTime;
  }

  subscribe(ref: ServiceRef, onChange: () => void, client: ClientInfo): Cancel {
    return this.subscribers.add(ref, onChange, () => client);
  }

  /** The services that have a subscriber, whether they exist or not. */
  subscribedRefs(): ServiceRef[] {
    return this.subscribers.keys();
  }

  /** HTTP clients poll, and are not among them. */
  listSubscribers(ref: ServiceRef): ClientInfo[] {
    return this.subscribers.list(ref);
  }

  private async savePersistent(): Promise<void> {
    await this.save?.(
      [...this.services.values()]
        .filter(({ ephemeral }) => !ephemeral)
        .flatMap(({ ref }) => this.instancesWithEdits(ref).map((entry) => ({ service: ref, ...entry }))),
    );
  }

  private changed(service: StoredService): void {
    const id = refId(service.ref);
    service.cancelPurge?.();
    if (service.slots.size === 0) {
      service.cancelPurge = this.clock.after(this.retentionMs, () => this.services.delete(id));
    }
    if (service.edits.size > 0) this.expireOrphanedEdits(service);
    this.isChangedSinceRead = true;
    this.subscribers.notify(service.ref);
  }

  private expireOrphanedEdits({ slots, edits }: StoredService): void {
    const present = new Set([...slots.values()].flat().map(instanceId));
    for (const [id, entry] of edits) {
      if (present.has(id)) {
        entry.cancelExpiry?.();
        entry.cancelExpiry = undefined;
      } else {
        entry.cancelExpiry ??= this.clock.after(this.retentionMs, () => edits.delete(id));
      }
    }
  }
}
