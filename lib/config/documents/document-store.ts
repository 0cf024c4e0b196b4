import { Observable } from 'rxjs';
import { closedError, NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { describeDocument, documentId, type DocumentKey, md5Of } from '../../transport/protocol/document.js';
import type { DocumentVariant, GrayIdentity } from '../../transport/protocol/gray.js';
import type { CacheFolder } from '../../common/storage/cache-folder.js';
import type { ConfigTransport } from '../../transport/transport.js';
import type { ConfigOptions } from '../config.options.js';
import type { ConfigDocument } from '../config.types.js';
import { checkDocumentSize } from '../limits.js';
import { ConfigActivity, type DocumentStatus, type Refresh } from './config-activity.js';
import { ContentWatch } from './content-watch.js';
import { DocumentSync } from './document-sync.js';
import { prepareWrite, sendWrite, type WriteOptions } from './document-write.js';
import { FilterChain } from './filter-chain.js';
import { OverrideFiles } from './override-files.js';
import { SavedCopies } from './saved-copies.js';
import { SingleReads } from './single-reads.js';
import type { DocumentContext, WatchedDocument } from './watched-document.js';

export interface StoreSettings {
  readonly config: Pick<ConfigOptions, 'filters' | 'cipher'>;
  readonly intervals: { readonly failoverMs: number };
  readonly connection?: { readonly gray?: GrayIdentity };
}

/** It holds no config value. */
export interface ConfigReport {
  /** The layers, then the documents that are watched on their own. */
  readonly documents: readonly DocumentStatus[];
  /** The last 20 edits that were applied or rejected, oldest first. */
  readonly refreshes: readonly Refresh[];
  readonly watchedDocuments: number;
  readonly rejectedEdits: number;
}

/** Reads, writes and watches documents, with the override files, snapshots and filters that apply to them. */
export class DocumentStore {
  /** For documents that are watched on their own. Layers share all of it but the role and the copies. */
  readonly context: DocumentContext;
  readonly grayIdentity?: GrayIdentity;
  private readonly sync: DocumentSync;
  private readonly singleReads: SingleReads;
  /** They stay in the report when `refresh: false` has ended their watch. */
  private readonly layers: WatchedDocument[] = [];
  /** By `documentId`. */
  private readonly watches = new Map<string, ContentWatch>();
  private writeCount = 0;
  private isClosed = false;

  constructor(
    private readonly transport: ConfigTransport,
    cache: CacheFolder,
    { config, intervals, connection }: StoreSettings,
    problems: ProblemRegistry,
  ) {
    this.grayIdentity = connection?.gray;
    const copies = new SavedCopies(cache, ['config-snapshots'], this.grayIdentity);
    const overrides = new OverrideFiles(cache.root, intervals.failoverMs, problems);
    const filters = new FilterChain(config);
    this.context = { role: 'raw', copies, overrides, filters, activity: new ConfigActivity(), problems };
    this.sync = new DocumentSync(transport, problems);
    this.singleReads = new SingleReads(transport, copies, this.watches, problems);
    transport.connection.opened$.subscribe(() => this.singleReads.clearProblem());
    overrides.changed$.subscribe((id) => this.sync.findDocuments(id).forEach((document) => document.notify()));
    cache.lost$.subscribe(() => {
      this.singleReads.forgetAll();
      for (const document of this.documents) document.saveCopy();
    });
  }

  async read(key: DocumentKey): Promise<ConfigDocument | undefined> {
    this.checkOpen();
    const { overrides, filters } = this.context;
    const writesBefore = this.writeCount;
    await overrides.check();
    const { stored, source, savedAt } = overrides.get(key) ?? (await this.singleReads.read(key));
    const content = stored && (await filters.afterRead(key, stored));
    // An answer from before our own write must not undo what that write saved.
    if (source === 'server' && this.writeCount === writesBefore) this.singleReads.save(key, stored);
    if (content === null) return undefined;
    const { md5, type, variant } = stored!;
    return Object.freeze({ ...key, content, md5, type, source, savedAt, ...(variant && { variant }) });
  }

  async readBase(key: DocumentKey): Promise<ConfigDocument | undefined> {
    this.checkOpen();
    const stored = await this.transport.readBase(key);
    if (!stored) return undefined;
    const content = await this.context.filters.afterRead(key, stored);
    return Object.freeze({ ...key, content, md5: stored.md5, type: stored.type, source: 'server' });
  }

  async publish(key: DocumentKey, content: string, options: WriteOptions = {}): Promise<void> {
    this.checkOpen();
    const subject = `The content for ${describeDocument(key)}`;
    if (typeof content !== 'string' || content.trim() === '') {
      throw new NacosError('INVALID_ARGUMENT', `${subject} must be text that is not blank. removeConfig deletes one.`);
    }
    const filtered = await this.context.filters.beforePublish(key, content);
    checkDocumentSize(subject, filtered.content);
    const write = await prepareWrite(this.transport, key, options);
    await sendWrite(this.transport, key, { ...filtered, ...write });
    // The variant may well be for other clients.
    if (write.gray) return;
    this.writeCount++;
    this.singleReads.save(key, { ...filtered, md5: md5Of(filtered.content), type: write.type });
  }

  async remove(key: DocumentKey): Promise<void> {
    this.checkOpen();
    await this.transport.remove(key);
    this.writeCount++;
    this.singleReads.save(key, null);
  }

  watch(key: DocumentKey): Observable<string | undefined> {
    return new Observable((subscriber) => {
      if (this.isClosed) return subscriber.complete();
      const watch = this.watches.get(documentId(key)) ?? this.addWatch(key);
      watch.add(subscriber);
      return () => {
        watch.remove(subscriber);
        if (!watch.isEmpty) return;
        this.watches.delete(documentId(key));
        this.stopWatching(watch.document);
      };
    });
  }

  /** For a subscriber of `watch`: which variant the content that it is being given is. */
  latestVariantOf(key: DocumentKey): DocumentVariant | undefined {
    return this.watches.get(documentId(key))?.variant;
  }

  addLayer(document: WatchedDocument, isFile: boolean): void {
    this.checkOpen();
    this.layers.push(document);
    if (!isFile) this.sync.add(document);
  }

  stopWatching(document: WatchedDocument): void {
    this.sync.remove(document);
    document.stop();
  }

  /** For the polling job. It starts the comparison and does not wait for it. */
  async resync(): Promise<void> {
    this.sync.listenToAll();
    for (const document of this.documents) document.retryFailedFilter();
    if (this.transport.connection.state.state === 'connected') this.singleReads.clearProblem();
  }

  /** Its cost grows with the number of documents. For gauges there are `watchedDocuments` and `rejectedEdits`. */
  report(): ConfigReport {
    const documents = this.documents.map((document) => document.status());
    const { refreshes, watchedDocuments, rejectedEdits } = this;
    return { documents, refreshes, watchedDocuments, rejectedEdits };
  }

  /** Fires when `report()` may give something new. */
  get reportChanged$(): Observable<void> {
    return this.context.activity.changed$;
  }

  get refreshes(): readonly Refresh[] {
    return this.context.activity.refreshes;
  }

  get watchedDocuments(): number {
    return this.sync.size;
  }

  get rejectedEdits(): number {
    return this.context.activity.rejectedEdits;
  }

  close(): void {
    this.isClosed = true;
    this.sync.close();
    for (const watch of this.watches.values()) watch.complete();
    this.context.overrides.close();
    this.context.activity.close();
  }

  private get documents(): WatchedDocument[] {
    return [...this.layers, ...Array.from(this.watches.values(), ({ document }) => document)];
  }

  private addWatch(key: DocumentKey): ContentWatch {
    const watch = new ContentWatch(key, this.context);
    this.watches.set(documentId(key), watch);
    this.singleReads.forget(documentId(key));
    this.sync.add(watch.document);
    return watch;
  }

  private checkOpen(): void {
    if (this.isClosed) throw closedError();
  }
}
