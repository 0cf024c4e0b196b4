import type { Clock } from '../../common/clock.js';
import { hasCode, NacosError } from '../../common/nacos.error.js';
import type { Listens } from '../../config/documents/listens.js';
import { type DocumentKey, md5Of, type StoredDocument } from '../../transport/protocol/document.js';
import { LEASE_GROUP } from '../../transport/protocol/names.js';
import type { ConfigTransport } from '../../transport/transport.js';
import { DEFAULT_LEASE_MS, formatRecord, type LeaseRecord, parseRecord, UNKNOWN_HOLDER } from './lease-record.js';

export interface LeaseVersion extends LeaseRecord {
  readonly md5: string;
  /** When this process first knew of it. Its writer sent it before that. */
  readonly seenAt: number;
}

/** Without pushes, a follower reads this often, so that it still takes over within a second of a release. */
const POLL_MS = 400;
/** The server answers reads from a cache, which follows a write a moment later. */
export const CACHE_LAG_MS = 100;
const MAX_CONFLICTS_WITH_NOTHING_NEW = 30;
const REMEMBERED_REJECTIONS = 4;

/** Matches no content. Nacos creates a missing document whatever the MD5, so a write with it can only create. */
const IMPOSSIBLE_MD5 = '0'.repeat(32);

/** The first write may create the document, and Nacos can report success for a creation that lost a race. */
const CHECK_WRITES = 3;
const NEED = 'Elections and locks need a server that obeys casMd5: Nacos 2 or later, and 2.3 or later over HTTP.';

/** One lease's document on the server, and the latest version of it that this process knows. */
export class LeaseDocument {
  latest?: LeaseVersion;
  /** `latest` is our own confirmed write, so the next write needs no read. */
  private isLatestOurs = false;
  private conflictsWithNothingNew = 0;
  /** The MD5s of our last writes that the server turned down. */
  private rejectedMd5s: string[] = [];
  private mayCacheBeWrong = false;
  /** What the server's cache has, with which it compares a listen. */
  private cachedMd5?: string;
  private listenedMd5?: string;
  private wasChangeReported = false;

  constructor(
    readonly key: DocumentKey,
    private readonly transport: ConfigTransport,
    private readonly listens: Listens,
    private readonly clock: Clock,
  ) {}

  get isFollowed(): boolean {
    return this.listenedMd5 !== undefined;
  }

  /** `latest`, if by the time of day its holder has not renewed it for a whole lease. */
  get overdueVersion(): LeaseVersion | undefined {
    const { latest } = this;
    if (!latest?.holder || latest.writtenAt === undefined) return undefined;
    return this.clock.timeOfDay() - latest.writtenAt > latest.leaseMs ? latest : undefined;
  }

  /** It may be out of date. That costs a conflict and nothing more, because each write names the version that it replaces. */
  async read(): Promise<LeaseVersion | undefined> {
    if (this.isLatestOurs) return this.latest;
    const stored = await this.readStored();
    if (!stored) return undefined;
    if (stored.md5 === this.latest?.md5) return this.latest;
    return this.remember(parseRecord(stored.content) ?? this.lostRecord(), stored.md5);
  }

  /** Nacos can tell two creators that they won, so a new document is never ours. Only an update wins the lease. */
  create(): Promise<LeaseVersion | undefined> {
    const record = this.lostRecord();
    return this.replace(IMPOSSIBLE_MD5, this.latest ? record : { ...record, holder: null });
  }

  /** `undefined` if the document no longer has that MD5. */
  async replace(md5: string, record: LeaseRecord): Promise<LeaseVersion | undefined> {
    const content = formatRecord({ ...record, writtenAt: this.clock.timeOfDay() });
    const newMd5 = md5Of(content);
    this.isLatestOurs = false;
    if (await writeIf(this.transport, this.key, md5, content)) {
      this.isLatestOurs = true;
      this.cachedMd5 = newMd5;
      return this.remember(record, newMd5);
    }
    this.rejectedMd5s = [newMd5, ...this.rejectedMd5s].slice(0, REMEMBERED_REJECTIONS);
    if (++this.conflictsWithNothingNew < MAX_CONFLICTS_WITH_NOTHING_NEW) return undefined;
    throw new NacosError(
      'SERVER_ERROR',
      'The server says that the lease has changed, but does not give the new content. On a cluster with embedded storage, ' +
        'the client must be able to read the lease through the HTTP port.',
    );
  }

  /** Asks for a push when the version is replaced. Gives the milliseconds after which to read again in any case. */
  follow({ leaseMs }: LeaseVersion): number {
    const md5 = this.cachedMd5!;
    const isCacheBehind = this.wasChangeReported && md5 === this.listenedMd5;
    this.wasChangeReported = this.isLatestOurs = false;
    // Another listen would be answered at once with the same report.
    if (isCacheBehind) return CACHE_LAG_MS;
    this.listenedMd5 = md5;
    this.listens.listen([{ key: this.key, md5 }]);
    return this.listens.needsPolling(this.key.namespace) ? POLL_MS : leaseMs / 2;
  }

  noteReportedChange(): void {
    this.wasChangeReported = true;
  }

  unfollow(): void {
    if (this.isFollowed) this.listens.unlisten(this.key);
    this.listenedMd5 = undefined;
  }

  /**
   * A cluster with embedded storage puts even a write that it turns down into its cache. No write could ever replace that
   * version. So once we have read one of ours, we ask the database too.
   */
  private async readStored(): Promise<Pick<StoredDocument, 'content' | 'md5'> | undefined> {
    const cached = await this.transport.read(this.key);
    if (!cached) return undefined;
    this.cachedMd5 = cached.md5;
    this.mayCacheBeWrong ||= this.rejectedMd5s.includes(cached.md5);
    return (this.mayCacheBeWrong && (await this.transport.describe(this.key))?.row) || cached;
  }

  private lostRecord(): LeaseRecord {
    return { holder: UNKNOWN_HOLDER, term: this.latest?.term ?? 0, leaseMs: this.latest?.leaseMs ?? DEFAULT_LEASE_MS };
  }

  private remember(record: LeaseRecord, md5: string): LeaseVersion {
    if (!this.rejectedMd5s.includes(md5)) this.conflictsWithNothingNew = 0;
    return (this.latest = { ...record, md5, seenAt: this.clock.now() });
  }
}

/** Rejects unless the server turns down a write with a wrong MD5. */
export async function checkCompareAndSet(transport: ConfigTransport, namespace: string): Promise<void> {
  const key = { dataId: 'cas-check', group: LEASE_GROUP, namespace };
  const content = JSON.stringify({ purpose: 'nacos-nest checks here that the server obeys casMd5.' });
  for (let writes = 0; writes < CHECK_WRITES; writes++) {
    if (!(await writeIf(transport, key, IMPOSSIBLE_MD5, content))) return;
  }
  throw new NacosError('NOT_SUPPORTED', `${NEED} This one accepted a write with a wrong MD5.`);
}

/** `false` if the document has another MD5. After a throw, the write may or may not have happened. */
async function writeIf(
  transport: ConfigTransport,
  key: DocumentKey,
  casMd5: string,
  content: string,
): Promise<boolean> {
  try {
    await transport.publish(key, { content, type: 'json', casMd5 });
    return true;
  } catch (error) {
    if (hasCode(error, 'CAS_CONFLICT')) return false;
    throw hasCode(error, 'NOT_SUPPORTED') ? new NacosError(error.code, `${NEED} ${error.message}`) : error;
  }
}
