import { Subscription } from 'rxjs';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { ABSENT_MD5, documentId, type DocumentKey, type StoredDocument } from '../../transport/protocol/document.js';
import type { ConfigTransport } from '../../transport/transport.js';
import type { DocumentVersion } from './document-version.js';
import { Listens } from './listens.js';
import type { WatchedDocument } from './watched-document.js';

/** What we know of one document on the server. */
interface SyncEntry {
  readonly key: DocumentKey;
  /** A document that is a layer and is also watched on its own is read once for both. */
  documents: readonly WatchedDocument[];
  answer?: DocumentVersion;
  failure?: NacosError;
  /** The session that last gave the answer, and the server's time of that change. */
  session?: number;
  modifiedAtMs?: number;
  /** What we listen with: the MD5 of the last read, even if that was held off. */
  md5?: string;
  heldOffSince?: number;
  /** The server has reported a change since the last read began. */
  isReported?: boolean;
  /** The last reported change gave no new content. */
  wasUnchanged?: boolean;
}

/** Without pushes each document is read this often, or less often if that would exceed the rate below. */
const POLL_MS = 2000;
const MAX_POLLS_PER_SECOND = 200;
const HOLD_OFF_MS = 60_000;
const LAGGING = new NacosError('SERVER_ERROR', 'The server reports a change, but still gives the old content.');
const OLDER = new NacosError(
  'SERVER_ERROR',
  'Since the reconnection, Nacos gives an older version. The node may lag, so that version is held off for 60 s.',
);

/**
 * Keeps each watched document equal to the server's: read it, listen with the MD5 that was read, and read again when the
 * server says that it differs. A document has one read in flight at most, so a slow reply cannot overwrite a newer one.
 */
