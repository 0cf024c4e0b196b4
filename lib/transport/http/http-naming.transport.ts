import { Subject } from 'rxjs';
import type { Connection } from '../../common/connection.js';
import type { ProblemRegistry } from '../../common/problems.js';
import type { Instance, ServiceKey } from '../protocol/instance.js';
import type { RequestRunner } from '../link/request-runner.js';
import type { NamingTransport, ServiceUpdate } from '../transport.js';
import { HttpInstances } from './http-instances.js';
import type { HttpSession } from './http-session.js';
import { listClusters, listInstances, listServiceNames, writeInstance } from '../open-api/naming.api.js';

/** Other apps return within moments of us, and the regular poll would show their instances a whole period late. */
const CATCH_UP_FOR_MS = 2000;
const CATCH_UP_POLL_MS = 700;

/** Naming with heartbeats and polls. We open no UDP port for pushes: anyone could send us instances there. */
export class HttpNamingTransport implements NamingTransport {
  readonly isPolled = true;
  readonly heartbeats: HttpInstances;
  readonly updates$ = new Subject<ServiceUpdate>();
  readonly connection: Connection;

  constructor(
    private readonly runner: RequestRunner<HttpSession>,
    problems: ProblemRegistry,
  ) {
    this.heartbeats = new HttpInstances(runner, problems);
    this.connection = runner.link;
  }

  setInstances(service: ServiceKey, instances: readonly Instance[]): Promise<void> {
    return this.heartbeats.set(service, instances);
  }

  registerPersistent(service: ServiceKey, instance: Instance): Promise<void> {
    return this.runner.call('naming.register', (node) => writeInstance(node, 'register', service, instance));
  }

  deregisterPersistent(service: ServiceKey, instance: Instance): Promise<void> {
    return this.runner.call('naming.deregister', (node) => writeInstance(node, 'deregister', service, instance));
  }

  query(service: ServiceKey): Promise<readonly Instance[]> {
    return this.runner.call('naming.query', (node) => listInstances(node, service));
  }

  async subscribe(service: ServiceKey): Promise<number> {
    this.updates$.next({ service, instances: await this.query(service) });
    const { sessionCount, state } = this.connection;
    const isCatchingUp = sessionCount > 1 && Date.now() - state.since.getTime() < CATCH_UP_FOR_MS;
    return Math.min(this.runner.network.settings.intervals.servicePollMs, isCatchingUp ? CATCH_UP_POLL_MS : Infinity);
  }

  /** The polls end when nobody asks for the next one. */
  async unsubscribe(): Promise<void> {}

  listServices(groupName: string, pageNo: number, pageSize: number): Promise<{ count: number; names: string[] }> {
    return this.runner.call('naming.list', (node) => listServiceNames(node, groupName, { pageNo, pageSize }));
  }

  listClusters(service: ServiceKey): Promise<string[]> {
    return this.runner.call('naming.query', (node) => listClusters(node, service));
  }
}
