// What a plain file cannot hold, under `.nacos/`. Each record has a format version and a checksum.
// This is stored user data: every later release must read it, so any change but a new optional field needs a new
// format version.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, NacosError } from '../../../lib/common/nacos.error.js';
import { writeAtomically } from '../../../lib/common/storage/atomic-file.js';
import { decodeRecord, encodeRecord } from '../../../lib/common/storage/saved-record.js';
import { documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import type { PersistentEntry } from '../../memory/registry.js';
import { unlessMissing } from './scan.js';

/** How one text of a document was published. */
export interface Attributes {
  readonly md5: string;
  readonly type: string;
  readonly encryptedDataKey?: string;
  readonly description?: string;
}

interface DocumentRecord extends DocumentKey {
  /** Newest first. */
  readonly versions: readonly Attributes[];
}

export class Records {
  private readonly folder: string;

  constructor(root: string) {
    this.folder = join(root, '.nacos');
  }

  /** A pulled folder has no such records, and this is cheaper than a read that fails. */
  hasDocuments(): boolean {
    return existsSync(join(this.folder, 'documents'));
  }

  async readVersions(key: DocumentKey): Promise<readonly Attributes[]> {
    if (!this.hasDocuments()) return [];
    return (await this.read<DocumentRecord>(this.pathOf(key)))?.versions ?? [];
  }

  writeVersions(key: DocumentKey, versions: readonly Attributes[]): Promise<void> {
    return this.write(this.pathOf(key), { ...key, versions } satisfies DocumentRecord);
  }

  removeVersions(key: DocumentKey): Promise<void> {
    return rm(this.pathOf(key), { force: true });
  }

  async readInstances(): Promise<PersistentEntry[]> {
    return (await this.read<PersistentEntry[]>(join(this.folder, 'instances.jsonl'))) ?? [];
  }

  writeInstances(entries: PersistentEntry[]): Promise<void> {
    return this.write(join(this.folder, 'instances.jsonl'), entries);
  }

  private pathOf(key: DocumentKey): string {
    const hash = createHash('sha256').update(documentId(key)).digest('hex').slice(0, 32);
    return join(this.folder, 'documents', `${hash}.jsonl`);
  }

  private async read<T>(path: string): Promise<T | undefined> {
    try {
      const text = await unlessMissing(readFile(path, 'utf8'));
      return text === undefined ? undefined : decodeRecord<T>(text).value;
    } catch (error) {
      throw new NacosError('DOCUMENT_INVALID', `The embedded server cannot read ${path}: ${messageOf(error)}.`);
    }
  }

  private write(path: string, value: unknown): Promise<void> {
    return writeAtomically(path, encodeRecord({ savedAt: new Date(), value }));
  }
}
