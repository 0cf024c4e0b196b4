import { Subscription } from 'rxjs';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { documentId } from '../../transport/protocol/document.js';
import type { ConfigTransport, ListenEntry } from '../../transport/transport.js';
import type { DocumentLayer } from '../layers/document-layer.js';
import type { ContentWatch } from './content-watch.js';
import { md5OfVersion } from './document-version.js';
import { Listens } from './listens.js';
import type { WatchedDocument } from './watched-document.js';

type Consumer = DocumentLayer | ContentWatch;

/** Without pushes each document is read this often, or less often if that would exceed the rate below. */
const POLL_MS = 2000;
const MAX_POLLS_PER_SECOND = 200;
const LAGGING = new NacosError('SERVER_ERROR', 'The server reports a change, but still gives the old content.');

/**
 * Keeps each watched document equal to the server's: read it, listen with the MD5 that was read, and read again when the
 * server says that it differs. A document has one read in flight at most, so a slow reply cannot overwrite a newer one.
 */
export class DocumentSync {
  /** Both are by `documentId`. A document that is in both is read once for the two. */
  readonly layers = new Map<string, DocumentLayer>();
  readonly watches = new Map<string, ContentWatch>();
  private readonly reads: Reconciler<string>;
  private readonly listens: Listens;
  /** The server has reported a change since the last read began. */
  private readonly reported = new Set<string>();
  /** The last reported change gave no new content. */
  private readonly unchanged = new Set<string>();
  private readonly subscription = new Subscription();
  /** Why reads fail while the connection is down. */
  private outage?: NacosError;

  constructor(
    private readonly transport: ConfigTransport,
    problems: ProblemRegistry,
  ) {
    this.reads = new Reconciler(problems, {
      connection: transport.connection,
      apply: (id) => this.read(id),
      // Each document reports its own state, of which a failed read is only a part.
      problemOf: () => undefined,
    });
    this.listens = new Listens(transport, problems);
    const { subscription } = this;
    subscription.add(transport.changed$.subscribe((key) => this.onChanged(documentId(key))));
    subscription.add(transport.listensLost$?.subscribe((namespace) => this.listenToAll(namespace)));
    subscription.add(transport.connection.opened$.subscribe(() => this.onSessionOpened()));
    subscription.add(this.reads.settled$.subscribe((id) => this.onReadSettled(id)));
    subscription.add(this.listens.pollingNeeded$.subscribe((namespace) => this.readAll(namespace)));
  }

  get size(): number {
    return this.watches.size + [...this.layers.keys()].filter((id) => !this.watches.has(id)).length;
  }

  addLayer(layer: DocumentLayer): void {
    this.add(this.layers, layer);
  }

  addWatch(watch: ContentWatch): void {
    this.add(this.watches, watch);
  }

  remove(consumer: Consumer): void {
    const { document } = consumer;
    const id = documentId(document.key);
    const wasWatched = this.consumersOf(id).includes(consumer);
    for (const consumers of [this.layers, this.watches]) if (consumers.get(id) === consumer) consumers.delete(id);
    document.stopWatching();
    if (this.consumersOf(id).length > 0) return;
    this.reads.cancel(id);
    this.reported.delete(id);
    this.unchanged.delete(id);
    if (wasWatched && document.answer) this.listens.unlisten(document.key);
  }

  consumersOf(id: string): Consumer[] {
    return [this.layers.get(id), this.watches.get(id)].filter((consumer) => consumer !== undefined);
  }

  forEachConsumer(visit: (consumer: Consumer, id: string) => void): void {
    this.layers.forEach(visit);
    this.watches.forEach(visit);
  }

