import { isDeepStrictEqual } from 'node:util';
import { BehaviorSubject, filter, firstValueFrom, type Observable } from 'rxjs';
import { Backoff } from '../common/backoff.js';
import type { ClientContext } from '../common/client-context.js';
import type { Connection } from '../common/connection.js';
import { isLoopback } from '../common/loopback.js';
import { hasCode, messageOf, NacosError } from '../common/nacos.error.js';
import type { InstanceRegistry } from '../naming/instance-registry.js';
import type { WriteResult } from '../naming/naming.options.js';
import { authorityOf, type Instance, type ServiceKey, serviceId } from '../protocol/instance.js';
import type { ServerListManager } from '../server-list/server-list.manager.js';
import { chooseAddress } from './choose-address.js';
import type { Host, HostedRegistrar } from './host.js';
import { Listing } from './listing.js';
import { choosePlace, describeInstance, mergeChanges, type Place } from './own-instance.js';
import { untilReady } from './readiness.js';
import {
  type InstanceChanges,
  missingServiceName,
  type ReadinessCheck,
  type RegistrationSettings,
} from './registration.options.js';

export interface RegistrationState {
  /**
   * `off` until asked for. `waiting` for the app to listen and be ready. `pending` until Nacos answers. `failed` if it
   * refuses or no address is found; the tries go on.
   */
  readonly phase: 'off' | 'waiting' | 'pending' | 'registered' | 'failed' | 'deregistered' | 'draining' | 'drained';
  readonly service?: ServiceKey;
  /** Known from `pending` on. */
  readonly instance?: Instance;
  /** Why it has `failed`. */
  readonly reason?: string;
}

export interface RegistrarParts {
  readonly name: string | undefined;
  readonly host: Host;
  readonly registry: InstanceRegistry;
  readonly connection: Connection;
  readonly servers: ServerListManager;
  readonly context: ClientContext;
}

/** From a wish to register to its withdrawal. */
interface Stay {
  readonly ended: AbortController;
  readonly ready: Promise<void>;
  readonly backoff: Backoff;
  place?: Place;
  listing?: Listing;
  retry?: NodeJS.Timeout;
}

const REPEAT_ERROR_MS = 60_000;

/** Takes the app's instance through its phases. */
export class Registrar implements HostedRegistrar {
  private readonly states = new BehaviorSubject<RegistrationState>(Object.freeze({ phase: 'off' }));
  private changes: InstanceChanges;
  private stay?: Stay;
  private leaving: Promise<WriteResult> = Promise.resolve('confirmed');
  private errorLoggedAt = -Infinity;

  readonly state$: Observable<RegistrationState> = this.states.asObservable();
  readonly checks: ReadinessCheck[];
  listedUntil = -Infinity;
  wasHandedOver = false;

  constructor(
    readonly settings: RegistrationSettings,
    private readonly parts: RegistrarParts,
  ) {
    this.changes = { weight: settings.weight, metadata: settings.metadata };
    this.checks = settings.ready ? [settings.ready] : [];
    parts.host.add(this);
    if (settings.mode === 'auto' || settings.mode === 'manual') parts.host.watch();
  }

  get state(): RegistrationState {
    return this.states.value;
  }

  get isInUse(): boolean {
    return this.state.phase !== 'off';
  }

  start(): void {
    const { mode, networkInterface, subnet } = this.settings;
    const { host } = this.parts;
    const { log } = this.parts.context;
    if (mode !== 'auto') return;
    // Nothing can fail the start once the app listens, so what can be known now is checked now.
    if (networkInterface ?? subnet) chooseAddress(this.settings);
    if (!host.canListen)
      return log.log('This app has no server, so it registers only on NacosRegistration.register().');
    if (!this.isInUse) this.enter({ phase: 'waiting' });
    host.listening$.subscribe(() => {
      // A failure is logged where it happens.
      if (this.state.phase !== 'deregistered') this.register().catch(() => undefined);
    });
  }

  async register(): Promise<WriteResult | 'off'> {
    const { host } = this.parts;
    const { log } = this.parts.context;
    if (this.settings.mode === 'off') return 'off';
    if (!this.settings.serviceName) throw missingServiceName();
    if (host.isDraining) throw withdrawn();
    host.watch();
    if (!this.stay) {
      const ended = new AbortController();
      const ready = this.leaving.catch(() => undefined).then(() => untilReady(this.checks, ended.signal, log));
      this.stay = { ended, ready, backoff: new Backoff() };
      this.enter({ phase: 'waiting' });
    }
    const { stay } = this;
    await stay.ready;
    return this.write(stay);
  }

