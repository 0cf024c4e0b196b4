import { isDeepStrictEqual } from 'node:util';
import {
  concatWith,
  defer,
  distinctUntilChanged,
  merge,
  Observable,
  of,
  ReplaySubject,
  share,
  skip,
  takeUntil,
} from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import type { DocumentStore } from '../../config/documents/document-store.js';
import { frozenCopy } from '../../config/values/scalar.js';
import type { LeaderElection } from '../../coordination/election/leader-election.js';
import type { ReplicaManager } from '../../coordination/replicas/replica.manager.js';
import type { BalancerRegistry } from '../../discovery/balancer/balancer-registry.js';
import { takesCalls } from '../../discovery/instance-rules.js';
import type { InstanceRegistry } from '../../discovery/registry/instance-registry.js';
import type { RegisteredInstance } from '../../discovery/registry/instance-writes.js';
import type { ServiceDirectory } from '../../discovery/service-directory.js';
import type { NacosRegistration, RegistrationState } from '../../registration/nacos-registration.js';
import { instanceId, serviceId } from '../../transport/protocol/instance.js';
import type { ServerListManager } from '../../transport/server-list/server-list.manager.js';
import { addressOf } from '../../transport/server-list/server.js';
import type { Transport } from '../../transport/transport.js';
import type { NacosSettings } from '../options/settings.js';
import type { NacosReport, NacosSummary, RegisteredStatus } from './status.types.js';

/** @internal What the status is read from. It keeps no state of its own, so it costs nothing until it is asked. */
export interface StatusParts {
  readonly name: string | undefined;
  readonly settings: NacosSettings;
  readonly context: ClientContext;
  readonly servers: ServerListManager;
  readonly transport: Transport;
  readonly documents: DocumentStore;
  readonly directory: ServiceDirectory;
  readonly balancers: BalancerRegistry;
  readonly registry: InstanceRegistry;
  readonly registration: NacosRegistration;
  readonly elections: LeaderElection;
  readonly replicaManager: ReplicaManager;
}

/** However busy the sources are, computing takes about a twentieth of the time at most. */
const PAUSE_FACTOR = 20;
/** If the process stalls while it computes, the next value must still come soon. */
const MAX_PAUSE_MS = 2000;

/** What the module is doing, for operators. It gives no secret and no config value. */
export class NacosStatus {
  private readonly closed = new ReplaySubject<void>(1);
  private closedAt?: Date;

  /** The summary now, then each different one. The last has the state `closed`. */
  readonly status$: Observable<NacosSummary>;

  /** @internal */
  constructor(private readonly parts: StatusParts) {
    const now$ = defer(() => of(this.summary()));
    const later$ = defer(() => this.changes()).pipe(share());
    // Subscribed to first, so that nothing is missed that the first value itself sets off.
    this.status$ = merge(later$, now$).pipe(
      takeUntil(this.closed),
      concatWith(now$),
      distinctUntilChanged((before, after) => isDeepStrictEqual(before, after)),
    );
  }

  summary(): NacosSummary {
    const { transport, servers, documents, directory, registration } = this.parts;
    const closed = this.closedAt && ({ state: 'closed', since: this.closedAt } as const);
    // Whoever asks must hear of a failover switch, even if the app has looked up no service yet.
    if (!closed) void directory.failover.start();
    const problems = closed ? [] : this.parts.context.problems.list();
    const starts = problems.flatMap(({ since }) => since?.getTime() ?? []);
    const healthy = new Set(servers.getHealthyServers().map(addressOf));
    const connections = transport.connections.flatMap(({ roles, state }) =>
      roles.map((role) => [role, closed ?? state]),
    );
    return frozenCopy({
      state: problems.length > 0 ? 'degraded' : 'up',
      ...(starts.length > 0 && { since: new Date(Math.min(...starts)) }),
      ...closed,
      problems,
      connections: Object.fromEntries(connections) as NacosSummary['connections'],
      servers: servers.getServers().map((server) => ({
        address: addressOf(server),
        healthy: healthy.has(addressOf(server)),
      })),
      registration: registration.state.phase,
      refreshes: documents.refreshes,
      watchedDocuments: documents.watchedDocuments,
      subscribedServices: directory.subscriptions.ids.size,
      rejectedEdits: documents.rejectedEdits,
    });
  }

