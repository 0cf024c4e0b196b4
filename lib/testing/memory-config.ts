import { type Observable, Subject } from 'rxjs';
import type { Connection } from '../common/connection.js';
import { NacosError } from '../common/nacos.error.js';
import { ABSENT_MD5, documentId, type DocumentKey, md5Of, type StoredDocument } from '../protocol/document.js';
import type { ConfigTransport, DocumentDetails, DocumentWrite, ListenEntry } from '../transport/transport.js';

/** The config side of a server, as a map. */
export class MemoryConfig implements ConfigTransport {
  readonly #documents = new Map<string, StoredDocument>();
  private readonly listens = new Map<string, string>();
  private readonly changed = new Subject<DocumentKey>();

  readonly changed$: Observable<DocumentKey> = this.changed.asObservable();

  constructor(readonly connection: Connection) {}

  get(key: DocumentKey): StoredDocument | undefined {
    return this.#documents.get(documentId(key));
  }

  set(key: DocumentKey, content: string | undefined, type?: string): void {
    if (content === undefined) this.#documents.delete(documentId(key));
    else this.#documents.set(documentId(key), { content, type, md5: md5Of(content) });
    this.pushIfOutdated(key);
  }

  md5At(key: DocumentKey): string {
    return this.get(key)?.md5 ?? ABSENT_MD5;
  }

  async read(key: DocumentKey): Promise<StoredDocument | undefined> {
    return this.get(key);
  }

  async describe(key: DocumentKey): Promise<DocumentDetails | undefined> {
    return this.get(key);
  }

  async publish(key: DocumentKey, { content, type, casMd5 }: DocumentWrite): Promise<void> {
    // As on Nacos, a document that does not exist is created whatever the MD5.
    if (casMd5 && this.get(key) && casMd5 !== this.md5At(key)) {
      throw new NacosError('CAS_CONFLICT', 'The document has changed: its MD5 is no longer the one given as casMd5.');
    }
    this.set(key, content, type);
  }

  async remove(key: DocumentKey): Promise<void> {
    this.set(key, undefined);
  }

  async listen(entries: readonly ListenEntry[]): Promise<void> {
    for (const { key, md5 } of entries) {
      this.listens.set(documentId(key), md5);
      this.pushIfOutdated(key);
    }
  }

  async unlisten(keys: readonly DocumentKey[]): Promise<void> {
    for (const key of keys) this.listens.delete(documentId(key));
  }

  private pushIfOutdated(key: DocumentKey): void {
    const held = this.listens.get(documentId(key));
    if (held === undefined || held === this.md5At(key)) return;
    // One push for each listen: the reader listens again with what it has read.
    this.listens.delete(documentId(key));
    this.changed.next(key);
  }
}
