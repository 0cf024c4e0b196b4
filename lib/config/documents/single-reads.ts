import { hasCode, isOutage, NacosError } from '../../common/nacos.error.js';
import type { ProblemRegistry } from '../../common/problems.js';
import {
  describeDocument,
  documentId,
  type DocumentKey,
  type StoredDocument,
} from '../../transport/protocol/document.js';
import type { ConfigTransport } from '../../transport/transport.js';
import type { DocumentVersion } from './document-version.js';
import type { SavedCopies } from './saved-copies.js';

/** A document that is read again and again is saved again only this often. */
const RESAVE_AFTER_MS = 60_000;

/** The reads of `getConfig`: from the server, or in an outage from the snapshot that an earlier read or write saved. */
export class SingleReads {
  /** The MD5 and variant that were last saved of each document, since `savedSince`. */
  private readonly saved = new Map<string, string>();
  private savedSince = 0;

  constructor(
    private readonly transport: ConfigTransport,
    private readonly snapshots: SavedCopies,
    /** A watched document saves its own snapshot. */
    private readonly watches: ReadonlyMap<string, unknown>,
    private readonly problems: ProblemRegistry,
  ) {}

  async read(key: DocumentKey): Promise<DocumentVersion> {
    try {
      const stored = (await this.transport.read(key)) ?? null;
      this.clearProblem();
      return { source: 'server', stored };
    } catch (error) {
      if (hasCode(error, 'FORBIDDEN')) this.save(key, null);
      if (!isOutage(error)) throw error;
      const copy = await this.snapshots.load(key);
      const name = describeDocument(key);
      if (!copy) throw new NacosError(error.code, `Cannot read ${name}, and it has no saved copy. ${error.message}`);
      const reason = `Reading saved copies, such as that of ${name}. ${error.message}`;
      this.problems.report(this, { kind: 'stale-config', reason });
      return copy;
    }
  }

  /** Unlike a watch, it leaves no record of an absent document: the names that an app may ask for have no bound. */
  save(key: DocumentKey, stored: StoredDocument | null): void {
    const id = documentId(key);
    if (this.watches.has(id)) return;
    if (performance.now() - this.savedSince > RESAVE_AFTER_MS) {
      this.savedSince = performance.now();
      this.saved.clear();
    }
    if (!stored) {
      this.saved.delete(id);
      this.snapshots.remove(key);
      return;
    }
    const version = stored.md5 + (stored.variant ?? '');
    if (this.saved.get(id) === version) return;
    this.saved.set(id, version);
    this.snapshots.save(key, stored);
  }

  /** For a document whose snapshot someone else may replace. */
  forget(id: string): void {
    this.saved.delete(id);
  }

  /** For a cache folder that has lost its files. */
  forgetAll(): void {
    this.saved.clear();
  }

  clearProblem(): void {
    this.problems.resolve(this, 'stale-config');
  }
}
