import type { DocumentKey, StoredDocument } from '../../protocol/document.js';
import type { CacheFolder, RecordPath } from '../../storage/cache-folder.js';
import type { DocumentVersion } from './document-version.js';

/** Snapshots of documents as the server sent them, so a `cipher-` document stays encrypted. */
export class SavedCopies {
  constructor(
    private readonly cache: CacheFolder,
    private readonly folder: RecordPath,
  ) {}

  async load(key: DocumentKey): Promise<DocumentVersion | undefined> {
    const record = await this.cache.load<StoredDocument | null>(this.pathOf(key));
    return record && { source: 'snapshot', stored: record.value, savedAt: record.savedAt };
  }

  /** `null` replaces the content with a note that the server has no such document. */
  save(key: DocumentKey, stored: StoredDocument | null): void {
    this.cache.save(this.pathOf(key), stored);
  }

  remove(key: DocumentKey): void {
    this.cache.remove(this.pathOf(key));
  }

  private pathOf({ namespace, group, dataId }: DocumentKey): RecordPath {
    return [...this.folder, namespace, group, dataId];
  }
}
