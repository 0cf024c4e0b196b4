import { endWith, ignoreElements, interval, type Observable, skip, Subject, switchMap, take, takeUntil } from 'rxjs';
import { Backoff } from '../../common/backoff.js';
import type { ClientContext } from '../../common/client-context.js';
import type { Connection } from '../../common/connection.js';
import { PeriodicTask } from '../../common/periodic-task.js';
import { Trouble } from '../../common/trouble.js';
import { type Instance, type ServiceKey, serviceId } from '../../protocol/instance.js';
import type { RequestRunner } from '../link/request-runner.js';
import type { NamingTransport, ServiceUpdate } from '../transport.js';
import { HttpInstances } from './http-instances.js';
import type { HttpSession } from './http-session.js';
import type { InstanceApi } from '../open-api/instance.api.js';

interface Polled {
  readonly service: ServiceKey;
  readonly backoff: Backoff;
  notBefore: number;
  inFlight: number;
  /** Reads are numbered, so that a slow reply cannot undo a later one. */
  lastAsked: number;
  lastDelivered: number;
}

/** Other apps return within moments of us, and the regular poll would show their instances a whole period late. */
const CATCH_UP_POLLS = 3;
const CATCH_UP_POLL_MS = 700;

/** Naming with beats and polls. We open no UDP port for pushes: anyone could send us instances there. */
export class HttpNamingTransport implements NamingTransport {
  private readonly updates = new Subject<ServiceUpdate>();
  private readonly polled = new Map<string, Polled>();
  private readonly instances: HttpInstances;
  private readonly beatTrouble: Trouble;
  private readonly pollTrouble: Trouble;

  readonly updates$: Observable<ServiceUpdate> = this.updates.asObservable();

  constructor(
    private readonly runner: RequestRunner<HttpSession>,
    private readonly api: InstanceApi,
    { log, problems, lifetime }: ClientContext,
    intervals: { beatMs: number; servicePollMs: number },
  ) {
    lifetime.own(new PeriodicTask(problems, 'Beating', () => this.sendBeats()).start(intervals.beatMs));
    lifetime.own(new PeriodicTask(problems, 'Polling', () => this.pollServices()).start(intervals.servicePollMs));
    this.instances = new HttpInstances(runner, api);
    this.beatTrouble = new Trouble(log, 'A heartbeat failed');
    this.pollTrouble = new Trouble(log, 'Polling a service failed');
    const { opened$ } = runner.link;
    opened$
      .pipe(
        skip(1),
        switchMap(() => interval(CATCH_UP_POLL_MS).pipe(take(CATCH_UP_POLLS))),
        takeUntil(opened$.pipe(ignoreElements(), endWith('closed'))),
      )
      .subscribe(() => this.pollServices());
  }

  get connection(): Connection {
    return this.runner.link;
  }

  setInstances(service: ServiceKey, instances: readonly Instance[]): Promise<void> {
    return this.instances.set(service, instances);
  }

  forgetInstance(service: ServiceKey, instance: Instance): void {
    this.instances.forget(service, instance);
  }

  registerPersistent(service: ServiceKey, instance: Instance): Promise<void> {
    return this.runner.call('naming.register', (session, credentials) =>
      this.api.register(session, credentials, service, instance),
    );
  }

  deregisterPersistent(service: ServiceKey, instance: Instance): Promise<void> {
    return this.runner.call('naming.deregister', (session, credentials) =>
      this.api.deregister(session, credentials, service, instance),
    );
  }

  query(service: ServiceKey): Promise<readonly Instance[]> {
    return this.runner.call('naming.query', (session, credentials) => this.api.list(session, credentials, service));
  }

  subscribe(service: ServiceKey): Promise<void> {
    const fresh = { service, backoff: new Backoff(), notBefore: 0, inFlight: 0, lastAsked: 0, lastDelivered: 0 };
    const polled = this.polled.get(serviceId(service)) ?? fresh;
    this.polled.set(serviceId(service), polled);
    return this.poll(polled);
  }

  unsubscribe(service: ServiceKey): Promise<void> {
    this.polled.delete(serviceId(service));
    return Promise.resolve();
  }

  listServices(groupName: string, pageNo: number, pageSize: number): Promise<{ count: number; names: string[] }> {
    return this.runner.call('naming.list', (session, credentials) =>
      this.api.listServices(session, credentials, { groupName, pageNo, pageSize }),
    );
  }

  sendBeats(): void {
    this.instances.sendBeats((error) => this.beatTrouble.report(error));
  }

  pollServices(): void {
    if (!this.runner.link.session) return;
    for (const polled of this.polled.values()) {
      if (polled.inFlight > 0 || performance.now() < polled.notBefore) continue;
      this.poll(polled).catch((error: unknown) => this.pollTrouble.report(error));
    }
  }

  private async poll(polled: Polled): Promise<void> {
    const { service, backoff } = polled;
    const number = ++polled.lastAsked;
    polled.inFlight++;
    try {
      const instances = await this.query(service);
      backoff.reset();
      polled.notBefore = 0;
      if (number < polled.lastDelivered || this.polled.get(serviceId(service)) !== polled) return;
      polled.lastDelivered = number;
      this.updates.next({ service, instances });
    } catch (error) {
      polled.notBefore = performance.now() + backoff.nextPauseMs();
      throw error;
    } finally {
      polled.inFlight--;
    }
  }
}