  /** The summary, and every document, instance, subscription and replica. Its cost grows with their number. */
  report(): NacosReport {
    const { settings, documents, directory, balancers, registry, registration, elections } = this.parts;
    const { standalone, self, members, healthCheck } = this.parts.replicaManager.snapshot();
    const rest = frozenCopy({
      appName: settings.appName,
      namespace: settings.namespace,
      transport: settings.connection.transport,
      ...this.summary(),
      instances: registry.list().map((registered) => describeRegistered(registered, registration.state)),
      subscriptions: directory.subscribed().map(({ id, info, failure }) => ({
        service: id,
        instances: info?.instances.length ?? 0,
        usable: info?.instances.filter(takesCalls).length ?? 0,
        source: info?.source,
        updatedAt: info?.updatedAt,
        stale: info?.stale ?? true,
        failure,
      })),
      calls: balancers.pools.map(({ id, ejected, breaker }) => ({
        service: id,
        ejected: [...ejected].map(({ address, ejection }) => ({ address, until: ejection!.until })),
        ...(breaker && { breaker: breaker.state }),
      })),
      leases: elections.statuses(),
      failover: directory.failover.isOn,
      ...(!standalone && { replicas: { self, members, healthCheck } }),
    });
    // These are made for this call, and too many to copy.
    const statuses = documents.report().documents.map((document) => Object.freeze(document));
    return Object.freeze({ ...rest, documents: Object.freeze(statuses) });
  }

  /** @internal */
  close(): void {
    this.closedAt ??= new Date();
    this.closed.next();
  }

  private changes(): Observable<NacosSummary> {
    const { context, transport, servers, documents, directory, registration } = this.parts;
    const routine$ = merge(
      ...[servers.servers$, servers.healthyServers$, registration.state$].map((state$: Observable<unknown>) =>
        state$.pipe(skip(1)),
      ),
      context.problems.changed$,
      documents.reportChanged$,
      directory.subscriptions.changed$,
    );
    return throttled(transport.stateChanged$, routine$, () => this.summary());
  }
}

/** The app's own instance is shown as callers see it. */
function describeRegistered(
  { service, instance, state, failure }: RegisteredInstance,
  own: RegistrationState,
): RegisteredStatus {
  const isOwn =
    own.service &&
    serviceId(own.service) === serviceId(service) &&
    own.instance &&
    instanceId(own.instance) === instanceId(instance);
  const { metadata: _metadata, ...shown } = isOwn ? own.instance : instance;
  return { service: serviceId(service), ...shown, state, ...(failure && { failure: failure.message }) };
}

/** Emits `compute()` at once for each `urgent$` event. A burst of `routine$` events gives one value, a little later. */
function throttled<T>(urgent$: Observable<unknown>, routine$: Observable<unknown>, compute: () => T): Observable<T> {
  return new Observable((subscriber) => {
    let timer: NodeJS.Timeout | undefined;
    let pausedUntil = 0;
    const emit = (): void => {
      clearTimeout(timer);
      timer = undefined;
      const startedAt = performance.now();
      const value = compute();
      pausedUntil = performance.now() + Math.min(MAX_PAUSE_MS, PAUSE_FACTOR * (performance.now() - startedAt));
      subscriber.next(value);
    };
    const emitSoon = (): void => {
      timer ??= setTimeout(emit, Math.max(0, pausedUntil - performance.now()));
    };
    subscriber.add(() => clearTimeout(timer));
    subscriber.add(routine$.subscribe(emitSoon));
    subscriber.add(urgent$.subscribe(emit));
  });
}
