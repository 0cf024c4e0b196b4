import { Subscription } from 'rxjs';
import type { Log } from '../../common/log.js';
import { hasCode, messageOf, NacosError } from '../../common/nacos.error.js';
import { ABSENT_MD5, describeDocument, documentId, type StoredDocument } from '../../protocol/document.js';
import type { ConfigTransport } from '../../transport/transport.js';
import { ListenQueue } from './listen-queue.js';
import { RetryTimer } from './retry-timer.js';
import { md5OfVersion, type TrackedDocument } from './tracked-document.js';

const MAX_CONCURRENT_READS = 32;

/**
 * Keeps each tracked document equal to the server's: read it, listen with the MD5 that was read, and read again when the
 * server says that it differs. A document has one read in flight at most, so a slow reply cannot overwrite a newer one.
 */
export class DocumentSync<T extends TrackedDocument> {
  readonly documents = new Map<string, T>();
  /** To be read. A mark is cleared before the read is sent, so a push during the read marks it again. */
  private readonly dirty = new Set<T>();
  private readonly reading = new Set<T>();
  /** Only for documents in trouble. */
  private readonly retries = new Map<T, RetryTimer>();
  private readonly queues = new Map<string, ListenQueue>();
  private readonly outageRetry = new RetryTimer();
  private readonly subscription = new Subscription();
  /** Set while no server answers. */
  private outage?: NacosError;
  private readers = 0;

  constructor(
    private readonly transport: ConfigTransport,
    private readonly log: Log,
    /** Called when a document has a new answer or a new failure. */
    private readonly onNews: (document: T) => void,
  ) {
    this.subscription.add(transport.connection.opened$.subscribe(() => this.replay()));
    this.subscription.add(
      transport.changed$.subscribe((key) => {
        const document = this.documents.get(documentId(key));
        if (document) this.markDirty(document);
      }),
    );
  }

  track(document: T): void {
    this.documents.set(documentId(document.key), document);
    if (this.transport.connection.state.state !== 'connected') document.failure = this.outage;
    this.markDirty(document);
  }

  untrack(document: T): void {
    this.documents.delete(documentId(document.key));
    this.dirty.delete(document);
    this.forgetTrouble(document);
    if (document.answer) this.queueOf(document).unlisten(document);
  }

  /** The safety net for a lost push: the server compares every MD5 again. */
  resync(): void {
    for (const document of this.documents.values()) {
      if (!document.answer) continue;
      const queue = this.queueOf(document);
      if (queue.refused) this.markDirty(document);
      else queue.listen(document);
    }
  }

  close(): void {
    this.subscription.unsubscribe();
    this.documents.clear();
    this.dirty.clear();
    for (const retry of [this.outageRetry, ...this.retries.values()]) retry.cancel();
    for (const queue of this.queues.values()) queue.close();
  }

  private replay(): void {
    this.outage = undefined;
    this.outageRetry.reset();
    for (const document of this.documents.values()) {
      if (document.failure && !this.reading.has(document)) this.dirty.add(document);
      if (document.answer) this.queueOf(document).listen(document);
    }
    for (const queue of this.queues.values()) queue.resume();
    this.startReaders();
  }

  private markDirty(document: T): void {
    this.dirty.add(document);
    // While a read is in flight, its reader comes back for the mark.
    if (!this.reading.has(document)) this.startReaders();
  }

  private startReaders(): void {
    for (let wanted = this.dirty.size; wanted > 0 && this.readers < MAX_CONCURRENT_READS; wanted--) {
      if (this.outageRetry.pending) return;
      void this.readDirty();
    }
  }

  private async readDirty(): Promise<void> {
    this.readers++;
    // A set's iterator also visits what is added meanwhile.
    for (const document of this.dirty) {
      if (this.outageRetry.pending) break;
      if (this.reading.has(document)) continue;
      this.dirty.delete(document);
      this.reading.add(document);
      await this.transport.read(document.key).then(
        (stored) => this.isTracked(document) && this.onAnswer(document, stored),
        (error) => this.isTracked(document) && this.onFailure(document, error),
      );
      this.reading.delete(document);
    }
    this.readers--;
  }

  private onAnswer(document: T, stored: StoredDocument | undefined): void {
    const isNew = md5OfVersion(document.answer) !== (stored?.md5 ?? ABSENT_MD5);
    const hadFailed = document.failure !== undefined;
    this.outage = document.failure = undefined;
    if (isNew) document.answer = { source: 'server', stored: stored ?? null };
    if (isNew || hadFailed) {
      this.forgetTrouble(document);
      this.onNews(document);
      if (this.isTracked(document)) this.queueOf(document).listen(document);
    } else {
      // The server says that it differs, yet gives what we have: its read cache lags. Listening at once would spin.
      this.retryOf(document).schedule(() => this.queueOf(document).listen(document));
    }
  }

  private onFailure(document: T, error: unknown): void {
    if (hasCode(error, 'CLOSED')) return;
    const failure = error instanceof NacosError ? error : new NacosError('SERVER_ERROR', messageOf(error));
    if (failure.code === 'UNAVAILABLE' && this.transport.connection.state.state !== 'connected') {
      // Every other read would wait out its own timeout, only to learn the same.
      this.outage = failure;
      this.dirty.add(document);
      if (this.outageRetry.pending) return;
      this.outageRetry.schedule(() => this.startReaders());
      for (const waiting of [...this.dirty, ...this.reading]) this.fail(waiting, failure);
      return;
    }
    this.retryOf(document).schedule(() => this.markDirty(document));
    if (document.answer && !document.failure) {
      this.log.warn(`Cannot read ${describeDocument(document.key)}, so its last content stays: ${failure.message}`);
    }
    this.fail(document, failure);
  }

  private fail(document: T, failure: NacosError): void {
    // An outage does not take back a refusal, which would let a saved copy through.
    if (document.failure?.code === failure.code || (document.failure?.retryable === false && failure.retryable)) return;
    document.failure = failure;
    this.onNews(document);
  }

  private isTracked(document: TrackedDocument): boolean {
    return this.documents.get(documentId(document.key)) === document;
  }

  private retryOf(document: T): RetryTimer {
    if (!this.retries.has(document)) this.retries.set(document, new RetryTimer());
    return this.retries.get(document)!;
  }

  private forgetTrouble(document: T): void {
    this.retries.get(document)?.cancel();
    this.retries.delete(document);
  }

  private queueOf({ key: { namespace } }: T): ListenQueue {
    if (!this.queues.has(namespace)) {
      this.queues.set(namespace, new ListenQueue(namespace, this.transport, (held) => this.isTracked(held), this.log));
    }
    return this.queues.get(namespace)!;
  }
}
