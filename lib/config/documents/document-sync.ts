import { NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import { Reconciler } from '../../common/reconciler.js';
import { ABSENT_MD5, documentId, type DocumentKey, type StoredDocument } from '../../transport/protocol/document.js';
import type { ConfigTransport } from '../../transport/transport.js';
import { Listens } from './listens.js';
import type { LastRead, WatchedDocument } from './watched-document.js';

/** What we know of one document on the server. */
interface SyncEntry {
  readonly key: DocumentKey;
  /** A document that is a layer and is also watched on its own is read once for both. */
  documents: readonly WatchedDocument[];
  lastRead: LastRead;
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
  private readonly reads: Reconciler<SyncEntry>;
  private readonly listens: Listens;
  /** Why reads fail while the connection is down. */
  private outage?: NacosError;

  constructor(
    private readonly transport: ConfigTransport,
    private readonly problems: ProblemRegistry,
  ) {
    // Each document reports its own state, of which a failed read is only a part.
    this.reads = new Reconciler(problems, { connection: transport.connection, apply: (entry) => this.read(entry) });
    this.reads.settled$.subscribe((entry) => this.onReadSettled(entry));
    this.listens = new Listens(transport, problems);
    this.listens.pollingNeeded$.subscribe((namespace) =>
      this.findIn(namespace).forEach((one) => this.reads.schedule(one)),
    );
    transport.changed$.subscribe((key) => this.onChanged(key));
    transport.listensLost$?.subscribe((namespace) => this.listen(this.findIn(namespace)));
    transport.connection.opened$.subscribe(() => {
      this.outage = undefined;
      this.listen([...this.entries.values()]);
    });
  }

  get size(): number {
    return this.entries.size;
  }

  get documents(): WatchedDocument[] {
    return [...this.entries.values()].flatMap(({ documents }) => documents);
  }

  add(document: WatchedDocument): void {
    const { key } = document;
    const id = documentId(key);
    // In an outage, the saved copy need not wait for one more read to fail.
    const entry = this.entries.get(id) ?? { key, documents: [], lastRead: { failure: this.outage } };
    if (entry.documents.length === 0) this.reads.schedule(entry);
    entry.documents = entry.documents.concat(document);
    this.entries.set(id, entry);
    document.receive(entry.lastRead);
  }

  remove(document: WatchedDocument): void {
    document.stop();
    const id = documentId(document.key);
    const entry = this.entries.get(id);
    if (!entry) return;
    entry.documents = entry.documents.filter((other) => other !== document);
    if (entry.documents.length > 0) return;
    this.entries.delete(id);
    this.reads.cancel(entry);
    if (entry.lastRead.answer) this.listens.unlisten(entry.key);
  }

  findDocuments(id: string): readonly WatchedDocument[] {
    return this.entries.get(id)?.documents ?? [];
  }

  /** The safety net for a lost push and for a failed filter: the server compares every MD5 again. */
  resync(): void {
    this.listen([...this.entries.values()]);
    if (this.problems.count('rejected-edit') > 0) this.documents.forEach((document) => document.retryFailedFilter());
  }

  close(): void {
    this.reads.close();
    this.listens.close();
  }

  private get session(): number {
    return this.transport.connection.sessionCount;
  }

  private onChanged(key: DocumentKey): void {
    const entry = this.entries.get(documentId(key));
    if (!entry) return;
    entry.isReported = true;
    if (this.reads.failureOf(entry) !== LAGGING) this.reads.schedule(entry);
  }

  /** Gives the time until the next read, if no push will ask for it. */
  private async read(entry: SyncEntry): Promise<number | void> {
    if (entry.documents.length === 0) return;
    const { isReported: wasReported = false, lastRead: before } = entry;
    entry.isReported = false;
    const stored = await this.transport.read(entry.key);
    if (entry.documents.length === 0) return;

    const md5 = stored?.md5 ?? ABSENT_MD5;
    const isNew = md5 !== entry.md5 || stored?.variant !== before.answer?.stored?.variant;
    entry.md5 = md5;
    const holdOffMs = this.holdOff(entry, stored);
    if (holdOffMs > 0) passOn(entry, { answer: before.answer, failure: OLDER });
    else this.takeAnswer(entry, stored, wasReported);
    if (isNew || wasReported || before.failure) this.listen([entry]);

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
    const last = entry.lastRead.answer?.stored;
    const isOtherBase = last && stored && !last.variant && !stored.variant && last.md5 !== stored.md5;
    const isOlder =
      isOtherBase && entry.session !== this.session && (stored.modifiedAtMs ?? Infinity) < (entry.modifiedAtMs ?? 0);
    if (!isOlder) return 0;
    entry.heldOffSince ??= performance.now();
    return Math.ceil(entry.heldOffSince + HOLD_OFF_MS - performance.now());
  }

  private takeAnswer(entry: SyncEntry, stored: StoredDocument | undefined, wasReported: boolean): void {
    const { answer } = entry.lastRead;
    // Nacos pushes no deletions, only changes. A Nacos that has lost its data comes back with a new session.
    const isDeleted = !stored && wasReported && entry.session === this.session;
    entry.session = this.session;
    entry.modifiedAtMs = stored?.modifiedAtMs;
    entry.heldOffSince = undefined;
    // A promoted variant differs only in no longer being one.
    const isSame = answer && answer.stored?.md5 === stored?.md5 && answer.stored?.variant === stored?.variant;
    passOn(entry, { answer: isSame ? answer : { source: 'server', stored: stored ?? null, isDeleted } });
  }

  private onReadSettled(entry: SyncEntry): void {
    if (entry.documents.length === 0) return;
    const failure = this.reads.failureOf(entry);
    if (!failure && entry.isReported) this.reads.schedule(entry);
    if (!failure || failure === LAGGING) return;
    if (failure.code === 'UNAVAILABLE' && this.transport.connection.state.state !== 'connected') this.outage = failure;
    const { answer, failure: earlier } = entry.lastRead;
    // If an outage replaced a rejection, the saved copy would be used although the account may not read the document.
    if (earlier?.code === failure.code || (earlier?.retryable === false && failure.retryable)) return;
    passOn(entry, { answer, failure });
    if (answer && failure.code === 'INVALID_ARGUMENT') this.listens.unlisten(entry.key);
  }

  private listen(entries: readonly SyncEntry[]): void {
    // One name that the server does not accept would make it reject the listens of all the others.
    const valid = entries.filter((one) => one.md5 !== undefined && one.lastRead.failure?.code !== 'INVALID_ARGUMENT');
    this.listens.listen(valid.map(({ key, md5 }) => ({ key, md5: md5! })));
  }

  private findIn(namespace: string): SyncEntry[] {
    return [...this.entries.values()].filter(({ key }) => key.namespace === namespace);
  }
}

function passOn(entry: SyncEntry, read: LastRead): void {
  if (read.answer === entry.lastRead.answer && read.failure === entry.lastRead.failure) return;
  entry.lastRead = read;
  for (const document of entry.documents) document.receive(read);
}
