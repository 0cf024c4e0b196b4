import { Observable } from 'rxjs';
import type { Log } from '../../common/log.js';
import { closedError, hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import { describeDocument, documentId, type DocumentKey, md5Of } from '../../protocol/document.js';
import type { CacheFolder } from '../../storage/cache-folder.js';
import type { ConfigTransport, DocumentWrite } from '../../transport/transport.js';
import type { ConfigOptions } from '../config.options.js';
import type { ConfigDocument } from '../config.types.js';
import { checkDocumentSize } from '../limits.js';
import { ConfigActivity, type DocumentStatus, type Refresh } from './config-activity.js';
import { ContentWatcher } from './content-watcher.js';
import { DocumentSync } from './document-sync.js';
import type { DocumentView, ViewServices, WatchedDocument } from './document-view.js';
import { FilterChain } from './filter-chain.js';
import { OverrideFiles } from './override-files.js';
import { SavedCopies } from './saved-copies.js';
import type { DocumentVersion } from './tracked-document.js';

/** It holds no config value. */
export interface ConfigReport {
  /** The layers, then the documents that are watched on their own. */
  readonly documents: readonly DocumentStatus[];
  /** The last 20 edits that were applied or rejected, oldest first. */
  readonly refreshes: readonly Refresh[];
  readonly watchedDocuments: number;
  readonly rejectedEdits: number;
}

/** A document that is read again and again is saved again only this often. */
const RESAVE_AFTER_MS = 60_000;

const isRaw = ({ role }: DocumentView): boolean => role === 'raw';

/** Raw documents: reads, writes and watches, with the override files, snapshots and filters that apply to them. */
export class DocumentStore {
  readonly services: ViewServices;
  private readonly sync: DocumentSync<WatchedDocument>;
  private readonly snapshots: SavedCopies;
  /** They stay in the report when `refresh: false` has ended their watch. */
  private readonly layers = new Set<DocumentView>();
  /** The MD5 that each recent one-off read saved. */
  private readonly recentlySaved = { since: 0, md5s: new Map<string, string>() };
  private writes = 0;
  private warnedOfSnapshot = false;
  private closed = false;

  constructor(
    private readonly transport: ConfigTransport,
    cache: CacheFolder,
    options: Pick<ConfigOptions, 'filters' | 'cipher'>,
    log: Log,
  ) {
    const overrides = new OverrideFiles(cache.root, log, (id) => this.refreshViews(this.sync.documents.get(id)));
    this.services = { overrides, filters: new FilterChain(options), activity: new ConfigActivity(), log };
    this.snapshots = new SavedCopies(cache, ['config-snapshots']);
    this.sync = new DocumentSync(transport, log, (document) => this.refreshViews(document));
  }

  async read(key: DocumentKey): Promise<ConfigDocument | undefined> {
    this.checkOpen();
    const { overrides, filters } = this.services;
    const writesBefore = this.writes;
    await overrides.check();
    const version = overrides.get(key) ?? (await this.askServer(key));
    const { stored, source, savedAt } = version;
    const content = stored && (await filters.afterRead(key, stored));
    // An answer from before our own write must not undo what that write saved.
    if (source === 'server' && this.writes === writesBefore) this.saveOneOff(key, version);
    if (content === null) return undefined;
    return Object.freeze({ ...key, content, md5: stored!.md5, type: stored!.type, source, savedAt });
  }

  async publish(key: DocumentKey, { content, ...options }: Omit<DocumentWrite, 'encryptedDataKey'>): Promise<void> {
    this.checkOpen();
    const subject = `The content for ${describeDocument(key)}`;
    if (typeof content !== 'string' || content.trim() === '') {
      throw new NacosError('INVALID_ARGUMENT', `${subject} must be text that is not blank. removeConfig deletes one.`);
    }
    const filtered = await this.services.filters.beforePublish(key, content);
    checkDocumentSize(subject, filtered.content);
    await this.transport.publish(key, { ...filtered, ...options });
    this.writes++;
    const stored = { ...filtered, md5: md5Of(filtered.content), type: options.type };
    this.saveOneOff(key, { source: 'server', stored });
  }

  async remove(key: DocumentKey): Promise<void> {
    this.checkOpen();
    await this.transport.remove(key);
    this.writes++;
    this.saveOneOff(key, { source: 'server', stored: null });
  }

  watch(key: DocumentKey): Observable<string | undefined> {
    return new Observable((subscriber) => {
      const watcher = new ContentWatcher(this.services, this.snapshots, subscriber);
      this.attach(key, watcher);
      return () => this.detach(watcher);
    });
  }

  attach(key: DocumentKey, view: DocumentView): void {
    const known = this.sync.documents.get(documentId(key));
    view.document = known ?? { key, answer: undefined, failure: undefined, views: [] };
    if (this.closed) return view.complete();
    view.document.views = view.document.views.concat(view);
    if (view.role === 'layer') this.layers.add(view);
    // The watch saves the snapshot from now on.
    this.recentlySaved.md5s.delete(documentId(key));
    if (!known) this.sync.track(view.document);
    view.refresh();
    this.services.activity.touch();
  }

  detach(view: DocumentView): void {
    if (view.closed) return;
    view.closed = true;
    const { document } = view;
    document.views = document.views.filter((other) => other !== view);
    if (document.views.length === 0) this.sync.untrack(document);
    this.services.activity.touch();
  }

  /** For the polling job. It starts the comparison and does not wait for it. */
  async resync(): Promise<void> {
    this.sync.resync();
    for (const { views } of this.sync.documents.values()) for (const view of views) view.retryFilters();
  }

  /** For the job that looks for override files. */
  async checkOverrides(): Promise<void> {
    const { overrides } = this.services;
    // An app that has never asked for a document need not touch the disk.
    if (overrides.checked) await overrides.check();
  }

  /** Its cost grows with the number of documents. For gauges there are `watchedDocuments` and `rejectedEdits`. */
  report(): ConfigReport {
    const documents = Array.from(this.reportedViews(), (view) => view.status());
    const { watchedDocuments, rejectedEdits } = this;
    return { documents, refreshes: this.services.activity.refreshes, watchedDocuments, rejectedEdits };
  }

  /** The documents of `report()` with a rejection, a failure, a snapshot or an override. Cheap enough for a probe. */
  *troubled(): Generator<DocumentStatus> {
    for (const view of this.reportedViews()) if (view.isTroubled) yield view.status();
  }

  /** Fires when `report()` may give something new. */
  get reportChanged$(): Observable<void> {
    return this.services.activity.changed$;
  }

  get watchedDocuments(): number {
    return this.sync.documents.size;
  }

  get rejectedEdits(): number {
    return this.services.activity.rejectedEdits;
  }

  close(): void {
    this.closed = true;
    const views = [...this.sync.documents.values()].flatMap((document) => document.views);
    this.sync.close();
    for (const view of views) view.complete();
    this.services.activity.close();
  }

  private *reportedViews(): Generator<DocumentView> {
    yield* this.layers;
    for (const { views } of this.sync.documents.values()) {
      const watcher = views.find(isRaw);
      if (watcher) yield watcher;
    }
  }

  private async askServer(key: DocumentKey): Promise<DocumentVersion> {
    try {
      const stored = (await this.transport.read(key)) ?? null;
      this.warnedOfSnapshot = false;
      return { source: 'server', stored };
    } catch (error) {
      if (hasCode(error, 'FORBIDDEN')) this.saveOneOff(key, { source: 'server', stored: null });
      if (!isOutage(error)) throw error;
      const saved = await this.snapshots.load(key);
      const name = describeDocument(key);
      if (!saved) throw new NacosError(error.code, `Cannot read ${name}, and it has no saved copy. ${error.message}`);
      if (!this.warnedOfSnapshot) this.services.log.warn(`Reading saved copies, first of ${name}. ${error.message}`);
      this.warnedOfSnapshot = true;
      return saved;
    }
  }

  /** Unlike a watch, it leaves no note for an absent document: the names that an app may ask for have no bound. */
  private saveOneOff(key: DocumentKey, version: DocumentVersion): void {
    const id = documentId(key);
    if (this.sync.documents.get(id)?.views.some(isRaw)) return;
    const recent = this.recentlySaved;
    if (performance.now() - recent.since > RESAVE_AFTER_MS) {
      recent.since = performance.now();
      recent.md5s.clear();
    }
    if (!version.stored) {
      recent.md5s.delete(id);
      this.snapshots.remove(key);
    } else if (recent.md5s.get(id) !== version.stored.md5) {
      recent.md5s.set(id, version.stored.md5);
      this.snapshots.save(key, version.stored);
    }
  }

  private refreshViews(document: WatchedDocument | undefined): void {
    for (const view of document?.views ?? []) view.refresh();
    this.services.activity.touch();
  }

  private checkOpen(): void {
    if (this.closed) throw closedError();
  }
}
