import { isDeepStrictEqual } from 'node:util';
import { BehaviorSubject, filter, firstValueFrom, merge, type Observable } from 'rxjs';
import type { ClientContext } from '../common/client-context.js';
import { isLoopback } from '../common/loopback.js';
import { hasCode, messageOf, NacosError } from '../common/nacos.error.js';
import { Reconciler } from '../common/reconciler.js';
import type { InstanceRegistry } from '../discovery/registry/instance-registry.js';
import type { WriteResult } from '../discovery/naming.options.js';
import type { ServiceDirectory } from '../discovery/service-directory.js';
import { authorityOf, type Instance, serviceId, type ServiceKey } from '../transport/protocol/instance.js';
import type { ServerListManager } from '../transport/server-list/server-list.manager.js';
import type { Transport } from '../transport/transport.js';
import { chooseAddress, chooseOwnAddress, type OwnAddress } from './choose-address.js';
import type { Host } from './host.js';
import { DriftDetector } from './drift-detector.js';
import { describeInstance, InstanceWriter, mergeChanges } from './instance-writer.js';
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

interface RegistrationParts {
  readonly name: string | undefined;
  readonly host: Host;
  readonly registry: InstanceRegistry;
  readonly directory: ServiceDirectory;
  readonly transport: Transport;
  readonly servers: ServerListManager;
  readonly context: ClientContext;
}

/** From a call of `register()` until the app deregisters. */
interface Enrollment {
  readonly ended: AbortController;
  readonly ready: Promise<void>;
  address?: OwnAddress;
  writer?: InstanceWriter;
  driftDetector?: DriftDetector;
  /** Whether Nacos has ever confirmed it. */
  wasRegistered?: boolean;
}

/** This app's own instance. With `naming.register` on, it comes and goes with the app and needs no call here. */
export class NacosRegistration {
  private readonly states = new BehaviorSubject<RegistrationState>(Object.freeze({ phase: 'off' }));
  private changes: InstanceChanges;
  private enrollment?: Enrollment;
  private leaving: Promise<WriteResult> = Promise.resolve('confirmed');
  /** The server rejected its removal, so the next `deregister()` must ask again. */
  private notRemoved?: InstanceWriter;
  private readonly writes: Reconciler<Enrollment>;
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
    // `followServer` reports the failures, together with those that come later.
    this.writes = new Reconciler(parts.context.problems, {
      apply: (enrollment) => this.write(enrollment),
      problemOf: () => undefined,
    });
    merge(this.writes.settled$, parts.registry.changed$).subscribe(() => this.followServer());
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
    const { log } = this.parts.context;
    if (this.settings.mode === 'off') return 'off';
    if (!this.settings.serviceName) throw missingServiceName();
    if (host.isDraining) throw cancelledError();
    host.watch(this.settings.probes);
    if (!this.enrollment) {
      const ended = new AbortController();
      const ready = this.leaving.catch(() => undefined).then(() => untilReady(this.checks, ended.signal, log));
      this.enrollment = { ended, ready };
      this.enter({ phase: 'waiting' });
    }
    const { enrollment } = this;
    await enrollment.ready;
    if (enrollment === this.enrollment) await this.writes.run(enrollment);
    if (!enrollment.writer) throw cancelledError();
    return enrollment.writer.lastResult;
  }

  /** Changes the weight or merges in metadata. Before the app is registered, it gives `pending`. */
  async update(changes: InstanceChanges): Promise<WriteResult> {
    const { enrollment, changes: before } = this;
    const merged = (this.changes = mergeChanges(before, changes));
    if (!enrollment?.writer) return 'pending';
    try {
      await this.write(enrollment);
      return enrollment.writer.lastResult;
    } catch (error) {
      // The instance is still there as it was.
      if (this.changes === merged) this.changes = before;
      throw error;
    } finally {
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
    if (this.listedUntil === Infinity) this.parts.registry.closeWithoutWaiting();
    this.enter({ ...this.state, phase: 'drained' });
  }

  /** @internal */
  close(): void {
    this.endEnrollment().catch(() => undefined);
    this.writes.close();
    this.states.complete();
  }

  /** The reconciler repeats it while no address is found or Nacos rejects it. The registry retries outages. */
  private async write(enrollment: Enrollment): Promise<void> {
    if (enrollment !== this.enrollment) return;
    const { host, servers, registry, directory, transport, context, name } = this.parts;
    const { service } = this;
    const nacosHosts = servers.getServers().map((server) => server.host);
    const address = (enrollment.address ??= chooseOwnAddress(this.settings, host.boundAddress, nacosHosts));
    const instance = describeInstance(address, this.settings, host.boundAddress, this.changes);
    if (!enrollment.writer) this.enter({ phase: 'pending', service, instance });
    registry.prioritize(service);
    enrollment.writer ??= new InstanceWriter(service, instance, registry, context, this.settings.workersMs, name);
    enrollment.driftDetector ??= new DriftDetector(service, directory, transport.naming, () => this.followServer());
    this.listedUntil = Infinity;
    await enrollment.writer.write(instance);
  }

  private get service(): ServiceKey {
    return { name: this.settings.serviceName!, group: this.settings.group };
  }

  /** Sets the phase from what the server has confirmed, rejected or listed. */
  private followServer(): void {
    const { enrollment, service } = this;
    if (!enrollment) return;
    const registered = enrollment.writer?.state;
    const failure = registered ? registered.failure : this.writes.failureOf(enrollment);
    // A write that is on its way changes nothing yet.
    if (!failure && registered?.state !== 'confirmed') return;
    const { instance = this.state.instance } = registered ?? {};
    enrollment.driftDetector?.expect(failure ? undefined : instance);
    const drift = failure ? undefined : enrollment.driftDetector?.drift;
    const phase = phaseAfter(failure);
    const reason = phase === 'failed' ? failure?.message : drift?.reason;
    const { log, problems } = this.parts.context;
    if (phase === 'failed') {
      const sentence = `This app is NOT registered as ${serviceId(service)}, and gets no calls. ${reason}`;
      problems.report(this, { kind: 'registration', reason: sentence, level: 'error' });
    } else if (reason) problems.report(this, { kind: 'registration', reason });
    else problems.resolve(this, 'registration');
    if (phase === 'registered' && (!enrollment.wasRegistered || this.state.phase === 'failed')) {
      enrollment.wasRegistered = true;
      log.log(announcement(service, enrollment.address!));
    }
    this.enter({ phase, service, instance: drift?.instance ?? instance, reason });
  }

  private endEnrollment(): Promise<WriteResult> {
    const { enrollment } = this;
    const writer = enrollment?.writer ?? this.notRemoved;
    this.enrollment = this.notRemoved = undefined;
    if (enrollment) {
      enrollment.ended.abort();
      enrollment.driftDetector?.close();
      this.writes.cancel(enrollment);
      this.parts.context.problems.resolve(this, 'registration');
    }
    if (writer) this.leaving = this.remove(writer);
    return this.leaving;
  }

  private async remove(writer: InstanceWriter): Promise<WriteResult> {
    const outcome = await writer.end().catch((error: unknown) => {
      this.notRemoved = writer;
      throw error;
    });
    if (outcome !== 'pending') this.listedUntil = performance.now();
    this.wasHandedOver = outcome === 'handed over';
    const messages = {
      confirmed: 'Deregistered from',
      pending: 'Nacos is out of reach, and has yet to drop this app from',
      'handed over': 'This worker has left, and the others stay in',
    };
    this.parts.context.log.log(`${messages[outcome]} ${serviceId(writer.service)}.`);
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
