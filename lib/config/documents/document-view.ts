import type { Log } from '../../common/log.js';
import { hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import { describeDocument, type DocumentKey } from '../../protocol/document.js';
import type { ConfigActivity, DocumentStatus, Rejection } from './config-activity.js';
import type { FilterChain } from './filter-chain.js';
import type { OverrideFiles } from './override-files.js';
import type { SavedCopies } from './saved-copies.js';
import { type DocumentVersion, md5OfVersion, type TrackedDocument } from './tracked-document.js';

export interface ViewServices {
  readonly overrides: OverrideFiles;
  readonly filters: FilterChain;
  readonly activity: ConfigActivity;
  readonly log: Log;
}

export interface WatchedDocument extends TrackedDocument {
  views: readonly DocumentView[];
}

/** One consumer's view of a document: the override file, else the server's answer, else, in an outage, its saved copy. */
export abstract class DocumentView {
  /** Set by the store. */
  document!: WatchedDocument;
  /** The version in use. */
  accepted?: DocumentVersion;
  closed = false;
  protected rejection?: Rejection;
  /** The version last taken up, whatever became of it. */
  private seen?: DocumentVersion;
  private acceptedAt = 0;
  private refreshing = false;
  private outdated = false;

  constructor(
    protected readonly services: ViewServices,
    protected readonly copies: SavedCopies,
  ) {}

  abstract get role(): DocumentStatus['role'];

  /** A new version, after the filters. The subclass calls `accept` or `reject` for it, now or later. */
  protected abstract onVersion(version: DocumentVersion, content: string | undefined): void | Promise<void>;

  /** A version that a filter, or `onVersion`, threw for. */
  protected abstract onBadVersion(version: DocumentVersion, error: NacosError): void;

  /** There is no version at all. For an outage that means no saved copy either. */
  protected abstract onFailure(error: NacosError): void;

  get key(): DocumentKey {
    return this.document.key;
  }

  /** Catches up with the document. One pass runs at a time, and versions that come and go meanwhile are skipped. */
  refresh(): void {
    this.outdated = true;
    if (!this.refreshing) void this.catchUp();
  }

  /** A filter may have failed for a passing reason, such as its key service being down. */
  retryFilters(): void {
    if (this.rejection?.code !== 'FILTER_FAILED') return;
    this.seen = undefined;
    this.refresh();
  }

  /** The app is closing. */
  complete(): void {
    this.closed = true;
  }

  accept(version: DocumentVersion): void {
    const before = this.accepted;
    const { activity, log } = this.services;
    const name = describeDocument(this.key);
    this.accepted = version;
    this.acceptedAt = version.savedAt?.getTime() ?? Date.now();
    // A newer version may have been rejected while this one was being checked.
    if (version === this.seen) this.rejection = undefined;
    if (version.source === 'server') this.copies.save(this.key, version.stored);
    if (version.source === 'override' && before?.source !== 'override') log.warn(`An override file replaces ${name}.`);
    if (version.source !== 'override' && before?.source === 'override') log.log(`The override of ${name} has gone.`);
    if (before && md5OfVersion(before) !== md5OfVersion(version)) {
      const md5 = md5OfVersion(version)!;
      activity.record({ ...this.key, at: new Date(), source: version.source, md5, outcome: 'applied' });
    }
    activity.touch();
  }

  reject(version: DocumentVersion, { code, message: reason }: NacosError, consequence: string): void {
    const md5 = md5OfVersion(version)!;
    if (this.rejection?.md5 === md5 && this.rejection.reason === reason) return;
    const isNewEdit = this.rejection?.md5 !== md5;
    const at = new Date();
    this.rejection = Object.freeze({ at, md5, code, reason });
    if (!isNewEdit) return this.services.activity.touch();
    this.services.activity.record({ ...this.key, at, source: version.source, md5, outcome: 'rejected', reason });
    const what = !version.stored ? 'the deletion' : version.source === 'override' ? 'the override file' : 'an edit';
    this.services.log.error(`Rejected ${what} of ${describeDocument(this.key)}. ${reason} ${consequence}`);
  }

  /** Anything but the server's latest content. A first read that is still on its way is no trouble. */
  get isTroubled(): boolean {
    const { accepted, rejection, document } = this;
    // A layer that is no longer watched shares nothing with later failures of its document.
    const hasFailed = !this.closed && document.failure !== undefined;
    return rejection !== undefined || hasFailed || (accepted !== undefined && accepted.source !== 'server');
  }

  status(): DocumentStatus {
    const { accepted, rejection, role } = this;
    const failure = this.closed || accepted?.source === 'override' ? undefined : this.document.failure?.message;
    return {
      ...this.key,
      role,
      source: accepted?.source,
      md5: md5OfVersion(accepted),
      stale: !accepted || accepted.source === 'snapshot' || failure !== undefined,
      ageMs: accepted && Math.max(0, Date.now() - this.acceptedAt),
      failure,
      rejection,
    };
  }

  private async catchUp(): Promise<void> {
    this.refreshing = true;
    const { overrides, filters } = this.services;
    if (!overrides.checked) await overrides.checkOnce();
    while (this.outdated && !this.closed) {
      this.outdated = false;
      const { answer, failure, key } = this.document;
      const version = overrides.get(key) ?? answer ?? (isOutage(failure) ? await this.savedCopy() : undefined);
      // A copy that was loaded while news came may no longer be wanted.
      if (this.closed || (this.outdated && !answer)) continue;
      if (!version && failure) {
        // What this account may not read must not come back in the next outage.
        if (hasCode(failure, 'FORBIDDEN')) this.copies.remove(key);
        this.onFailure(failure);
      }
      if (!version || version === this.seen) continue;
      this.seen = version;
      try {
        const { stored } = version;
        const content = stored && !filters.isTransparent(key) ? await filters.afterRead(key, stored) : stored?.content;
        if (!this.closed) await this.onVersion(version, content);
      } catch (error) {
        if (!this.closed) this.onBadVersion(version, asNacosError(error, key));
      }
    }
    this.refreshing = false;
  }

  private async savedCopy(): Promise<DocumentVersion | undefined> {
    return this.seen?.source === 'snapshot' ? this.seen : this.copies.load(this.key);
  }
}

/** Another error's message could quote the document. */
function asNacosError(error: unknown, key: DocumentKey): NacosError {
  if (error instanceof NacosError) return error;
  const { name, code } = error as NodeJS.ErrnoException;
  return new NacosError('DOCUMENT_INVALID', `Reading ${describeDocument(key)} failed with ${code ?? name}.`);
}
