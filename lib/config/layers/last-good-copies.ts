import type { RecordPath } from '../../common/storage/cache-folder.js';
import type { SavedRecord } from '../../common/storage/saved-record.js';
import { documentId, type DocumentKey, type StoredDocument } from '../../transport/protocol/document.js';
import type { DocumentVersion } from '../config.types.js';
import { SavedCopies } from '../documents/saved-copies.js';

/**
 * The last content that one app accepted of each of its layers. Absence never overwrites it, since Nacos may have lost its
 * database. A record beside the copy says that the app last ran without the document, so that the deleted keys do not come
 * back in an outage. With `isDeliberate`, someone deleted it on purpose, and no start may use the copy.
 */
export class LastGoodCopies extends SavedCopies {
  /** While the app's providers are being built, content has yet to prove good. */
  isOnTrial = false;
  /** The documents that were deleted on purpose, until they get content. */
  private readonly deleted = new Set<string>();

  get location(): string | undefined {
    return this.cache.locateFolder(this.folder);
  }

  /** The document as the app last ran with it, unless it was deleted since. */
  override async load(key: DocumentKey): Promise<DocumentVersion | undefined> {
    const deletion = await this.loadDeletion(key);
    return deletion ? { source: 'snapshot', stored: null, savedAt: deletion.savedAt } : super.load(key);
  }

  /** For a document that Nacos does not have at the start: its last content, unless it was deleted on purpose. */
  async loadLost(key: DocumentKey): Promise<DocumentVersion | undefined> {
    const [copy, deletion] = await Promise.all([super.load(key), this.loadDeletion(key)]);
    if (!copy?.stored || deletion?.value.isDeliberate) return undefined;
    // If the app starts without the copy, the deletion was meant.
    this.deleted.add(documentId(key));
    return copy;
  }

  override save(key: DocumentKey, stored: StoredDocument | null): void {
    if (!stored) return this.cache.save(this.deletionPathOf(key), { isDeliberate: this.deleted.has(documentId(key)) });
    if (this.isOnTrial) return;
    super.save(key, stored);
    this.deleted.delete(documentId(key));
    this.cache.remove(this.deletionPathOf(key));
  }

  markDeleted(key: DocumentKey): void {
    this.deleted.add(documentId(key));
    this.save(key, null);
  }

  override remove(key: DocumentKey): void {
    super.remove(key);
    this.cache.remove(this.deletionPathOf(key));
  }

  private async loadDeletion(key: DocumentKey): Promise<SavedRecord<{ isDeliberate: boolean }> | undefined> {
    const deletion = await this.cache.load<{ isDeliberate: boolean }>(this.deletionPathOf(key));
    if (deletion?.value.isDeliberate) this.deleted.add(documentId(key));
    return deletion;
  }

  private deletionPathOf({ namespace, group, dataId }: DocumentKey): RecordPath {
    return [...this.folder, '.deleted', namespace, group, dataId];
  }
}
