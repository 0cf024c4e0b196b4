import { setMaxListeners } from 'node:events';
import { EMPTY, type Observable } from 'rxjs';
import { BoundObservable } from '../../common/bind-observables.js';
import { BoundedMap } from '../../common/bounded-map.js';
import { closedError, hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import type { CacheFolder } from '../../common/storage/cache-folder.js';
import { waitUntilShown, WRITE_SHOWS_WITHIN_MS } from '../../common/waiting.js';
import { describeDocument, documentId, type DocumentKey, md5Of } from '../../transport/protocol/document.js';
import type { GrayIdentity } from '../../transport/protocol/gray.js';
import type { ConfigTransport } from '../../transport/transport.js';
import type { ConfigOptions } from '../config.options.js';
import type { ConfigDocument, DocumentVersion, PublishOptions, ReadOptions } from '../config.types.js';
import { checkDocumentSize } from '../limits.js';
import { ConfigActivity, type DocumentStatus } from './config-activity.js';
import { ContentWatch } from './content-watch.js';
import { DocumentSync } from './document-sync.js';
import { prepareWrite, sendWrite } from './document-write.js';
import { FilterChain } from './filter-chain.js';
import { OverrideFiles } from './override-files.js';
import { SavedCopies } from './saved-copies.js';
import type { DocumentContext, WatchedDocument } from './watched-document.js';

export interface StoreSettings {
  readonly config: ConfigOptions;
  readonly intervals: { readonly failoverMs: number };
  readonly connection?: { readonly gray?: GrayIdentity };
}

/** A document that is read again and again is saved again only this often. */
const RESAVE_AFTER_MS = 60_000;
const MAX_REMEMBERED_SAVES = 10_000;

/** Reads, writes and watches documents, with the override files, snapshots and filters that apply to them. */
export class DocumentStore {
  /** For documents that are watched on their own. Layers share all of it but the role and the copies. */
  readonly context: DocumentContext & { readonly sync: DocumentSync };
  readonly activity = new ConfigActivity();
  readonly sync: DocumentSync;
  /** They stay in the report when `refresh: false` has ended their watch. */
  layers: readonly WatchedDocument[] = [];
  /** What was last saved of each document that is not watched, by `documentId`. */
  private readonly saved = new BoundedMap<string, { version: string; at: number }>(MAX_REMEMBERED_SAVES);
  private writeCount = 0;
  /** Our writes that no read has shown yet, by `documentId`. An MD5 in place of the text would slow every publish. */
  private readonly unseenWrites = new Map<string, { readonly content?: string; readonly expiry: NodeJS.Timeout }>();
  private readonly closing = new AbortController();

  constructor(
    private readonly transport: ConfigTransport,
    cache: CacheFolder,
    { config, intervals, connection }: StoreSettings,
    private readonly problems: ProblemRegistry,
  ) {
    setMaxListeners(0, this.closing.signal);
    this.sync = new DocumentSync(transport, problems);
    const notify = (id: string): void => this.sync.findDocuments(id).forEach((document) => document.notify());
    const overrides = new OverrideFiles(cache.root, intervals.failoverMs, problems, notify);
    const copies = new SavedCopies(cache, ['config-snapshots'], connection?.gray);
    const filters = new FilterChain(config);
    this.context = { role: 'raw', copies, overrides, filters, activity: this.activity, problems, sync: this.sync };
    transport.connection.opened$.subscribe(() => problems.resolve(this, 'stale-config'));
    cache.lost$.subscribe(() => {
      this.saved.clear();
      for (const document of this.documents) document.saveCopy();
    });
  }

  async read(key: DocumentKey, { base }: ReadOptions = {}): Promise<ConfigDocument | undefined> {
    this.checkOpen();
    const writesBefore = this.writeCount;
    const { stored, source, savedAt }: DocumentVersion = base
      ? { source: 'server', stored: (await this.transport.readBase(key)) ?? null }
      : await this.findLatest(key);
    const content = stored && (await this.context.filters.afterRead(key, stored));
    // An answer from before our own write must not undo what that write saved.
    if (!base && source === 'server' && this.writeCount === writesBefore) this.saveCopy(key, stored);
    if (content === null) return undefined;
    const { md5, type, variant } = stored!;
    return Object.freeze({ ...key, content, md5, type, source, savedAt, ...(variant && { variant }) });
  }

  async publish(key: DocumentKey, content: string, options: PublishOptions = {}): Promise<void> {
    this.checkOpen();
    const subject = `The content for ${describeDocument(key)}`;
    if (typeof content !== 'string' || content.trim() === '') {
      throw new NacosError('INVALID_ARGUMENT', `${subject} must be text that is not blank. removeConfig deletes one.`);
    }
    const filtered = await this.context.filters.beforePublish(key, content);
    checkDocumentSize(subject, filtered.content);
    const write = await prepareWrite(this.transport, key, options, { maySkipRead: true });
    await sendWrite(this.transport, key, { ...filtered, ...write });
    // The variant may well be for other clients.
    if (write.gray) return;
    this.noteWrite(documentId(key), filtered.content);
    // Any later read or write replaces this entry, and its copy must not be overwritten.
    const waiting = { version: '', at: 0 };
    this.saved.set(documentId(key), waiting);
    // A copy is for readers. Saving one costs more than the publish itself.
    if (!(await this.context.copies.hasBase(key)) || this.saved.get(documentId(key)) !== waiting) return;
    this.saveCopy(key, { ...filtered, md5: md5Of(filtered.content), type: write.type });
  }

  async remove(key: DocumentKey): Promise<void> {
    this.checkOpen();
    await this.transport.remove(key);
    this.noteWrite(documentId(key), undefined);
    this.saveCopy(key, null);
  }

  watch(key: DocumentKey): Observable<string | undefined> {
    return new BoundObservable((subscriber) => {
      if (this.closing.signal.aborted) return EMPTY.subscribe(subscriber);
      this.saved.delete(documentId(key));
      return (this.findWatch(key) ?? new ContentWatch(key, this.context)).add(subscriber);
    });
  }

  findWatch(key: DocumentKey): ContentWatch | undefined {
    return this.sync.findDocuments(documentId(key)).find((document) => document instanceof ContentWatch);
  }

  /** For the polling job. It starts the comparison and does not wait for it. */
  async resync(): Promise<void> {
    this.sync.resync();
    if (this.transport.connection.state.state === 'connected') this.problems.resolve(this, 'stale-config');
  }

  /** The layers, then the documents that are watched on their own. Its cost grows with their number. */
  statuses(): DocumentStatus[] {
    return this.documents.map((document) => document.status());
  }

  close(): void {
    this.closing.abort();
    this.sync.close();
    for (const document of this.sync.documents) if (document instanceof ContentWatch) document.complete();
    this.context.overrides.close();
    this.activity.touched.complete();
  }

  private get documents(): WatchedDocument[] {
    return [...new Set([...this.layers, ...this.sync.documents])];
  }

  private noteWrite(id: string, content: string | undefined): void {
    this.writeCount++;
    this.forgetWrite(id);
    const expiry = setTimeout(() => this.forgetWrite(id), WRITE_SHOWS_WITHIN_MS).unref();
    this.unseenWrites.set(id, { content, expiry });
  }

  private forgetWrite(id: string): void {
    clearTimeout(this.unseenWrites.get(id)?.expiry);
    this.unseenWrites.delete(id);
  }

  /** Waits for our own last write to show. A gray variant hides the base that was written, so it ends the wait too. */
  private async readFromServer(key: DocumentKey): Promise<DocumentVersion['stored']> {
    const id = documentId(key);
    const awaited = this.unseenWrites.get(id);
    const showsWrite = (answer?: DocumentVersion['stored']): boolean => {
      const write = this.unseenWrites.get(id);
      return !write || Boolean(answer?.variant) || answer?.content === write.content;
    };
    const stored = await waitUntilShown(() => this.transport.read(key), this.closing.signal, showsWrite);
    // Also if it never showed, or the next read would wait for it again.
    if (this.unseenWrites.get(id) === awaited) this.forgetWrite(id);
    return stored ?? null;
  }

  private async findLatest(key: DocumentKey): Promise<DocumentVersion> {
    await this.context.overrides.check();
    const override = this.context.overrides.get(key);
    if (override) return override;
    try {
      const stored = await this.readFromServer(key);
      this.problems.resolve(this, 'stale-config');
      return { source: 'server', stored };
    } catch (error) {
      if (hasCode(error, 'FORBIDDEN')) this.saveCopy(key, null);
      if (!isOutage(error)) throw error;
      const copy = await this.context.copies.load(key);
      const name = describeDocument(key);
      if (!copy) throw new NacosError(error.code, `Cannot read ${name}, and it has no saved copy. ${error.message}`);
      const reason = `Reading saved copies, such as that of ${name}. ${error.message}`;
      this.problems.report(this, { kind: 'stale-config', reason });
      return copy;
    }
  }

  /** Unlike a watch, it leaves no record of an absent document: the names that an app may ask for have no bound. */
  private saveCopy(key: DocumentKey, stored: DocumentVersion['stored']): void {
    // A watch saves its own copy.
    if (this.findWatch(key)) return;
    const last = this.saved.get(documentId(key));
    const version = stored ? stored.md5 + (stored.variant ?? '') : '';
    if (stored && last?.version === version && performance.now() - last.at < RESAVE_AFTER_MS) return;
    this.saved.set(documentId(key), { version, at: performance.now() });
    if (stored) this.context.copies.save(key, stored);
    else this.context.copies.remove(key);
  }

  private checkOpen(): void {
    if (this.closing.signal.aborted) throw closedError();
  }
}
