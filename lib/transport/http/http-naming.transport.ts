import { isDeepStrictEqual } from 'node:util';
import { type Observable, Subject } from 'rxjs';
import { getOrCreate } from '../../common/get-or-create.js';
import { hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import { MAX_TIMER_MS } from '../../common/option-schemas.js';
import { Reconciler } from '../../common/reconciler.js';
import type { Link } from '../link/link.js';
import type { Session } from '../link/session.js';
import { listClusters, listInstances, listServiceNames, sendBeat, writeInstance } from '../open-api/naming.api.js';
import type { NodeClient, NodeRequest } from '../open-api/node-client.js';
import { authorityOf, type Instance, instanceId, serviceId, type ServiceKey } from '../protocol/instance.js';
import { kindOf } from '../transport.error.js';
import type { Heartbeats, NamingTransport, ServiceUpdate } from '../transport.js';

/** Other apps return within moments of us, and the regular poll would show their instances a whole period late. */
const CATCH_UP_FOR_MS = 2000;
const CATCH_UP_POLL_MS = 700;

/** Naming with heartbeats and polls. We open no UDP port for pushes: anyone could send us instances there. */
export class HttpNamingTransport implements NamingTransport {
  /** By service: the session on which its last poll found instances. */
  private readonly foundOn = new Map<string, Session>();
  readonly isPolled = true;
  readonly heartbeats: HttpInstances;
  readonly updates$ = new Subject<ServiceUpdate>();

  constructor(readonly connection: Link<Session>) {
    this.heartbeats = new HttpInstances(connection);
  }

  setInstances(service: ServiceKey, instances: readonly Instance[]): Promise<void> {
    return this.heartbeats.set(service, instances);
  }

  writePersistent(verb: 'register' | 'deregister', service: ServiceKey, instance: Instance): Promise<void> {
    return this.connection.call(`naming.${verb}`, (node) => writeInstance(node, verb, service, instance));
  }

  registerUnattended(service: ServiceKey, instance: Instance): Promise<void> {
    return this.writePersistent('register', service, instance);
  }

  query(service: ServiceKey): Promise<readonly Instance[]> {
    return this.connection.call('naming.query', (node) => listInstances(node, service));
  }

  async subscribe(service: ServiceKey): Promise<number> {
    const instances = await this.connection.call('naming.query', (node) => this.poll(node, service));
    this.updates$.next({ service, instances });
    const { sessionCount, state } = this.connection;
    const isCatchingUp = sessionCount > 1 && Date.now() - state.since.getTime() < CATCH_UP_FOR_MS;
    return Math.min(this.connection.parts.settings.intervals.servicePollMs, isCatchingUp ? CATCH_UP_POLL_MS : Infinity);
  }

  /** The polls end when nobody asks for the next one. */
  async unsubscribe(service: ServiceKey): Promise<void> {
    this.foundOn.delete(serviceId(service));
  }

  listServices(group: string): Promise<string[]> {
    return this.connection.call('naming.list', (node) => listServiceNames(node, group));
  }

  listClusters(service: ServiceKey): Promise<string[]> {
    return this.connection.call('naming.query', (node) => listClusters(node, service));
  }

  /**
   * Polls can miss a restart, or a new server at the same address. But Nacos lists a service for a minute after its last
   * instance has left. So one that has gone at once shows that the server has lost its memory, and the session ends.
   */
  private async poll(node: NodeClient, service: ServiceKey): Promise<Instance[]> {
    const id = serviceId(service);
    const instances = await listInstances(node, service);
    if (instances.length === 0 && this.foundOn.get(id) === node.session) {
      const names = await listServiceNames(node, service.group).catch(() => undefined);
      if (names && !names.includes(service.name)) node.session.end(`it has forgotten the service ${id}`);
      if (node.session.ended.aborted) throw new NacosError('UNAVAILABLE', 'Nacos may have restarted.');
    }
    if (instances.length > 0) this.foundOn.set(id, node.session);
    else this.foundOn.delete(id);
    return instances;
  }
}

/** An instance that the server has, or may have: a write that timed out may have arrived. */
interface HeldInstance {
  readonly service: ServiceKey;
  readonly instance: Instance;
  /** The session that confirmed the registration. Without one, it sends no heartbeat. */
  confirmedOn?: Session;
  nextBeatAt: number;
  beating?: Promise<unknown>;
  /** Until then, a request that got no answer may still arrive: for this version of the instance, or an earlier one. */
  lateRequestUntil: number;
  /** Such a request would bring an earlier version back. */
  mayBeUndone: boolean;
}

const DEFAULT_BEAT_MS = 5000;
/** How long a request that we have given up is taken to live on in the network, a proxy or the server's queue. */
const LATE_REQUEST_MS = 30_000;
const REWRITE_MS = 2000;
const BEAT_INTERVAL_KEY = 'preserved.heart.beat.interval';

/** Our ephemeral instances over HTTP, which the server keeps for as long as they send heartbeats. */
export class HttpInstances implements Heartbeats {
  /** By service, then by instance. */
  private readonly held = new Map<string, Map<string, HeldInstance>>();
  private readonly beats: Reconciler<HeldInstance>;
  readonly changed$: Observable<unknown>;

  constructor(private readonly connection: Link<Session>) {
    this.beats = new Reconciler(connection.parts.context.problems, {
      connection,
      apply: (held) => (held.beating = this.beatIfDue(held)),
      problemOf: ({ service, instance }, { message }) => ({
        kind: 'registration',
        reason: `A heartbeat of ${serviceId(service)} at ${authorityOf(instance)} failed, so Nacos will drop it. ${message}`,
      }),
    });
    this.changed$ = this.beats.settled$;
    connection.opened$.subscribe({ complete: () => this.beats.close() });
  }

  check({ healthy }: Instance): void {
    if (healthy) return;
    const message =
      'Over HTTP an ephemeral instance cannot be registered with healthy: false, since its first heartbeat would make it ' +
      'healthy. Use enabled: false or weight: 0.';
    throw new NacosError('NOT_SUPPORTED', message);
  }

  failureOf(service: ServiceKey, instance: Instance): NacosError | undefined {
    const held = this.held.get(serviceId(service))?.get(instanceId(instance));
    return held && this.beats.failureOf(held);
  }

  rewriteInMs(service: ServiceKey): number | undefined {
    const ofService = this.held.get(serviceId(service))?.values() ?? [];
    return [...ofService].some(({ mayBeUndone }) => mayBeUndone) ? REWRITE_MS : undefined;
  }

  forget(service: ServiceKey, instance: Instance): void {
    const ofService = this.held.get(serviceId(service));
    const held = ofService?.get(instanceId(instance));
    if (held) this.stopBeating(held);
    ofService?.delete(instanceId(instance));
  }

  async set(service: ServiceKey, instances: readonly Instance[]): Promise<void> {
    const ofService = getOrCreate(this.held, serviceId(service), () => new Map<string, HeldInstance>());
    const wanted = new Map(instances.map((instance) => [instanceId(instance), instance]));
    const outdated = [...ofService].filter(([id, { instance }]) => !isDeepStrictEqual(instance, wanted.get(id)));
    // A heartbeat that arrived after the write would bring the old instance back.
    for (const [, held] of outdated) this.stopBeating(held);
    await Promise.allSettled(outdated.flatMap(([, held]) => held.beating ?? []));

    for (const [id, held] of outdated) {
      if (wanted.has(id)) continue;
      held.mayBeUndone = performance.now() < held.lateRequestUntil;
      await this.write('deregister', held);
      if (!held.mayBeUndone) ofService.delete(id);
    }
    for (const instance of instances) await this.register(ofService, service, instance);
    if (ofService.size === 0) this.held.delete(serviceId(service));
  }

  private async register(ofService: Map<string, HeldInstance>, service: ServiceKey, instance: Instance): Promise<void> {
    const id = instanceId(instance);
    const before = ofService.get(id);
    if (before?.confirmedOn && before.confirmedOn === this.connection.session && !before.mayBeUndone) return;
    const lateRequestUntil = before?.lateRequestUntil ?? 0;
    const held = before?.confirmedOn
      ? before
      : { service, instance, nextBeatAt: 0, lateRequestUntil, mayBeUndone: false };
    const hasEarlierVersion = before && (before.mayBeUndone || !isDeepStrictEqual(before.instance, instance));
    held.mayBeUndone = Boolean(hasEarlierVersion) && performance.now() < lateRequestUntil;
    ofService.set(id, held);
    try {
      held.confirmedOn = await this.write('register', held);
    } catch (error) {
      // The server has said no, so there is nothing new to deregister later.
      if (!before && !isOutage(error)) ofService.delete(id);
      throw error;
    }
    held.nextBeatAt = performance.now() + this.chooseBeatMs(instance);
    this.beats.run(held).catch(() => undefined);
  }

  private stopBeating(held: HeldInstance): void {
    held.confirmedOn = undefined;
    this.beats.cancel(held);
  }

  /** Gives the time until the next one. */
  private async beatIfDue(held: HeldInstance): Promise<number | void> {
    const { service, instance } = held;
    const startedAt = performance.now();
    if (!held.confirmedOn) return;
    // A timer may fire a millisecond early.
    if (startedAt + 1 < held.nextBeatAt) return held.nextBeatAt - startedAt;
    const { known, intervalMs } = await this.send('beat', held, (node) => sendBeat(node, service, instance));
    if (!known && held.confirmedOn) await this.write('register', held);
    held.nextBeatAt = startedAt + this.chooseBeatMs(instance, intervalMs);
    return Math.max(0, held.nextBeatAt - performance.now());
  }

  private write(verb: 'register' | 'deregister', held: HeldInstance): Promise<Session> {
    return this.send(verb, held, async (node) => {
      await writeInstance(node, verb, held.service, held.instance);
      return node.session;
    });
  }

  private send<T>(
    verb: 'register' | 'deregister' | 'beat',
    held: HeldInstance,
    request: NodeRequest<Session, T>,
  ): Promise<T> {
    const noteIfUnanswered = (error: unknown): never => {
      const mayArrive =
        hasCode(error, 'UNAVAILABLE') && kindOf(error) !== 'nothing-listens' && kindOf(error) !== 'throttled';
      // The next heartbeat repairs a late deregistration.
      if (mayArrive && verb !== 'deregister') held.lateRequestUntil = performance.now() + LATE_REQUEST_MS;
      throw error;
    };
    return this.connection.call(`naming.${verb}`, (node) => request(node).catch(noteIfUnanswered), {
      repeatable: false,
    });
  }

  private chooseBeatMs({ metadata }: Instance, serversIntervalMs = 0): number {
    const intervalMs = [Number(metadata[BEAT_INTERVAL_KEY]), serversIntervalMs].find(
      (ms) => ms > 0 && ms <= MAX_TIMER_MS,
    );
    return Math.max(intervalMs ?? DEFAULT_BEAT_MS, this.connection.parts.settings.intervals.beatMs);
  }
}
