import { Subject } from 'rxjs';
import type { NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry, ProblemReport } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { type DocumentKey, groupByNamespace } from '../../transport/protocol/document.js';
import { kindOf } from '../../transport/transport.error.js';
import type { ConfigTransport, ListenEntry } from '../../transport/transport.js';

/** What the server has yet to be told about one namespace. */
interface Batch {
  toListen: Map<DocumentKey, ListenEntry>;
  toUnlisten: DocumentKey[];
  /** Since when the listens have failed while the connection was up. */
  failingSince?: number;
  /** The server sends no pushes, so the documents must be read again and again. */
  needsPolling: boolean;
}

/** A request that finds no server usually means that the connection is about to notice an outage. */
const OUTAGE_NOTICED_MS = 5000;

/**
 * Tells the server which documents we follow, and the MD5 that we hold of each. A namespace has one request in flight at
 * a time. That batches them, and keeps a listen from overtaking the unlisten before it. Namespaces are kept apart because
 * the server rejects a whole request for one namespace that the account may not read.
 */
export class Listens {
  private readonly batches = new Map<string, Batch>();
  private readonly reconciler: Reconciler<string>;
  /** Gives a namespace when `needsPolling` turns true for it. */
  readonly pollingNeeded$ = new Subject<string>();

  constructor(
    private readonly transport: ConfigTransport,
    problems: ProblemRegistry,
  ) {
    this.reconciler = new Reconciler(problems, {
      connection: transport.connection,
      apply: (namespace) => this.send(namespace),
      problemOf: (namespace, error) => this.problemOf(namespace, error),
      recoveryOf: (namespace) => `Nacos pushes the edits of namespace ${namespace} again.`,
    });
  }

  needsPolling(namespace: string): boolean {
    return this.batches.get(namespace)?.needsPolling ?? false;
  }

  /** Give the same `key` object for a document each time, also to `unlisten`. */
  listen(entries: readonly ListenEntry[]): void {
    for (const [namespace, group] of groupByNamespace(entries, ({ key }) => key)) {
      const { toListen } = this.batchOf(namespace);
      group.forEach((entry) => toListen.set(entry.key, entry));
      this.reconciler.schedule(namespace);
    }
  }

  unlisten(key: DocumentKey): void {
    const { toListen, toUnlisten } = this.batchOf(key.namespace);
    const wasWaiting = toListen.delete(key);
    toUnlisten.push(key);
    // With nothing left to listen to, there is no reason to wait for the next retry, or to keep its problem.
    if (wasWaiting && toListen.size === 0) this.reconciler.cancel(key.namespace);
    this.reconciler.schedule(key.namespace);
  }

  close(): void {
    this.reconciler.close();
  }

  private async send(namespace: string): Promise<void> {
    const batch = this.batchOf(namespace);
    while (batch.toUnlisten.length > 0) {
      // If this fails, the only cost is a push that we ignore.
      await this.transport.unlisten(batch.toUnlisten.splice(0)).catch(() => undefined);
    }
    const sent = batch.toListen;
    batch.toListen = new Map();
    try {
      if (sent.size > 0) await this.transport.listen([...sent.values()]);
    } catch (error) {
      // Put them back, under whatever was asked for in the meantime.
      for (const key of batch.toUnlisten) sent.delete(key);
      batch.toListen = new Map([...sent, ...batch.toListen]);
      this.noteFailure(namespace, batch, error as NacosError);
      throw error;
    }
    batch.failingSince = undefined;
    batch.needsPolling = false;
    if (batch.toListen.size + batch.toUnlisten.length === 0) this.batches.delete(namespace);
  }

  private noteFailure(namespace: string, batch: Batch, { code }: NacosError): void {
    const wasPolling = batch.needsPolling;
    const isConnected = this.transport.connection.state.state === 'connected';
    batch.failingSince = isConnected ? (batch.failingSince ?? performance.now()) : undefined;
    const hasLasted = wasPolling || performance.now() - (batch.failingSince ?? Infinity) >= OUTAGE_NOTICED_MS;
    // With no connection or no login, reads would fail too.
    batch.needsPolling = isConnected && code !== 'LOGIN_FAILED' && (code !== 'UNAVAILABLE' || hasLasted);
    if (batch.needsPolling && !wasPolling) this.pollingNeeded$.next(namespace);
  }

  private problemOf(namespace: string, error: NacosError): ProblemReport | undefined {
    if (!this.needsPolling(namespace) || kindOf(error) === 'polls-only') return undefined;
    const { code, message } = error;
    const advice = code === 'FORBIDDEN' ? ' To listen, the account needs the right to read the whole namespace.' : '';
    const reason = `Cannot listen to the documents of namespace ${namespace}, so edits arrive by polling. ${message}${advice}`;
    return { kind: 'polling', reason };
  }

  private batchOf(namespace: string): Batch {
    let batch = this.batches.get(namespace);
    if (!batch) this.batches.set(namespace, (batch = { toListen: new Map(), toUnlisten: [], needsPolling: false }));
    return batch;
  }
}
