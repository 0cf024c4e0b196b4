import { isDeepStrictEqual } from 'node:util';
import { BehaviorSubject, filter, firstValueFrom, merge, type Observable } from 'rxjs';
import type { ClientContext } from '../common/client-context.js';
import { isLoopback } from '../common/loopback.js';
import { hasCode, messageOf, NacosError } from '../common/nacos.error.js';
import { Reconciler } from '../common/reconciler.js';
import type { InstanceRegistry } from '../discovery/registry/instance-registry.js';
import type { WriteResult } from '../discovery/naming.options.js';
import type { ServiceDirectory } from '../discovery/service-directory.js';
import { authorityOf, type Instance, type ServiceKey, serviceId } from '../transport/protocol/instance.js';
import type { ServerListManager } from '../transport/server-list/server-list.manager.js';
import type { NamingTransport } from '../transport/transport.js';
import { chooseAddress } from './choose-address.js';
import type { Host } from './host.js';
import { ListingMonitor } from './listing-monitor.js';
import { OwnInstance } from './own-instance.js';
import { chooseOwnAddress, describeInstance, mergeChanges, type OwnAddress } from './describe-instance.js';
import { untilReady } from './readiness.js';
import {
  type InstanceChanges,
  missingServiceName,
  type ReadinessCheck,
  type RegistrationSettings,
} from './registration.options.js';

export interface RegistrationState {
  /**
   * `off` until asked for. `waiting` for the app to listen and be ready. `pending` until Nacos answers, and while it is
   * out of reach. `failed` if it rejects the instance or its heartbeats, or no address is found; the tries go on.
   */
  readonly phase: 'off' | 'waiting' | 'pending' | 'registered' | 'failed' | 'deregistered' | 'draining' | 'drained';
  readonly service?: ServiceKey;
  /** Known from `pending` on. Once `registered`, it is what callers see, with an operator's changes. */
  readonly instance?: Instance;
  /** Why it has `failed`, or why callers see other values than the app registered. */
  readonly reason?: string;
}

export interface RegistrarParts {
  readonly name: string | undefined;
  readonly host: Host;
  readonly registry: InstanceRegistry;
  readonly directory: ServiceDirectory;
  readonly transport: NamingTransport;
  readonly servers: ServerListManager;
  readonly context: ClientContext;
}

/** From a call of `register()` until the app deregisters. */
interface Attempt {
  readonly ended: AbortController;
  readonly ready: Promise<void>;
  address?: OwnAddress;
  own?: OwnInstance;
  monitor?: ListingMonitor;
  /** Whether Nacos has ever confirmed it. */
  wasRegistered?: boolean;
}