  /** The safety net for a lost push: the server compares every MD5 again. */
  listenToAll(onlyNamespace?: string): void {
    const byNamespace = new Map<string, Map<string, ListenEntry>>();
    this.forEachConsumer(({ document }, id) => {
      const entry = listenEntryOf(document);
      if (!entry) return;
      const { namespace } = entry.key;
      if (!byNamespace.has(namespace)) byNamespace.set(namespace, new Map());
      byNamespace.get(namespace)!.set(id, entry);
    });
    for (const [namespace, entries] of byNamespace) {
      if (namespace === (onlyNamespace ?? namespace)) this.listens.listenToMany(namespace, entries);
    }
  }

  close(): void {
    this.subscription.unsubscribe();
    this.reads.close();
    this.listens.close();
  }

  private add<T extends Consumer>(consumers: Map<string, T>, consumer: T): void {
    const { document } = consumer;
    const id = documentId(document.key);
    const known = this.consumersOf(id)[0]?.document;
    consumers.set(id, consumer);
    if (known) document.answer = known.answer;
    else this.reads.schedule(id);
    // In an outage, the saved copy need not wait for one more read to fail.
    document.setFailure(known ? known.failure : this.outage);
    if (document.answer ?? document.failure ?? document.override) void consumer.update();
  }

  private onChanged(id: string): void {
    if (this.consumersOf(id).length === 0) return;
    this.reported.add(id);
    if (this.reads.failureOf(id) !== LAGGING) this.reads.schedule(id);
  }

  private async read(id: string): Promise<number | void> {
    const [first] = this.consumersOf(id);
    if (!first) return;
    const { key } = first.document;
    const wasReported = this.reported.delete(id);
    const stored = await this.transport.read(key);

    let isNew = false;
    for (const consumer of this.consumersOf(id)) {
      const { document } = consumer;
      const hadFailed = document.failure !== undefined;
      isNew = document.setAnswer(stored) || isNew;
      if (isNew || hadFailed) void consumer.update();
      if (isNew || hadFailed || wasReported) this.listen(document);
    }
    if (isNew) this.unchanged.delete(id);
    else if (wasReported) this.checkForLag(id);
    if (this.listens.needsPolling(key.namespace)) return Math.max(POLL_MS, (1000 * this.size) / MAX_POLLS_PER_SECOND);
  }

  /**
   * One report with no new content is normal: a read can overtake the push of the same edit. A second means that the
   * server's read cache is behind. That counts as a failure, so that the next read comes after a pause.
   */
  private checkForLag(id: string): void {
    if (this.unchanged.has(id)) throw LAGGING;
    if (this.consumersOf(id).length > 0) this.unchanged.add(id);
  }

  private onReadSettled(id: string): void {
    const failure = this.reads.failureOf(id);
    if (!failure && this.reported.has(id)) this.reads.schedule(id);
    if (!failure || failure === LAGGING) return;
    if (failure.code === 'UNAVAILABLE' && this.transport.connection.state.state !== 'connected') this.outage = failure;
    for (const consumer of this.consumersOf(id)) {
      const { document } = consumer;
      if (document.failure?.code === failure.code) continue;
      document.setFailure(failure);
      if (document.answer && hasInvalidName(document)) this.listens.unlisten(document.key);
      void consumer.update();
    }
  }

  private onSessionOpened(): void {
    this.outage = undefined;
    this.listenToAll();
  }

  private listen(document: WatchedDocument): void {
    // A subscriber may have left on its first value, and nothing would end this listen.
    const entry = document.isWatched && listenEntryOf(document);
    if (entry) this.listens.listen(entry);
  }

  private readAll(namespace: string): void {
    this.forEachConsumer(({ document }, id) => {
      if (document.key.namespace === namespace) this.reads.schedule(id);
    });
  }
}

/** `undefined` until the server has answered a read. */
function listenEntryOf(document: WatchedDocument): ListenEntry | undefined {
  const { key, answer } = document;
  return answer && !hasInvalidName(document) ? { key, md5: md5OfVersion(answer)! } : undefined;
}

/** One name that the server does not accept would make it reject the listens of all the others. */
function hasInvalidName({ failure }: WatchedDocument): boolean {
  return hasCode(failure, 'INVALID_ARGUMENT');
}