export class DocumentSync {
  /** By `documentId`. */
  private readonly entries = new Map<string, SyncEntry>();
  private readonly reads: Reconciler<string>;
  private readonly listens: Listens;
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
    return this.entries.size;
  }

  add(document: WatchedDocument): void {
    const { key } = document;
    const id = documentId(key);
    // In an outage, the saved copy need not wait for one more read to fail.
    const entry = this.entries.get(id) ?? { key, documents: [], failure: this.outage };
    if (entry.documents.length === 0) this.reads.schedule(id);
    entry.documents = entry.documents.concat(document);
    this.entries.set(id, entry);
    document.receive({ answer: entry.answer, failure: entry.failure });
  }

  remove(document: WatchedDocument): void {
    const id = documentId(document.key);
    const entry = this.entries.get(id);
    if (!entry) return;
    entry.documents = entry.documents.filter((other) => other !== document);
    if (entry.documents.length > 0) return;
    this.entries.delete(id);
    this.reads.cancel(id);
    if (entry.answer) this.listens.unlisten(entry.key);
  }

  findDocuments(id: string): readonly WatchedDocument[] {
    return this.entries.get(id)?.documents ?? [];
  }

  /** The safety net for a lost push: the server compares every MD5 again. */
  listenToAll(namespace?: string): void {
    for (const entry of this.entries.values()) {
      if (namespace === undefined || namespace === entry.key.namespace) this.listen(entry);
    }
  }

  close(): void {
    this.subscription.unsubscribe();
    this.reads.close();
    this.listens.close();
  }

  private get session(): number {
    return this.transport.connection.sessionCount;
  }

  private onChanged(id: string): void {
    const entry = this.entries.get(id);
    if (!entry) return;
    entry.isReported = true;
    if (this.reads.failureOf(id) !== LAGGING) this.reads.schedule(id);
  }

  /** Gives the time until the next read, if no push will ask for it. */
  private async read(id: string): Promise<number | void> {
    const entry = this.entries.get(id);
    if (!entry) return;
    const { isReported: wasReported = false, failure: earlierFailure } = entry;
    entry.isReported = false;
    const stored = await this.transport.read(entry.key);
    if (entry.documents.length === 0) return;

    const md5 = stored?.md5 ?? ABSENT_MD5;
    const isNew = md5 !== entry.md5 || stored?.variant !== entry.answer?.stored?.variant;
    entry.md5 = md5;
    const holdOffMs = this.holdOff(entry, stored);
    if (holdOffMs > 0) this.passOn(entry, entry.answer, OLDER);
    else this.takeAnswer(entry, stored, wasReported);
    if (isNew || wasReported || earlierFailure) this.listen(entry);

    // One report with no new content is normal: a read can overtake the push of the same edit. A second means that the
    // server's read cache is behind. That counts as a failure, so that the next read comes after a pause.
    if (!isNew && wasReported && entry.wasUnchanged) throw LAGGING;
    if (isNew || wasReported) entry.wasUnchanged = !isNew;
    // A listen compares only MD5s, so after a missed push it never tells that a variant has become the base.
    if (stored?.variant || this.listens.needsPolling(entry.key.namespace))
      return Math.max(POLL_MS, (1000 * this.size) / MAX_POLLS_PER_SECOND);
    if (holdOffMs > 0) return holdOffMs;
  }

  /**
   * How much longer to hold off a base that is older than the last one. A new session may be with a node that lags. If the
   * older base lasts, the database was restored. Within one session, the order of the replies is trusted.
   */
  private holdOff(entry: SyncEntry, stored: StoredDocument | undefined): number {
    const last = entry.answer?.stored;
    const isOtherBase = last && stored && !last.variant && !stored.variant && last.md5 !== stored.md5;
    const isOlder =
      isOtherBase && entry.session !== this.session && (stored.modifiedAtMs ?? Infinity) < (entry.modifiedAtMs ?? 0);
    if (!isOlder) return 0;
    entry.heldOffSince ??= performance.now();
    return Math.ceil(entry.heldOffSince + HOLD_OFF_MS - performance.now());
  }

  private takeAnswer(entry: SyncEntry, stored: StoredDocument | undefined, wasReported: boolean): void {
    const { answer, session } = entry;
    entry.session = this.session;
    entry.modifiedAtMs = stored?.modifiedAtMs;
    entry.heldOffSince = undefined;
    // A promoted variant differs only in no longer being one.
    const isSame = answer && answer.stored?.md5 === stored?.md5 && answer.stored?.variant === stored?.variant;
    // Nacos pushes no deletions, only changes. A Nacos that has lost its data comes back with a new session.
    const isDeleted = !stored && wasReported && session === this.session;
    this.passOn(entry, isSame ? answer : { source: 'server', stored: stored ?? null, isDeleted }, undefined);
  }

  private passOn(entry: SyncEntry, answer: DocumentVersion | undefined, failure: NacosError | undefined): void {
    if (answer === entry.answer && failure === entry.failure) return;
    entry.answer = answer;
    entry.failure = failure;
    for (const document of entry.documents) document.receive({ answer, failure });
  }

  private onReadSettled(id: string): void {
    const entry = this.entries.get(id);
    const failure = this.reads.failureOf(id);
    if (!failure && entry?.isReported) this.reads.schedule(id);
    if (!entry || !failure || failure === LAGGING) return;
    if (failure.code === 'UNAVAILABLE' && this.transport.connection.state.state !== 'connected') this.outage = failure;
    // If an outage replaced a rejection, the saved copy would be used although the account may not read the document.
    if (entry.failure?.code === failure.code || (entry.failure?.retryable === false && failure.retryable)) return;
    this.passOn(entry, entry.answer, failure);
    if (entry.answer && hasCode(failure, 'INVALID_ARGUMENT')) this.listens.unlisten(entry.key);
  }

  private onSessionOpened(): void {
    this.outage = undefined;
    this.listenToAll();
  }

  private listen({ key, md5, failure }: SyncEntry): void {
    // One name that the server does not accept would make it reject the listens of all the others.
    if (md5 !== undefined && !hasCode(failure, 'INVALID_ARGUMENT')) this.listens.listen({ key, md5 });
  }

  private readAll(namespace: string): void {
    for (const [id, { key }] of this.entries) if (key.namespace === namespace) this.reads.schedule(id);
  }
}
