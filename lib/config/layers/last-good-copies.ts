import { documentId, type DocumentKey, type StoredDocument } from '../../transport/protocol/document.js';
import type { GrayIdentity } from '../../transport/protocol/gray.js';
import type { CacheFolder, RecordPath } from '../../common/storage/cache-folder.js';
import type { DocumentVersion } from '../documents/document-version.js';
import { SavedCopies } from '../documents/saved-copies.js';

/** Says that the app last ran without the document. */
interface DeletionRecord {
  /** A start found that Nacos still had other documents of the app, so someone deleted this one on purpose. */
  readonly isDeliberate: boolean;
}

/**
 * The last content that one app accepted of each of its layers. Absence never overwrites it, since Nacos may have lost its
 * database. A deletion is recorded beside the copy, so that the deleted keys do not come back in an outage.
 */
export class LastGoodCopies {
  private readonly copies: SavedCopies;
  /** What the disk held for each document that was absent at the start, until it gets content. */
  private readonly absentAtStart = new Map<string, 'nothing' | 'content' | 'deletion'>();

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

  /** For an outage: the document as the app last ran with it. */
  async load(key: DocumentKey): Promise<DocumentVersion | undefined> {
    const [copy, deletion] = await Promise.all([this.copies.load(key), this.cache.load(this.deletionPathOf(key))]);
    if (!deletion) return copy;
    this.absentAtStart.set(documentId(key), 'deletion');
    return { source: 'snapshot', stored: null, savedAt: deletion.savedAt };
  }

  /** For a document that Nacos does not have at the start: its last content, unless it was deleted on purpose. */
  async loadLost(key: DocumentKey): Promise<DocumentVersion | undefined> {
    const copy = await this.copies.load(key);
    this.absentAtStart.set(documentId(key), copy?.stored ? 'content' : 'nothing');
    if (!copy?.stored) return undefined;
    const deletion = await this.cache.load<DeletionRecord>(this.deletionPathOf(key));
    return deletion?.value.isDeliberate ? undefined : copy;
  }

  save(key: DocumentKey, stored: StoredDocument | null): void {
    const onDisk = this.absentAtStart.get(documentId(key));
    if (stored) {
      this.absentAtStart.delete(documentId(key));
      this.copies.save(key, stored);
      this.cache.remove(this.deletionPathOf(key));
    } else if (onDisk === 'nothing') {
      this.copies.save(key, null);
    } else if (onDisk !== 'deletion') {
      this.cache.save(this.deletionPathOf(key), { isDeliberate: onDisk === 'content' } satisfies DeletionRecord);
    }
  }

  remove(key: DocumentKey): void {
    this.copies.remove(key);
    this.cache.remove(this.deletionPathOf(key));
  }

  private deletionPathOf({ namespace, group, dataId }: DocumentKey): RecordPath {
    return ['config-last-good', this.app, '.deleted', namespace, group, dataId];
  }
}
