import { isDeepStrictEqual } from 'node:util';
import { type Instance, instanceId, type ServiceKey, serviceId } from '../../protocol/instance.js';
import type { RequestRunner } from '../link/request-runner.js';
import type { HttpSession } from './http-session.js';
import type { InstanceApi } from '../open-api/instance.api.js';

interface Held {
  readonly service: ServiceKey;
  readonly instance: Instance;
  /** The session that confirmed the registration. Without one, the server may or may not have it. */
  confirmedOn?: HttpSession;
  /** `Infinity` stops the beats. */
  nextBeatAt: number;
  beating?: Promise<void>;
}

const DEFAULT_BEAT_MS = 5000;
const BEAT_INTERVAL_KEY = 'preserved.heart.beat.interval';

/** Our ephemeral instances over HTTP, which the server keeps for as long as they beat. */
export class HttpInstances {
  /** By service, then by instance. */
  private readonly held = new Map<string, Map<string, Held>>();

  constructor(
    private readonly runner: RequestRunner<HttpSession>,
    private readonly api: InstanceApi,
  ) {}

  async set(service: ServiceKey, instances: readonly Instance[]): Promise<void> {
    const held = this.held.get(serviceId(service)) ?? new Map<string, Held>();
    this.held.set(serviceId(service), held);
    const wanted = new Map(instances.map((instance) => [instanceId(instance), instance]));
    const outdated = [...held].filter(([id, { instance }]) => !isDeepStrictEqual(instance, wanted.get(id)));
    // A beat that arrived after the write would bring the old instance back.
    for (const [, entry] of outdated) {
      entry.nextBeatAt = Infinity;
      entry.confirmedOn = undefined;
    }
    for (const [, entry] of outdated) await entry.beating;

    for (const [id, entry] of outdated) {
      if (wanted.has(id)) continue;
      await this.write('deregister', entry);
      held.delete(id);
    }
    for (const [id, instance] of wanted) {
      const before = held.get(id);
      if (before?.confirmedOn && before.confirmedOn === this.runner.link.session) continue;
      const entry = before?.confirmedOn ? before : { service, instance, nextBeatAt: Infinity };
      held.set(id, entry);
      entry.confirmedOn = await this.write('register', entry);
      entry.nextBeatAt = performance.now() + intervalOf(instance);
    }
    if (held.size === 0) this.held.delete(serviceId(service));
  }

  forget(service: ServiceKey, instance: Instance): void {
    const held = this.held.get(serviceId(service));
    const entry = held?.get(instanceId(instance));
    if (entry) entry.nextBeatAt = Infinity;
    held?.delete(instanceId(instance));
  }

  /** Starts the beats that are due. A slow one holds up no other. */
  sendBeats(onFailure: (error: unknown) => void): void {
    if (!this.runner.link.session) return;
    for (const held of this.held.values()) {
      for (const entry of held.values()) {
        if (entry.beating || performance.now() < entry.nextBeatAt) continue;
        entry.beating = this.beat(entry)
          .catch(onFailure)
          .finally(() => (entry.beating = undefined));
      }
    }
  }

  private async beat(entry: Held): Promise<void> {
    const { service, instance } = entry;
    const startedAt = performance.now();
    entry.nextBeatAt = startedAt + intervalOf(instance);
    const { known, intervalMs } = await this.runner.call(
      'naming.beat',
      (session, credentials) => this.api.beat(session, credentials, service, instance),
      { repeatable: false },
    );
    if (entry.nextBeatAt === Infinity) return;
    entry.nextBeatAt = startedAt + intervalOf(instance, intervalMs);
    if (!known) await this.write('register', entry);
  }

  private write(verb: 'register' | 'deregister', { service, instance }: Held): Promise<HttpSession> {
    return this.runner.call(
      `naming.${verb}`,
      (session, credentials) => this.api[verb](session, credentials, service, instance).then(() => session),
      { repeatable: false },
    );
  }
}

function intervalOf({ metadata }: Instance, serversWishMs = 0): number {
  return [Number(metadata[BEAT_INTERVAL_KEY]), serversWishMs].find((ms) => ms > 0) ?? DEFAULT_BEAT_MS;
}
