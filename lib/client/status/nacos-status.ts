import { isDeepStrictEqual } from 'node:util';
import {
  auditTime,
  concatWith,
  defer,
  distinctUntilChanged,
  map,
  merge,
  type Observable,
  of,
  ReplaySubject,
  share,
  skip,
  takeUntil,
} from 'rxjs';
import { frozenCopy } from '../../config/values/scalar.js';
import { takesCalls } from '../../discovery/instance-rules.js';
import type { RegisteredInstance } from '../../discovery/registry/instance-registry.js';
import type { RegistrationState } from '../../registration/nacos-registration.js';
import { instanceId, serviceId } from '../../transport/protocol/instance.js';
import { addressOf } from '../../transport/server-list/server.js';
import type { ClientParts } from '../client-parts.js';
import type { NacosReport, NacosSummary, RegisteredStatus } from './status.types.js';

/** The changes that come within this time give one value. A change of connection does not wait. */
const BURST_MS = 50;

/** What the module is doing, for operators. It gives no secret and no config value, and costs nothing until it is asked. */
export class NacosStatus {
  private readonly closed = new ReplaySubject<void>(1);
  private closedAt?: Date;

  /** The summary now, then each different one. The last has the state `closed`. */
  readonly status$: Observable<NacosSummary>;

  /** @internal */
  constructor(private readonly parts: ClientParts) {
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
      refreshes: documents.activity.refreshes,
      watchedDocuments: documents.sync.size,
      subscribedServices: directory.subscriptions.ids.size,
      rejectedEdits: documents.activity.rejectedEdits,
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
    const statuses = documents.statuses().map((document) => Object.freeze(document));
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
      servers.servers$,
      servers.healthyServers$,
      registration.state$,
      context.problems.changed$,
      documents.activity.changed$,
      directory.subscriptions.changed$,
    );
    const connections = transport.connections.map(({ state$ }) => state$.pipe(skip(1)));
    return merge(...connections, routine$.pipe(auditTime(BURST_MS))).pipe(map(() => this.summary()));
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
