import { hostname } from 'node:os';
import type { DocumentKey, StoredDocument } from '../../transport/protocol/document.js';
import { type GrayIdentity, tagOf } from '../../transport/protocol/gray.js';
import type { CacheFolder, RecordPath } from '../../common/storage/cache-folder.js';
import type { DocumentVersion } from '../config.types.js';

/**
 * Snapshots of documents as the server sent them, so a `cipher-` document stays encrypted.
 *
 * Apps and hosts may share the folder, and a gray variant is only for some of them. So a beta is saved under the client's
 * address and a tagged variant under the tag, apart from the base that all can load.
 */
export class SavedCopies {
  /** In the order in which the server prefers them: the beta, the variant for our tag if we have one, and the base. */
  private readonly folders: readonly RecordPath[];

  constructor(
    protected readonly cache: CacheFolder,
    protected readonly folder: RecordPath,
    { clientIp = hostname(), tag }: GrayIdentity = {},
  ) {
    const tagFolders: RecordPath[] = tag === undefined ? [] : [[...folder, '.tag', tag]];
    this.folders = [[...folder, '.beta', clientIp], ...tagFolders, folder];
  }

  async load(key: DocumentKey): Promise<DocumentVersion | undefined> {
    for (const path of this.pathsOf(key)) {
      const record = await this.cache.load<StoredDocument | null>(path);
      if (record) return { source: 'snapshot', stored: record.value, savedAt: record.savedAt };
    }
    return undefined;
  }

  hasBase(key: DocumentKey): Promise<boolean> {
    return this.cache.has(this.pathsOf(key).at(-1)!);
  }

  /** `null` replaces the content with a note that the server has no such document. */
  save(key: DocumentKey, stored: StoredDocument | null): void {
    const paths = this.pathsOf(key);
    let index = paths.length - 1;
    if (stored?.variant) index = paths.length > 2 && tagOf(stored.variant) ? 1 : 0;
    this.cache.save(paths[index]!, stored);
    // The server prefers these variants. It gave none of them, so they no longer exist.
    for (const path of paths.slice(0, index)) this.cache.remove(path);
  }

  remove(key: DocumentKey): void {
    for (const path of this.pathsOf(key)) this.cache.remove(path);
  }

  private pathsOf({ namespace, group, dataId }: DocumentKey): RecordPath[] {
    return this.folders.map((folder) => [...folder, namespace, group, dataId]);
  }
}