  async update(changes: InstanceChanges): Promise<WriteResult> {
    const before = this.changes;
    const merged = (this.changes = mergeChanges(before, changes));
    if (!this.stay?.listing) return 'pending';
    return this.write(this.stay).catch((error: unknown) => {
      if (this.changes === merged) this.changes = before;
      throw error;
    });
  }

  deregister(): Promise<WriteResult> {
    if (this.isInUse && !this.parts.host.isDraining) this.enter({ ...this.state, phase: 'deregistered' });
    return this.endStay();
  }

  async leave(): Promise<void> {
    this.enter({ ...this.state, phase: 'draining' });
    const leaving = this.endStay().catch((error: unknown) => {
      if (!hasCode(error, 'CLOSED')) this.parts.context.log.warn(`Deregistering failed: ${messageOf(error)}`);
    });
    // With Nacos down there is no answer to wait for. The write is still made if it comes back in time.
    const down$ = this.parts.connection.state$.pipe(filter(({ state }) => state === 'disconnected'));
    await Promise.race([leaving, firstValueFrom(down$, { defaultValue: undefined })]);
  }

  afterDrain(): void {
    if (this.listedUntil === Infinity) this.parts.registry.skipFarewell();
    this.enter({ ...this.state, phase: 'drained' });
  }

  close(): void {
    this.endStay().catch(() => undefined);
    this.states.complete();
  }

  private async write(stay: Stay): Promise<WriteResult> {
    if (stay !== this.stay) throw withdrawn();
    const { host, registry, servers, context, name } = this.parts;
    const service = { name: this.settings.serviceName!, group: this.settings.group };
    clearTimeout(stay.retry);
    try {
      const nacosHosts = servers.getServers().map((server) => server.host);
      const place = (stay.place ??= choosePlace(this.settings, host.listener, nacosHosts));
      const instance = describeInstance(place, this.settings, host.listener, this.changes);
      if (!stay.listing) this.enter({ phase: 'pending', service, instance });
      stay.listing ??= new Listing(service, instance, registry, context, this.settings.workersMs, name);
      this.listedUntil = Infinity;
      const result = await stay.listing.write(instance);
      if (stay !== this.stay) return result;
      if (result === 'pending') this.retryLater(stay);
      else if (this.state.phase !== 'registered') context.log.log(announcement(service, place));
      this.enter({ phase: result === 'pending' ? 'pending' : 'registered', service, instance });
      return result;
    } catch (error) {
      // After a refused update, the instance is still there as it was.
      if (stay === this.stay && this.state.phase !== 'registered') this.fail(stay, service, messageOf(error));
      throw error;
    }
  }

  private fail(stay: Stay, service: ServiceKey, reason: string): void {
    if (performance.now() > this.errorLoggedAt + REPEAT_ERROR_MS) {
      this.errorLoggedAt = performance.now();
      this.parts.context.log.error(`This app is NOT registered as ${serviceId(service)}, and gets no calls. ${reason}`);
    }
    this.retryLater(stay);
    this.enter({ ...this.state, phase: 'failed', service, reason });
  }

  private retryLater(stay: Stay): void {
    clearTimeout(stay.retry);
    stay.retry = setTimeout(() => void this.write(stay).catch(() => undefined), stay.backoff.nextPauseMs());
  }

  private endStay(): Promise<WriteResult> {
    const { stay } = this;
    this.stay = undefined;
    stay?.ended.abort();
    clearTimeout(stay?.retry);
    if (stay?.listing) this.leaving = this.endListing(stay.listing);
    return this.leaving;
  }

  private async endListing(listing: Listing): Promise<WriteResult> {
    const outcome = await listing.end();
    if (outcome !== 'pending') this.listedUntil = performance.now();
    this.wasHandedOver = outcome === 'handed over';
    const news = {
      confirmed: 'Deregistered from',
      pending: 'Nacos is out of reach, and has yet to drop this app from',
      'handed over': 'This worker has left, and the others stay in',
    };
    this.parts.context.log.log(`${news[outcome]} ${serviceId(listing.service)}.`);
    return outcome === 'pending' ? outcome : 'confirmed';
  }

  private enter({ reason, ...rest }: RegistrationState): void {
    const state = rest.phase === 'failed' ? { ...rest, reason } : rest;
    if (!isDeepStrictEqual(state, this.state)) this.states.next(Object.freeze(state));
  }
}

function announcement(service: ServiceKey, place: Place): string {
  const reach = isLoopback(place.ip) ? ' Only callers on this host can reach it.' : '';
  return `Registered as ${serviceId(service)} at ${authorityOf(place)}. The address is ${place.reason}.${reach}`;
}

function withdrawn(): NacosError {
  return new NacosError('CLOSED', 'The app was deregistered or closed before it could register.');
}
