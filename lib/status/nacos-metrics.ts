import type { Attributes, BatchObservableCallback, Histogram, MeterProvider, Observable } from '@opentelemetry/api';
import type { Connection, RequestRecord, Transport } from '../transport/transport.js';
import type { StatusParts } from './status-parts.js';

/**
 * Where every 1.x copy of `@opentelemetry/api` keeps the host's provider. Reading it there loads nothing, and works
 * with the host's version: a newer copy of our own would ignore an older copy's provider, without a word.
 */
const API = Symbol.for('opentelemetry.js.api.1');

const SECONDS_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

type Observed = Pick<StatusParts, 'documents' | 'directory'>;

interface Link {
  readonly connection: Connection;
  readonly attributes: Attributes;
  sessions: number;
}

/** Reports to the global `MeterProvider`, from whenever the host sets one. No label holds a name from outside. */
export class NacosMetrics {
  private readonly attributes: Attributes;
  private readonly links: Link[];
  private bound?: { readonly provider: MeterProvider; readonly duration: Histogram; readonly release: () => void };
  private observed?: Observed;
  private closed = false;

  /** Built before the config loads, so that the first requests are timed too. */
  constructor(transport: Transport, moduleName = 'default') {
    this.attributes = { 'nacos.module': moduleName };
    const [config, naming] = [transport.config.connection, transport.naming.connection];
    const connections = config === naming ? { http: config } : { config, naming };
    this.links = Object.entries(connections).map(([name, connection]: [string, Connection]) => {
      const sessions = connection.state.state === 'connected' ? 1 : 0;
      const link = { connection, attributes: { ...this.attributes, 'nacos.connection': name }, sessions };
      connection.opened$.subscribe(() => link.sessions++);
      return link;
    });
    transport.requests$.subscribe((request) => this.record(request));
  }

  observe(observed: Observed): void {
    this.observed = observed;
    this.followProvider();
  }

  onApplicationBootstrap(): void {
    this.followProvider();
  }

  /** The API tells nobody of a new provider, so each request and a job look for one. */
  followProvider(): void {
    const provider = this.closed ? undefined : (globalThis as { [API]?: { metrics?: MeterProvider } })[API]?.metrics;
    if (provider === this.bound?.provider) return;
    this.bound?.release();
    this.bound = provider && this.bind(provider);
  }

  close(): void {
    this.closed = true;
    this.followProvider();
  }

  private record({ operation, outcome, durationMs }: RequestRecord): void {
    this.followProvider();
    this.bound?.duration.record(durationMs / 1000, {
      ...this.attributes,
      'nacos.operation': operation,
      'nacos.outcome': outcome,
    });
  }

  private bind(provider: MeterProvider): NacosMetrics['bound'] {
    const meter = provider.getMeter('nacos-nest');
    const gauge = (name: string, description: string): Observable => meter.createObservableGauge(name, { description });
    const counter = (name: string, description: string): Observable =>
      meter.createObservableCounter(name, { description });
    const instruments = {
      connected: gauge(
        'nacos.connected',
        '1 while the connection is open, 0 while it is not. Absent until first used.',
      ),
      reconnects: counter('nacos.reconnects', 'Connections opened after the first.'),
      documents: gauge('nacos.config.watched_documents', 'Documents that the app follows.'),
      rejected: counter('nacos.config.rejected_edits', 'Edits that the app has refused.'),
      services: gauge('nacos.naming.subscribed_services', 'Services that the app follows.'),
      failover: gauge('nacos.naming.failover', '1 while the failover switch is on.'),
    };
    const collect: BatchObservableCallback = (result) => {
      for (const { connection, attributes, sessions } of this.links) {
        const { state } = connection.state;
        if (state !== 'idle') result.observe(instruments.connected, Number(state === 'connected'), attributes);
        result.observe(instruments.reconnects, Math.max(0, sessions - 1), attributes);
      }
      if (!this.observed) return;
      const { documents, directory } = this.observed;
      result.observe(instruments.documents, documents.watchedDocuments, this.attributes);
      result.observe(instruments.rejected, documents.rejectedEdits, this.attributes);
      result.observe(instruments.services, directory.subscribedCount, this.attributes);
      result.observe(instruments.failover, Number(directory.failover.isOn), this.attributes);
    };
    meter.addBatchObservableCallback(collect, Object.values(instruments));
    const duration = meter.createHistogram('nacos.request.duration', {
      description: 'The time of a request to Nacos, with its waits and retries.',
      unit: 's',
      advice: { explicitBucketBoundaries: SECONDS_BUCKETS },
    });
    const release = (): void => meter.removeBatchObservableCallback(collect, Object.values(instruments));
    return { provider, duration, release };
  }
}
