import { hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import {
  ABSENT_MD5,
  describeDocument,
  type DocumentKey,
  type StoredDocument,
} from '../../transport/protocol/document.js';
import type { ConfigActivity, DocumentStatus, Refresh, Rejection } from './config-activity.js';
import { describeChange, type DocumentVersion, md5OfVersion, variantMarkOf } from './document-version.js';
import type { FilterChain } from './filter-chain.js';
import type { OverrideFiles } from './override-files.js';
import type { SavedCopies } from './saved-copies.js';

/** What all documents of one role share. */
export interface DocumentContext {
  readonly role: DocumentStatus['role'];
  /** For one of `config.files`, whose answers come from the disk and pass no filter. */
  readonly isFile?: boolean;
  readonly copies: Pick<SavedCopies, 'load' | 'save' | 'remove'>;
  readonly overrides: OverrideFiles;
  readonly filters: FilterChain;
  readonly activity: ConfigActivity;
  readonly problems: ProblemRegistry;
}

const AFTER_REJECTION = {
  layer: 'The last good values stay, but the next start will meet it.',
  raw: 'Its watchers keep the last content.',
};

/**
 * All the state of one document that the app follows. A version arrives as the `answer`, is taken as the `latest`, and is
 * then accepted as `inUse` or rejected. There may be tens of thousands of these, so keep it small.
 */
export class WatchedDocument {
  /** What the server last said, if it has answered. */
  answer?: DocumentVersion;
  /** Why the last read failed, until one succeeds. */
  failure?: NacosError;
  /** The newest version from any source, even if it was rejected. */
  latest?: DocumentVersion;
  /** A layer's version that has parsed and is not in use. If it was rejected, it is tried again with each other edit. */
  candidate?: DocumentVersion;
  inUse?: DocumentVersion;
  /** Used while the document is absent, because Nacos had lost all of the app's documents at the start. */
  lostCopy?: DocumentVersion;
  /** Why `latest` is not in use. */
  rejection?: Rejection;
  isWatched = true;
  private inUseSince = 0;

  constructor(
    readonly key: DocumentKey,
    private readonly context: DocumentContext,
  ) {}

  get name(): string {
    return this.context.isFile ? `the file ${this.key.dataId}` : describeDocument(this.key);
  }

  get override(): DocumentVersion | undefined {
    return this.context.overrides.get(this.key);
  }

  /** Gives whether it differs from the last answer. A promoted variant differs only in no longer being one. */
  setAnswer(stored: StoredDocument | undefined): boolean {
    const isNew =
      md5OfVersion(this.answer) !== (stored?.md5 ?? ABSENT_MD5) || this.answer?.stored?.variant !== stored?.variant;
    if (isNew) this.answer = { source: this.context.isFile ? 'file' : 'server', stored: stored ?? null };
    if (stored) this.lostCopy = undefined;
    if (this.failure) this.setFailure(undefined);
    return isNew;
  }

  setFailure(failure: NacosError | undefined): void {
    // If an outage replaced a rejection, the saved copy would be used although the account may not read the document.
    if (this.failure?.retryable === false && failure?.retryable) return;
    this.failure = failure;
    this.reportSource();
  }

  /** Whether `takeLatest` needs `readDisk` first. It seldom does, so a push reaches its consumer without a wait. */
  get needsDisk(): boolean {
    return !this.context.overrides.isChecked || (!this.answer && isOutage(this.failure));
  }

  /** Makes sure that the override files are known. In an outage, it gives the saved copy. */
  async readDisk(): Promise<DocumentVersion | undefined> {
    const { overrides, copies } = this.context;
    await overrides.checkOnce();
    if (this.answer || !isOutage(this.failure)) return undefined;
    return this.latest?.source === 'snapshot' ? this.latest : copies.load(this.key);
  }

  /**
   * Chooses the override file, else the server's answer, else, in an outage, the saved copy. It gives that version if it
   * is new, and the caller then accepts or rejects it.
   */
  takeLatest(copy: DocumentVersion | undefined): DocumentVersion | undefined {
    const { copies } = this.context;
    const version = this.override ?? this.lostCopy ?? this.answer ?? (isOutage(this.failure) ? copy : undefined);
    // What this account may not read must not come back in the next outage.
    if (!version && hasCode(this.failure, 'FORBIDDEN')) copies.remove(this.key);
    if (version === this.latest || !this.isWatched) return undefined;
    this.latest = version;
    return version;
  }

  /** The text of a version, after the cipher and the filters. */
  contentOf({ stored }: DocumentVersion): Promise<string> | string | undefined {
    const { filters, isFile } = this.context;
    return stored && !isFile && !filters.isTransparent(this.key)
      ? filters.afterRead(this.key, stored)
      : stored?.content;
  }

  /** A filter may have failed for a temporary reason, such as its key service being down. Gives whether one did. */
  forgetFailedFilter(): boolean {
    const hasFailed = this.rejection?.code === 'FILTER_FAILED';
    if (hasFailed) this.latest = undefined;
    return hasFailed;
  }

  accept(version: DocumentVersion): void {
    if (!this.isWatched && this.context.role === 'raw') return;
    const { copies } = this.context;
    const before = this.inUse;
    this.inUse = version;
    if (version === this.candidate) this.candidate = undefined;
    this.inUseSince = version.savedAt?.getTime() ?? Date.now();
    // A newer version may have been rejected while this one was being checked.
    if (version === this.latest) this.clearRejection();
    if (version.source === 'server') copies.save(this.key, version.stored);
    if (before && md5OfVersion(before) !== md5OfVersion(version)) this.record(version, { outcome: 'applied' });
    this.reportSource();
  }

  reject(version: DocumentVersion, { code, message: reason }: NacosError): void {
    const { problems, role } = this.context;
    const md5 = md5OfVersion(version)!;
    const isNewEdit = this.rejection?.md5 !== md5;
    if (!this.isWatched || (!isNewEdit && this.rejection?.reason === reason)) return;
    const at = new Date();
    this.rejection = Object.freeze({ at, md5, ...variantMarkOf(version), code, reason });
    if (isNewEdit) this.record(version, { outcome: 'rejected', reason }, at);
    problems.report(this, {
      kind: 'rejected-edit',
      reason: `Rejected ${describeChange(version)} of ${this.name}. ${reason} ${AFTER_REJECTION[role]}`,
      level: 'error',
      logAgain: isNewEdit,
    });
  }

  /** The error of a filter or a parser, as ours. Another error's message could quote the document. */
  toSafeError(error: unknown): NacosError {
    if (error instanceof NacosError) return error;
    const { name, code } = error as NodeJS.ErrnoException;
    return new NacosError('DOCUMENT_INVALID', `Reading ${this.name} failed with ${code ?? name}.`);
  }

  /** A layer with `refresh: false` keeps its content, so an override file that gave it stays in the status. */
  stopWatching(): void {
    this.isWatched = false;
    if (this.context.role === 'raw') this.inUse = undefined;
    this.failure = this.candidate = undefined;
    this.clearRejection();
    this.reportSource();
  }

  status(): DocumentStatus {
    const { inUse, rejection } = this;
    const failure = inUse?.source === 'override' ? undefined : this.failure?.message;
    return {
      ...this.key,
      role: this.context.role,
      source: inUse?.source,
      md5: md5OfVersion(inUse),
      ...variantMarkOf(inUse),
      stale: !inUse || inUse.source === 'snapshot' || failure !== undefined,
      ageMs: inUse && Math.max(0, Date.now() - this.inUseSince),
      failure,
      rejection,
    };
  }

  private record(version: DocumentVersion, result: Pick<Refresh, 'outcome' | 'reason'>, at = new Date()): void {
    const { source } = version;
    const md5 = md5OfVersion(version)!;
    this.context.activity.record({ ...this.key, at, source, md5, ...variantMarkOf(version), ...result });
  }

  private clearRejection(): void {
    this.rejection = undefined;
    this.context.problems.resolve(this, 'rejected-edit');
  }

  /** Anything but the server's confirmed content is a problem. A first read that is still on its way is none. */
  private reportSource(): void {
    const { problems, activity } = this.context;
    const { failure, inUse } = this;
    activity.touch();
    if (inUse?.source === 'override') {
      problems.resolve(this, 'stale-config');
      return problems.report(this, { kind: 'override', reason: `An override file replaces ${this.name}.` });
    }
    if (problems.has(this, 'override')) problems.resolve(this, 'override', `The override of ${this.name} has gone.`);

    const usesCopy = inUse?.source === 'snapshot';
    if (!usesCopy && !failure) return problems.resolve(this, 'stale-config');
    // The connection and the login log their own failures, and a first read fails to whoever asked for it.
    const isLoggedHere = inUse && failure && failure.code !== 'UNAVAILABLE' && failure.code !== 'LOGIN_FAILED';
    const loggedFailure = isLoggedHere ? ` ${failure.message}` : '';
    const cause = this.lostCopy ? ' Nacos does not have it any more.' : loggedFailure;
    const reason = usesCopy
      ? `The saved copy of ${this.name} is in use.${cause}`
      : `Cannot read ${this.name}${inUse ? ', so its last content stays' : ''}. ${failure!.message}`;
    problems.report(this, { kind: 'stale-config', reason, level: isLoggedHere ? 'warn' : 'debug', quietMs: 60_000 });
  }
}