/** Takes the app's instance through its phases. */
export class Registrar {
  private readonly states = new BehaviorSubject<RegistrationState>(Object.freeze({ phase: 'off' }));
  private changes: InstanceChanges;
  private attempt?: Attempt;
  private leaving: Promise<WriteResult> = Promise.resolve('confirmed');
  /** The server rejected its removal, so the next `deregister()` must ask again. */
  private notRemoved?: OwnInstance;
  private readonly writes: Reconciler<Attempt>;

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
    // `followServer` reports the failures, together with those that come later.
    this.writes = new Reconciler(parts.context.problems, {
      apply: (attempt) => this.write(attempt),
      problemOf: () => undefined,
    });
    merge(this.writes.settled$, parts.registry.changed$).subscribe(() => this.followServer());
    parts.host.addRegistration(this);
    if (settings.mode === 'auto' || settings.mode === 'manual') parts.host.watch(settings.probes);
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
    if (host.isDraining) throw cancelledError();
    host.watch(this.settings.probes);
    if (!this.attempt) {
      const ended = new AbortController();
      const ready = this.leaving.catch(() => undefined).then(() => untilReady(this.checks, ended.signal, log));
      this.attempt = { ended, ready };
      this.enter({ phase: 'waiting' });
    }
    const { attempt } = this;
    await attempt.ready;
    if (attempt === this.attempt) await this.writes.run(attempt);
    if (!attempt.own) throw cancelledError();
    return attempt.own.lastResult;
  }

  async update(changes: InstanceChanges): Promise<WriteResult> {
    const { attempt, changes: before } = this;
    const merged = (this.changes = mergeChanges(before, changes));
    if (!attempt?.own) return 'pending';
    try {
      await this.write(attempt);
      return attempt.own.lastResult;
    } catch (error) {
      // The instance is still there as it was.
      if (this.changes === merged) this.changes = before;
      throw error;
    } finally {
      this.followServer();
    }
  }

  deregister(): Promise<WriteResult> {
    if (this.isInUse && !this.parts.host.isDraining) this.enter({ ...this.state, phase: 'deregistered' });
    return this.endAttempt();
  }

  async beginDrain(): Promise<void> {
    this.enter({ ...this.state, phase: 'draining' });
    const leaving = this.endAttempt().catch((error: unknown) => {
      if (!hasCode(error, 'CLOSED')) this.parts.context.log.warn(`Deregistering failed: ${messageOf(error)}`);
    });
    // With Nacos down there is no answer to wait for. The write is still made if it comes back in time.
    const down$ = this.parts.transport.connection.state$.pipe(filter(({ state }) => state === 'disconnected'));
    await Promise.race([leaving, firstValueFrom(down$, { defaultValue: undefined })]);
  }

  endDrain(): void {
    if (this.listedUntil === Infinity) this.parts.registry.closeWithoutWaiting();
    this.enter({ ...this.state, phase: 'drained' });
  }

  close(): void {
    this.endAttempt().catch(() => undefined);
    this.writes.close();
    this.states.complete();
  }

  /** The reconciler repeats it while no address is found or Nacos rejects it. The registry retries outages. */
  private async write(attempt: Attempt): Promise<void> {
    if (attempt !== this.attempt) return;
    const { host, servers, registry, directory, transport, context, name } = this.parts;
    const { service } = this;
    const nacosHosts = servers.getServers().map((server) => server.host);
    const address = (attempt.address ??= chooseOwnAddress(this.settings, host.boundAddress, nacosHosts));
    const instance = describeInstance(address, this.settings, host.boundAddress, this.changes);
    if (!attempt.own) this.enter({ phase: 'pending', service, instance });
    registry.prioritize(service);
    attempt.own ??= new OwnInstance(service, instance, registry, context, this.settings.workersMs, name);
    attempt.monitor ??= new ListingMonitor(service, directory, transport, () => this.followServer());
    this.listedUntil = Infinity;
    await attempt.own.write(instance);
  }

  private get service(): ServiceKey {
    return { name: this.settings.serviceName!, group: this.settings.group };
  }

  /** Sets the phase from what the server has confirmed, rejected or listed. */
  private followServer(): void {
    const { attempt, service } = this;
    if (!attempt) return;
    const registered = attempt.own?.state;
    const failure = registered ? registered.failure : this.writes.failureOf(attempt);
    // A write that is on its way changes nothing yet.
    if (!failure && registered?.state !== 'confirmed') return;
    const { instance = this.state.instance } = registered ?? {};
    attempt.monitor?.expect(failure ? undefined : instance);
    const difference = failure ? undefined : attempt.monitor?.difference;
    const phase = phaseAfter(failure);
    const reason = phase === 'failed' ? failure?.message : difference?.reason;
    const { log, problems } = this.parts.context;
    if (phase === 'failed') {
      const sentence = `This app is NOT registered as ${serviceId(service)}, and gets no calls. ${reason}`;
      problems.report(this, { kind: 'registration', reason: sentence, level: 'error' });
    } else if (reason) problems.report(this, { kind: 'registration', reason });
    else problems.resolve(this, 'registration');
    if (phase === 'registered' && (!attempt.wasRegistered || this.state.phase === 'failed')) {
      attempt.wasRegistered = true;
      log.log(announcement(service, attempt.address!));
    }
    this.enter({ phase, service, instance: difference?.instance ?? instance, reason });
  }

  private endAttempt(): Promise<WriteResult> {
    const { attempt } = this;
    const own = attempt?.own ?? this.notRemoved;
    this.attempt = this.notRemoved = undefined;
    if (attempt) {
      attempt.ended.abort();
      attempt.monitor?.close();
      this.writes.cancel(attempt);
      this.parts.context.problems.resolve(this, 'registration');
    }
    if (own) this.leaving = this.remove(own);
    return this.leaving;
  }

  private async remove(own: OwnInstance): Promise<WriteResult> {
    const outcome = await own.end().catch((error: unknown) => {
      this.notRemoved = own;
      throw error;
    });
    if (outcome !== 'pending') this.listedUntil = performance.now();
    this.wasHandedOver = outcome === 'handed over';
    const messages = {
      confirmed: 'Deregistered from',
      pending: 'Nacos is out of reach, and has yet to drop this app from',
      'handed over': 'This worker has left, and the others stay in',
    };
    this.parts.context.log.log(`${messages[outcome]} ${serviceId(own.service)}.`);
    return outcome === 'pending' ? outcome : 'confirmed';
  }

  private enter({ reason, ...rest }: RegistrationState): void {
    const state = reason && (rest.phase === 'failed' || rest.phase === 'registered') ? { ...rest, reason } : rest;
    if (!isDeepStrictEqual(state, this.state)) this.states.next(Object.freeze(state));
  }
}

function phaseAfter(failure: NacosError | undefined): RegistrationState['phase'] {
  if (!failure) return 'registered';
  return failure.retryable ? 'pending' : 'failed';
}

function announcement(service: ServiceKey, address: OwnAddress): string {
  const reach = isLoopback(address.ip) ? ' Only callers on this host can reach it.' : '';
  return `Registered as ${serviceId(service)} at ${authorityOf(address)}. The address is ${address.reason}.${reach}`;
}

function cancelledError(): NacosError {
  return new NacosError('CLOSED', 'The app was deregistered or closed before it could register.');
}
