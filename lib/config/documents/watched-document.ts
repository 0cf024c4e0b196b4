import { hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { describeDocument, type DocumentKey } from '../../transport/protocol/document.js';
import { describeVariant } from '../../transport/protocol/gray.js';
import type { DocumentVersion } from '../config.types.js';
import { type ConfigActivity, type DocumentStatus, identifyVersion, type Rejection } from './config-activity.js';
import type { FilterChain } from './filter-chain.js';
import type { OverrideFiles } from './override-files.js';
import type { SavedCopies } from './saved-copies.js';

/** What all documents of one role share. */
export interface DocumentContext {
  readonly role: DocumentStatus['role'];
  readonly copies: SavedCopies;
  readonly overrides: OverrideFiles;
  readonly filters: FilterChain;
  readonly activity: ConfigActivity;
  readonly problems: ProblemRegistry;
}

export interface LastRead {
  /** What the server last said, if it has answered. */
  readonly answer?: DocumentVersion;
  /** Why the last read failed, until one succeeds. */
  readonly failure?: NacosError;
}

const AFTER_REJECTION = { layer: 'The last good values stay.', raw: 'Its watchers keep the last content.' };

/**
 * One document that the app follows. Reads come in through `receive`. The subclass is then told, takes the latest version,
 * and accepts or rejects it. There may be tens of thousands of these, so keep it small.
 */
export abstract class WatchedDocument<Context extends DocumentContext = DocumentContext> {
  // Only `receive`, `accept`, `reject` and `stop` change these three.
  lastRead: LastRead = {};
  inUse?: DocumentVersion;
  isWatched = true;
  /** A saved copy that is used until the next answer: in an outage, or because Nacos has lost its data. */
  protected standIn?: DocumentVersion;
  /** While this is set, an older version stays in use. Without `version`, the rejected one is to be checked again. */
  private rejected?: { version?: DocumentVersion; readonly rejection: Rejection };
  private inUseSince = 0;

  constructor(
    readonly key: DocumentKey,
    protected readonly context: Context,
  ) {}

  /** Says that `findLatest` may give something new. */
  abstract notify(): void;

  get name(): string {
    return describeDocument(this.key);
  }

  get override(): DocumentVersion | undefined {
    return this.context.overrides.get(this.key);
  }

  get rejection(): Rejection | undefined {
    return this.rejected?.rejection;
  }

  receive(read: LastRead): void {
    if (!this.isWatched) return;
    if (read.answer !== this.lastRead.answer) this.standIn = undefined;
    this.lastRead = read;
    this.reportSource();
    this.notify();
  }

  /** The override file, else the server's answer, else, in an outage, the saved copy. */
  async findLatest(): Promise<DocumentVersion | undefined> {
    const { overrides, copies } = this.context;
    await overrides.checkOnce();
    if (!this.lastRead.answer && !this.standIn && isOutage(this.lastRead.failure)) {
      const copy = await copies.load(this.key);
      if (!this.lastRead.answer) this.standIn ??= copy;
    }
    const { answer, failure } = this.lastRead;
    const version = this.override ?? (answer || isOutage(failure) ? (this.standIn ?? answer) : undefined);
    // What this account may not read must not come back in the next outage.
    if (!version && hasCode(failure, 'FORBIDDEN')) copies.remove(this.key);
    return version;
  }

  /** Whether the version has yet to be accepted or rejected. */
  needsCheck(version: DocumentVersion): boolean {
    return this.isWatched && version !== (this.rejected ? this.rejected.version : this.inUse);
  }

  accept(version: DocumentVersion): void {
    if (!this.isWatched) return;
    if (this.inUse && this.inUse.stored?.md5 !== version.stored?.md5) this.context.activity.record(this.key, version);
    this.inUse = version;
    this.inUseSince = version.savedAt?.getTime() ?? Date.now();
    if (version.source === 'server') this.saveCopy();
    this.endRejection();
  }

  reject(version: DocumentVersion, { code, message: reason }: NacosError): void {
    if (!this.isWatched) return;
    const { problems, role, activity } = this.context;
    const id = identifyVersion(version);
    const known = this.rejection?.md5 === id.md5 ? this.rejection : undefined;
    this.rejected = { version, rejection: Object.freeze({ at: known?.at ?? new Date(), ...id, code, reason }) };
    if (!known) activity.record(this.key, version, reason);
    const message = `Rejected ${describeChange(version)} of ${this.name}. ${reason} ${AFTER_REJECTION[role]}`;
    problems.report(this, { kind: 'rejected-edit', reason: message, level: 'error', logAgain: !known });
    this.reportSource();
  }

  /** A layer with `refresh: false` keeps its content, so an override file that gave it stays in the status. */
  stop(): void {
    this.isWatched = false;
    this.lastRead = { answer: this.lastRead.answer };
    if (this.context.role === 'raw') this.inUse = undefined;
    this.endRejection();
  }

  /** A filter may have failed for a temporary reason, such as its key service being down. */
  retryFailedFilter(): void {
    if (this.rejected?.rejection.code !== 'FILTER_FAILED') return;
    this.rejected.version = undefined;
    this.notify();
  }

  saveCopy(): void {
    const { inUse } = this;
    if (inUse?.source === 'server' || inUse?.source === 'snapshot') this.context.copies.save(this.key, inUse.stored);
  }

  status(): DocumentStatus {
    const { inUse, rejection } = this;
    const failure = inUse?.source === 'override' ? undefined : this.lastRead.failure?.message;
    return {
      ...this.key,
      role: this.context.role,
      source: inUse?.source,
      ...(inUse && identifyVersion(inUse)),
      stale: !inUse || inUse.source === 'snapshot' || failure !== undefined,
      ageMs: inUse && Math.max(0, Date.now() - this.inUseSince),
      failure,
      rejection,
    };
  }

  /** The error of a filter or a parser, as ours. Another error's message could quote the document. */
  protected toSafeError(error: unknown): NacosError {
    if (error instanceof NacosError) return error;
    const { name, code } = error as NodeJS.ErrnoException;
    return new NacosError('DOCUMENT_INVALID', `Reading ${this.name} failed with ${code ?? name}.`);
  }

  private endRejection(): void {
    this.rejected = undefined;
    this.context.problems.resolve(this, 'rejected-edit');
    this.reportSource();
  }

  /** Anything but the server's confirmed content is a problem. A first read that is still on its way is none. */
  private reportSource(): void {
    const { problems, activity } = this.context;
    const { inUse } = this;
    const { answer, failure } = this.lastRead;
    activity.touched.next();
    if (inUse?.source === 'override') {
      problems.resolve(this, 'stale-config');
      return problems.report(this, { kind: 'override', reason: `An override file replaces ${this.name}.` });
    }
    if (problems.has(this, 'override')) problems.resolve(this, 'override', `The override of ${this.name} has gone.`);

    // A rejection says by itself that older content is in use.
    const usesCopy = inUse?.source === 'snapshot' && !this.rejection;
    if (!usesCopy && !failure) return problems.resolve(this, 'stale-config');
    // The connection and the login log their own failures, and a first read fails to whoever asked for it.
    const isLoggedHere = inUse && failure && failure.code !== 'UNAVAILABLE' && failure.code !== 'LOGIN_FAILED';
    const loggedFailure = isLoggedHere ? ` ${failure.message}` : '';
    const cause = answer && this.standIn ? ' Nacos does not have it any more.' : loggedFailure;
    const reason = usesCopy
      ? `The saved copy of ${this.name} is in use.${cause}`
      : `Cannot read ${this.name}${inUse ? ', so its last content stays' : ''}. ${failure!.message}`;
    problems.report(this, { kind: 'stale-config', reason, level: isLoggedHere ? 'warn' : 'debug', quietMs: 60_000 });
  }
}

/** Completes "Rejected … of the document". */
function describeChange({ source, stored }: DocumentVersion): string {
  if (!stored) return 'the deletion';
  if (source === 'override') return 'the override file';
  return stored.variant ? describeVariant(stored.variant) : 'an edit';
}
