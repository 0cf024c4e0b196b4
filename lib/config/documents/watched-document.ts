import { hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { describeDocument, type DocumentKey } from '../../transport/protocol/document.js';
import type { ConfigActivity, DocumentStatus, Refresh, Rejection } from './config-activity.js';
import { describeChange, type DocumentVersion, identifyVersion } from './document-version.js';
import type { FilterChain } from './filter-chain.js';
import type { OverrideFiles } from './override-files.js';
import type { SavedCopies } from './saved-copies.js';

/** What all documents of one role share. */
export interface DocumentContext {
  readonly role: DocumentStatus['role'];
  /** For one of `config.files`, whose answers come from the disk, pass no filter and are not saved. */
  readonly isFile?: boolean;
  readonly copies: Pick<SavedCopies, 'load' | 'save' | 'remove'> & { markDeleted?(key: DocumentKey): void };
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

type DocumentState =
  /** No version has been checked yet. */
  | { readonly name: 'waiting' }
  | { readonly name: 'applied'; readonly version: DocumentVersion }
  /** An older version stays in use. Without `version`, the rejected one is to be checked again. */
  | { readonly name: 'rejected'; readonly version?: DocumentVersion; readonly rejection: Rejection }
  /** It follows no more edits. */
  | { readonly name: 'stopped' };

const AFTER_REJECTION = { layer: 'The last good values stay.', raw: 'Its watchers keep the last content.' };

/**
 * One document that the app follows. Reads come in through `receive`. Its consumer is then told, takes the latest version,
 * and accepts or rejects it. There may be tens of thousands of these, so keep it small.
 */
export class WatchedDocument {
  private state: DocumentState = { name: 'waiting' };
  private accepted?: { readonly version: DocumentVersion; readonly since: number };
  private result: LastRead = {};
  /** It stands in for the answer in an outage. */
  private savedCopy?: DocumentVersion;
  /** It stands in for an absent document, because Nacos had lost all of the app's documents at the start. */
  private lostCopy?: DocumentVersion;
  private restartReason?: string;

  constructor(
    readonly key: DocumentKey,
    private readonly context: DocumentContext,
    /** Tells the consumer that `findLatest` may give something new. */
    readonly notify: () => void,
  ) {}

  get name(): string {
    return this.context.isFile ? `the file ${this.key.dataId}` : describeDocument(this.key);
  }

  get lastRead(): LastRead {
    return this.result;
  }

  get inUse(): DocumentVersion | undefined {
    return this.accepted?.version;
  }

  get override(): DocumentVersion | undefined {
    return this.context.overrides.get(this.key);
  }

  get isWatched(): boolean {
    return this.state.name !== 'stopped';
  }

  receive(result: LastRead): void {
    if (!this.isWatched) return;
    this.result = result;
    if (result.answer) this.savedCopy = undefined;
    if (result.answer?.stored) this.lostCopy = undefined;
    if (result.answer?.isDeleted) this.context.copies.markDeleted?.(this.key);
    this.reportSource();
    this.notify();
  }

  useLostCopy(copy: DocumentVersion): void {
    if (!this.result.answer?.stored) this.lostCopy = copy;
  }

  /** The override file, else the server's answer, else, in an outage, the saved copy. */
  async findLatest(): Promise<DocumentVersion | undefined> {
    const { overrides, copies } = this.context;
    if (!overrides.isChecked) await overrides.checkOnce();
    if (!this.result.answer && isOutage(this.result.failure)) this.savedCopy ??= await copies.load(this.key);
    const { answer, failure } = this.result;
    const version = this.override ?? this.lostCopy ?? answer ?? (isOutage(failure) ? this.savedCopy : undefined);
    // What this account may not read must not come back in the next outage.
    if (!version && hasCode(failure, 'FORBIDDEN')) copies.remove(this.key);
    return version;
  }

  /** Whether the version has yet to be accepted or rejected. */
  needsCheck(version: DocumentVersion): boolean {
    const { state } = this;
    return state.name === 'waiting' || (state.name !== 'stopped' && state.version !== version);
  }

  /** The text of a version, after the cipher and the filters. */
  async readContent({ stored }: DocumentVersion): Promise<string | undefined> {
    return stored && !this.context.isFile ? this.context.filters.afterRead(this.key, stored) : stored?.content;
  }

  accept(version: DocumentVersion): void {
    this.moveTo({ name: 'applied', version });
  }

  reject(version: DocumentVersion, { code, message: reason }: NacosError): void {
    const id = identifyVersion(version);
    const at = this.rejection?.md5 === id.md5 ? this.rejection.at : new Date();
    this.moveTo({ name: 'rejected', version, rejection: Object.freeze({ at, ...id, code, reason }) });
  }

  /** A filter may have failed for a temporary reason, such as its key service being down. */
  retryFailedFilter(): void {
    const { rejection } = this;
    if (rejection?.code !== 'FILTER_FAILED') return;
    this.moveTo({ name: 'rejected', rejection });
    this.notify();
  }

  /** A layer with `refresh: false` keeps its content, so an override file that gave it stays in the status. */
  stop(): void {
    this.moveTo({ name: 'stopped' });
  }

  /** Says why the version in use is not yet in full effect. `undefined` ends that. */
  setRestartReason(reason: string | undefined): void {
    const { problems, activity } = this.context;
    if (reason === this.restartReason) return;
    this.restartReason = reason;
    if (reason) problems.report(this, { kind: 'restart-needed', reason, logAgain: true });
    else problems.resolve(this, 'restart-needed', `The edits of ${this.name} need no restart any more.`);
    activity.touch();
  }

  /** A deletion that is newer than the version in use keeps its mark. */
  saveCopy(): void {
    const { copies } = this.context;
    const { inUse } = this;
    if (inUse?.source === 'server' || inUse?.source === 'snapshot') copies.save(this.key, inUse.stored);
    if (this.result.answer?.isDeleted) copies.markDeleted?.(this.key);
  }

  /** The error of a filter or a parser, as ours. Another error's message could quote the document. */
  toSafeError(error: unknown): NacosError {
    if (error instanceof NacosError) return error;
    const { name, code } = error as NodeJS.ErrnoException;
    return new NacosError('DOCUMENT_INVALID', `Reading ${this.name} failed with ${code ?? name}.`);
  }

  status(): DocumentStatus {
    const { inUse, accepted, rejection, restartReason } = this;
    const failure = inUse?.source === 'override' ? undefined : this.result.failure?.message;
    return {
      ...this.key,
      role: this.context.role,
      source: inUse?.source,
      ...(inUse && identifyVersion(inUse)),
      stale: !inUse || inUse.source === 'snapshot' || failure !== undefined,
      ageMs: accepted && Math.max(0, Date.now() - accepted.since),
      failure,
      rejection,
      restartReason,
    };
  }

  private get rejection(): Rejection | undefined {
    return this.state.name === 'rejected' ? this.state.rejection : undefined;
  }

  /** The only place where the state changes, and with it the version in use, the saved copy and the problems. */
  private moveTo(next: DocumentState): void {
    if (!this.isWatched) return;
    const { problems, role } = this.context;
    const { inUse, rejection } = this;
    this.state = next;
    if (next.name === 'applied') {
      const { version } = next;
      this.accepted = { version, since: version.savedAt?.getTime() ?? Date.now() };
      if (version.source === 'server') this.saveCopy();
      if (inUse && inUse.stored?.md5 !== version.stored?.md5) this.record(version, { outcome: 'applied' });
    } else if (next.name === 'rejected' && next.version) {
      const { md5, reason } = next.rejection;
      const isNewEdit = rejection?.md5 !== md5;
      if (isNewEdit) this.record(next.version, { outcome: 'rejected', reason });
      const message = `Rejected ${describeChange(next.version)} of ${this.name}. ${reason} ${AFTER_REJECTION[role]}`;
      problems.report(this, { kind: 'rejected-edit', reason: message, level: 'error', logAgain: isNewEdit });
    } else if (next.name === 'stopped') {
      this.result = { answer: this.result.answer };
      if (role === 'raw') this.accepted = undefined;
    }
    if (next.name !== 'rejected') problems.resolve(this, 'rejected-edit');
    this.reportSource();
  }

  private record(version: DocumentVersion, result: Pick<Refresh, 'outcome' | 'reason'>): void {
    const { source } = version;
    this.context.activity.record({ ...this.key, at: new Date(), source, ...identifyVersion(version), ...result });
  }

  /** Anything but the server's confirmed content is a problem. A first read that is still on its way is none. */
  private reportSource(): void {
    const { problems, activity } = this.context;
    const { inUse } = this;
    const { failure } = this.result;
    activity.touch();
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
    const cause = this.lostCopy ? ' Nacos does not have it any more.' : loggedFailure;
    const reason = usesCopy
      ? `The saved copy of ${this.name} is in use.${cause}`
      : `Cannot read ${this.name}${inUse ? ', so its last content stays' : ''}. ${failure!.message}`;
    problems.report(this, { kind: 'stale-config', reason, level: isLoggedHere ? 'warn' : 'debug', quietMs: 60_000 });
  }
}
