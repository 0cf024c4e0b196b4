import { isDeepStrictEqual } from 'node:util';
import { BehaviorSubject, filter, firstValueFrom, type Observable } from 'rxjs';
import { isLoopback } from '../common/loopback.js';
import { hasCode, messageOf, NacosError } from '../common/nacos.error.js';
import { repeat } from '../common/waiting.js';
import type { WriteResult } from '../discovery/naming.options.js';
import { authorityOf, type Instance, serviceId, type ServiceKey } from '../transport/protocol/instance.js';
import { chooseAddress } from './choose-address.js';
import { listHandledSignals } from './host.js';
import { OwnInstance, type RegistrationParts } from './own-instance.js';
import { untilReady } from './readiness.js';
import {
  type InstanceChanges,
  mergeChanges,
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

/** From a call of `register()` until the app deregisters. */
interface Enrollment {
  readonly ended: AbortController;
  readonly ready: Promise<void>;
  own?: OwnInstance;
  addressSearch?: Promise<unknown>;
  /** Whether Nacos has ever confirmed it. */
  wasRegistered?: boolean;
}

/** This app's own instance. With `naming.register` on, it comes and goes with the app and needs no call here. */
export class NacosRegistration {
  /** Of its problem. Not `this`, which is another object in a call through the Proxy of a tracing agent. */
  private readonly subject = Symbol();
  private readonly states = new BehaviorSubject<RegistrationState>(Object.freeze({ phase: 'off' }));
  private changes: InstanceChanges;
  /** A rejected update is undone, so until it has ended a rejection says nothing of the instance. */
  private updatesUnderWay = 0;
  private enrollment?: Enrollment;
  private leaving: Promise<WriteResult> = Promise.resolve('confirmed');
  /** The server rejected its removal, so the next `deregister()` must ask again. */
  private notRemoved?: OwnInstance;
  private readonly checks: ReadinessCheck[];

  readonly state$: Observable<RegistrationState> = this.states.asObservable();
  /** @internal */
  listedUntil = -Infinity;
  /** @internal */
  wasHandedOver = false;

  /** @internal */
  constructor(
    /** @internal */
    readonly settings: RegistrationSettings,
    private readonly parts: RegistrationParts,
  ) {
    this.changes = { weight: settings.weight, metadata: settings.metadata };
    this.checks = settings.ready ? [settings.ready] : [];
    parts.registry.changed$.subscribe(() => this.followServer());
    parts.host.addRegistration(this);
    if (settings.mode === 'auto' || settings.mode === 'manual') parts.host.watch(settings.probes);
  }

  get state(): RegistrationState {
    return this.states.value;
  }

  /** @internal */
  get isInUse(): boolean {
    return this.state.phase !== 'off';
  }

  /** @internal */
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

  /**
   * Registers once the readiness checks pass, and rejects if Nacos refuses. Await it after `listen()` to make a refusal
   * stop the start. It gives `off`, and does nothing, where `naming.register` or `NACOS_REGISTER` is `false`.
   */
  async register(): Promise<WriteResult | 'off'> {
    const { host } = this.parts;
    const { log, lifetime } = this.parts.context;
    if (this.settings.mode === 'off') return 'off';
    if (!this.settings.serviceName) throw missingServiceName();
    if (host.isDraining || lifetime.signal.aborted) throw cancelledError();
    host.watch(this.settings.probes);
    if (!this.enrollment) {
      const ended = new AbortController();
      const ready = this.leaving.catch(() => undefined).then(() => untilReady(this.checks, ended.signal, log));
      this.enrollment = { ended, ready };
      this.enter({ phase: 'waiting' });
    }
    const { enrollment } = this;
    await enrollment.ready;
    try {
      return await this.write(enrollment);
    } catch (error) {
      if (enrollment.own || enrollment !== this.enrollment) throw error;
      // There is no address, and so no write yet that the registry could repeat.
      const patience = { forMs: Infinity, signal: enrollment.ended.signal, onError: () => !enrollment.own };
      enrollment.addressSearch ??= repeat(() => this.write(enrollment), patience).catch(() => undefined);
      throw error;
    }
  }

  /** Changes the weight or merges in metadata. Before the app is registered, it gives `pending`. */
  async update(changes: InstanceChanges): Promise<WriteResult> {
    const { enrollment, changes: before } = this;
    const merged = (this.changes = mergeChanges(before, changes));
    this.updatesUnderWay++;
    try {
      return (await enrollment?.own?.write(merged)) ?? 'pending';
    } catch (error) {
      // The instance is still there as it was.
      if (this.changes === merged) this.changes = before;
      throw error;
    } finally {
      this.updatesUnderWay--;
      this.followServer();
    }
  }

  /** Adds a check from a provider, in its constructor or `onModuleInit`. */
  addReadinessCheck(check: ReadinessCheck): void {
    this.checks.push(check);
  }

  /** Leaves Nacos and goes on serving, until `register()`. A later drain counts `drainMs` from here, or from the last call. */
  deregister(): Promise<WriteResult> {
    if (this.isInUse && !this.parts.host.isDraining) this.enter({ ...this.state, phase: 'deregistered' });
    return this.endEnrollment();
  }

  /** What closing the app does first: leaves Nacos, serves until no call has come for `drainMs`, and finishes the requests. */
  drain(): Promise<void> {
    return this.parts.host.drain();
  }

  /** @internal */
  async beginDrain(): Promise<void> {
    this.enter({ ...this.state, phase: 'draining' });
    const leaving = this.endEnrollment().catch((error: unknown) => {
      if (!hasCode(error, 'CLOSED')) this.parts.context.log.warn(`Deregistering failed: ${messageOf(error)}`);
    });
    // With Nacos down there is no answer to wait for. The write is still made if it comes back in time.
    const down$ = this.parts.transport.naming.connection.state$.pipe(filter(({ state }) => state === 'disconnected'));
    await Promise.race([leaving, firstValueFrom(down$, { defaultValue: undefined })]);
  }

  /** @internal */
  endDrain(): void {
    // Nacos has already let this shutdown wait in vain.
    if (this.listedUntil === Infinity) this.parts.registry.closeTimeoutMs = 0;
    this.enter({ ...this.state, phase: 'drained' });
  }

  /** @internal */
  close(): void {
    this.endEnrollment().catch(() => undefined);
    this.states.complete();
  }

  private async write(enrollment: Enrollment): Promise<WriteResult> {
    if (enrollment !== this.enrollment) throw cancelledError();
    const { service } = this;
    if (!enrollment.own) {
      enrollment.own = this.createOwnInstance();
      this.listedUntil = Infinity;
      this.enter({ phase: 'pending', service, instance: enrollment.own.describe(this.changes) });
    }
    return enrollment.own.write(this.changes);
  }

  private createOwnInstance(): OwnInstance {
    try {
      return new OwnInstance(serviceId(this.service), this.settings, this.parts, () => this.followServer());
    } catch (error) {
      this.show('failed', undefined, messageOf(error));
      throw error;
    }
  }

  private get service(): ServiceKey {
    return { name: this.settings.serviceName!, group: this.settings.group };
  }

  /** Sets the phase from what the server has confirmed, rejected or listed. */
  private followServer(): void {
    const { enrollment } = this;
    const { instance, failure, state } = enrollment?.own?.state ?? {};
    // A write that is on its way changes nothing yet.
    if (!enrollment?.own || (!failure && state !== 'confirmed')) return;
    const { own } = enrollment;
    own.expected.next(failure ? undefined : instance);
    if (failure?.retryable) return this.show('pending', instance);
    if (failure) return this.updatesUnderWay > 0 ? undefined : this.show('failed', instance, failure.message);
    if (!enrollment.wasRegistered || this.state.phase === 'failed') this.announce(own);
    enrollment.wasRegistered = true;
    this.show('registered', own.drift?.instance ?? instance, own.drift?.reason);
  }

  private announce({ serviceId: id, address }: OwnInstance): void {
    const { host, context } = this.parts;
    const reach = isLoopback(address.ip) ? ' Only callers on this host can reach it.' : '';
    context.log.log(`Registered as ${id} at ${authorityOf(address)}. The address is ${address.reason}.${reach}`);
    if (!host.canListen || listHandledSignals().length > 0) return;
    context.problems.warnOnce(
      'A signal would end this app with no drain, and fail its calls. Call app.enableShutdownHooks() in main.ts.',
    );
  }

  private show(phase: 'pending' | 'registered' | 'failed', instance?: Instance, reason?: string): void {
    const { service } = this;
    const { problems } = this.parts.context;
    if (phase === 'failed') {
      const sentence = `This app is NOT registered as ${serviceId(service)}, and gets no calls. ${reason}`;
      problems.report(this.subject, { kind: 'registration', reason: sentence, level: 'error' });
    } else if (reason) problems.report(this.subject, { kind: 'registration', reason });
    else problems.resolve(this.subject, 'registration');
    this.enter({ phase, service, instance, reason });
  }

  private endEnrollment(): Promise<WriteResult> {
    const own = this.enrollment?.own ?? this.notRemoved;
    this.enrollment?.ended.abort();
    this.enrollment = this.notRemoved = undefined;
    this.parts.context.problems.resolve(this.subject, 'registration');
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
    this.parts.context.log.log(`${messages[outcome]} ${own.serviceId}.`);
    return outcome === 'pending' ? outcome : 'confirmed';
  }

  private enter({ reason, ...rest }: RegistrationState): void {
    const state = reason && (rest.phase === 'failed' || rest.phase === 'registered') ? { ...rest, reason } : rest;
    if (!isDeepStrictEqual(state, this.state)) this.states.next(Object.freeze(state));
  }
}

function cancelledError(): NacosError {
  return new NacosError('CLOSED', 'The app was deregistered or closed before it could register.');
}
