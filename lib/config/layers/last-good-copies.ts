import { documentId, type DocumentKey, type StoredDocument } from '../../transport/protocol/document.js';
import type { GrayIdentity } from '../../transport/protocol/gray.js';
import type { CacheFolder, RecordPath } from '../../common/storage/cache-folder.js';
import type { SavedRecord } from '../../common/storage/saved-record.js';
import type { DocumentVersion } from '../documents/document-version.js';
import { SavedCopies } from '../documents/saved-copies.js';

/** Says that the app last ran without the document. */
interface DeletionRecord {
  /** Someone deleted it on purpose, so no start may use the copy. */
  readonly isDeliberate: boolean;
}

/**
 * The last content that one app accepted of each of its layers. Absence never overwrites it, since Nacos may have lost its
 * database. A deletion is recorded beside the copy, so that the deleted keys do not come back in an outage.
 */
export class LastGoodCopies {
  /** While the app's providers are being built, content has yet to prove good. */
  isOnTrial = false;
  private readonly copies: SavedCopies;
  /** What is known of each document that is absent, until it gets content. */
  private readonly absences = new Map<string, 'deleted' | 'never-saved'>();

  constructor(
    private readonly cache: CacheFolder,
    private readonly app: string,
    identity?: GrayIdentity,
  ) {
    this.copies = new SavedCopies(cache, ['config-last-good', app], identity);
  }

  get folder(): string | undefined {
    return this.cache.locateFolder(['config-last-good', this.app]);
  }

  /** The document as the app last ran with it, unless it was deleted since. */
  async load(key: DocumentKey): Promise<DocumentVersion | undefined> {
    const deletion = await this.loadDeletion(key);
    return deletion ? { source: 'snapshot', stored: null, savedAt: deletion.savedAt } : this.copies.load(key);
  }

  /** For a document that Nacos does not have at the start: its last content, unless it was deleted on purpose. */
  async loadLost(key: DocumentKey): Promise<DocumentVersion | undefined> {
    const [copy, deletion] = await Promise.all([this.copies.load(key), this.loadDeletion(key)]);
    // If the app starts without the copy, the deletion was meant.
    this.absences.set(documentId(key), copy?.stored ? 'deleted' : 'never-saved');
    return copy?.stored && !deletion?.value.isDeliberate ? copy : undefined;
  }

  save(key: DocumentKey, stored: StoredDocument | null): void {
    if (stored && this.isOnTrial) return;
    const absence = this.absences.get(documentId(key));
    if (stored || absence === 'never-saved') this.copies.save(key, stored);
    else this.cache.save(this.deletionPathOf(key), { isDeliberate: absence === 'deleted' } satisfies DeletionRecord);
    if (!stored) return;
    this.absences.delete(documentId(key));
    this.cache.remove(this.deletionPathOf(key));
  }

  markDeleted(key: DocumentKey): void {
    this.absences.set(documentId(key), 'deleted');
    this.save(key, null);
  }

  remove(key: DocumentKey): void {
    this.copies.remove(key);
    this.cache.remove(this.deletionPathOf(key));
  }

  private async loadDeletion(key: DocumentKey): Promise<SavedRecord<DeletionRecord> | undefined> {
    const deletion = await this.cache.load<DeletionRecord>(this.deletionPathOf(key));
    if (deletion?.value.isDeliberate) this.absences.set(documentId(key), 'deleted');
    return deletion;
  }

  private deletionPathOf({ namespace, group, dataId }: DocumentKey): RecordPath {
    return ['config-last-good', this.app, '.deleted', namespace, group, dataId];
  }
}
