import type { Attributes, BatchObservableCallback, Histogram, MeterProvider, Observable } from '@opentelemetry/api';
import { PROBLEM_KINDS } from '../../common/problems.js';
import { hostTelemetry } from '../../common/telemetry.js';
import type { ClientParts } from '../client-parts.js';

const SECONDS_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];
/** For a name that has never had an instance. Such a name may have come from outside, so it makes no label. */
const UNKNOWN_SERVICE = '(unknown)';

/** Reports to the global `MeterProvider`, from whenever the host sets one. No label holds a name from outside. */
export class NacosMetrics {
  private readonly attributes: Attributes;
  private bound?: { readonly provider: MeterProvider; readonly duration: Histogram; readonly release: () => void };
  private closed = false;

  constructor(private readonly observed: ClientParts) {
    this.attributes = { 'nacos.module': observed.name ?? 'default' };
    observed.transport.requests$.subscribe(({ operation, outcome, durationMs }) => {
      this.followProvider();
      const attributes = { ...this.attributes, 'nacos.operation': operation, 'nacos.outcome': outcome };
      this.bound?.duration.record(durationMs / 1000, attributes);
    });
  }

  /** The API has no event for a new provider, so we check for one on each request and in the reporter job. */
  followProvider(): void {
    const provider = this.closed ? undefined : hostTelemetry()?.metrics.getMeterProvider();
    if (provider === this.bound?.provider) return;
    this.bound?.release();
    this.bound = provider && this.bind(provider);
  }

  close(): void {
    this.closed = true;
    this.followProvider();
  }

  private bind(provider: MeterProvider): NacosMetrics['bound'] {
    const { context, transport, documents, directory, balancers, elections } = this.observed;
    const meter = provider.getMeter('nacos-nest');
    const gauge = (name: string, description: string): Observable => meter.createObservableGauge(name, { description });
    const counter = (name: string, description: string): Observable =>
      meter.createObservableCounter(name, { description });
    const histogram = (name: string, description: string): Histogram =>
      meter.createHistogram(name, { description, unit: 's', advice: { explicitBucketBoundaries: SECONDS_BUCKETS } });
    const instruments = {
      connected: gauge(
        'nacos.connected',
        '1 while the connection is open, 0 while it is not. Absent until first used.',
      ),
      reconnects: counter('nacos.reconnects', 'Connections opened after the first.'),
      problems: gauge('nacos.problems', 'Problems that the status has just now.'),
      documents: gauge('nacos.config.watched_documents', 'Documents that the app follows.'),
      rejected: counter('nacos.config.rejected_edits', 'Edits that the app has refused.'),
      services: gauge('nacos.naming.subscribed_services', 'Services that the app follows.'),
      failover: gauge('nacos.naming.failover', '1 while the failover switch is on.'),
      leader: gauge('nacos.election.leader', '1 while this process leads the election, 0 while it follows.'),
      ejected: gauge(
        'nacos.call.ejected_instances',
        'Instances that get no calls just now, because they kept failing.',
      ),
      breaker: gauge('nacos.call.breaker_open', '1 while the circuit breaker is open or half-open.'),
    };
    const collect: BatchObservableCallback = (result) => {
      const observe = (name: keyof typeof instruments, value: number | boolean, labels?: Attributes): void =>
        result.observe(instruments[name], Number(value), { ...this.attributes, ...labels });
      for (const { name, state, sessionCount } of transport.connections) {
        if (state.state !== 'idle') observe('connected', state.state === 'connected', { 'nacos.connection': name });
        observe('reconnects', Math.max(0, sessionCount - 1), { 'nacos.connection': name });
      }
      for (const kind of PROBLEM_KINDS) observe('problems', context.problems.count(kind), { 'nacos.problem': kind });
      observe('documents', documents.sync.size);
      observe('rejected', documents.activity.rejectedEdits);
      observe('services', directory.subscriptions.ids.size);
      observe('failover', directory.failover.isOn);
      for (const { kind, name, isHolder } of elections.statuses()) {
        if (kind === 'election') observe('leader', isHolder, { 'nacos.election': name });
      }
      for (const { id, ejected, breaker } of balancers.pools.filter(({ isKnown }) => isKnown)) {
        observe('ejected', ejected.size, { 'nacos.service': id });
        if (breaker) observe('breaker', breaker.state !== 'closed', { 'nacos.service': id });
      }
    };
    meter.addBatchObservableCallback(collect, Object.values(instruments));
    const duration = histogram('nacos.request.duration', 'The time of a request to Nacos, with its waits and retries.');
    const callDuration = histogram('nacos.call.duration', 'The time of a call by service name, with its retries.');
    const retries = meter.createCounter('nacos.call.retries', {
      description: 'Further tries of calls by service name.',
    });
    balancers.onCallEnd = (serviceId = UNKNOWN_SERVICE, outcome, durationMs, tries) => {
      // The spread comes last: V8 is many times slower when it has to add a member to a copy.
      callDuration.record(durationMs / 1000, {
        'nacos.service': serviceId,
        'nacos.outcome': outcome,
        ...this.attributes,
      });
      if (tries > 1) retries.add(tries - 1, { 'nacos.service': serviceId, ...this.attributes });
    };
    const release = (): void => {
      meter.removeBatchObservableCallback(collect, Object.values(instruments));
      balancers.onCallEnd = undefined;
    };
    return { provider, duration, release };
  }
}
