import { type Observable, Subject } from 'rxjs';
import type { Connection } from '../common/connection.js';
import { NacosError } from '../common/nacos.error.js';
import { Variants } from '../embedded/variants.js';
import { ABSENT_MD5, documentId, type DocumentKey, md5Of, type StoredDocument } from '../protocol/document.js';
import type { ScopedName } from '../protocol/fuzzy-watch.js';
import { type DocumentVariant, type GrayIdentity, type GrayRule, variantOf } from '../protocol/gray.js';
import type { ConfigTransport, DocumentDetails, DocumentWrite, ListenEntry } from '../transport/transport.js';

/** The config side of a server, as a map. */
export class MemoryConfig implements ConfigTransport {
  readonly #documents = new Map<string, StoredDocument>();
  readonly #variants = new Variants<StoredDocument>();
  private readonly listens = new Map<string, string>();
  private readonly changed = new Subject<DocumentKey>();

  readonly changed$: Observable<DocumentKey> = this.changed.asObservable();
  /** Fires after each write, whoever listens. */
  readonly written$ = new Subject<void>();

  constructor(
    readonly connection: Connection,
    private readonly identity: GrayIdentity = {},
  ) {}

  /** What the app gets: a variant that is meant for it, else the base. */
  get(key: DocumentKey): StoredDocument | undefined {
    return this.#variants.matching(key, this.identity)?.body ?? this.getBase(key);
  }

  getBase(key: DocumentKey): StoredDocument | undefined {
    return this.#documents.get(documentId(key));
  }

  getVariant(key: DocumentKey, variant: DocumentVariant): StoredDocument | undefined {
    return this.#variants.get(key, variant)?.body;
  }

  set(key: DocumentKey, content: string | undefined, type?: string, gray?: GrayRule): void {
    const before = this.get(key)?.variant;
    if (content === undefined) {
      this.#documents.delete(documentId(key));
      this.#variants.deleteAll(key);
    } else if (gray) {
      const body = { content, type: this.getBase(key)?.type ?? type, md5: md5Of(content), variant: variantOf(gray) };
      this.#variants.set(key, gray, body);
    } else {
      this.#documents.set(documentId(key), { content, type, md5: md5Of(content) });
    }
    this.written$.next();
    this.pushIfOutdated(key, before);
  }

  names(): ScopedName[] {
    return Array.from(this.#documents.keys(), (id) => {
      const [namespace = '', group = '', name = ''] = id.split('/');
      return { namespace, group, name };
    });
  }

  md5At(key: DocumentKey): string {
    return this.get(key)?.md5 ?? ABSENT_MD5;
  }

  async read(key: DocumentKey): Promise<StoredDocument | undefined> {
    return this.get(key);
  }

  async readBase(key: DocumentKey): Promise<StoredDocument | undefined> {
    return this.getBase(key);
  }

  async describe(key: DocumentKey): Promise<DocumentDetails | undefined> {
    return this.getBase(key);
  }

  async publish(key: DocumentKey, { content, type, casMd5, gray }: DocumentWrite): Promise<void> {
    // As on Nacos, a document that does not exist is created whatever the MD5.
    if (casMd5 && casMd5 !== (this.getBase(key)?.md5 ?? casMd5)) {
      throw new NacosError('CAS_CONFLICT', 'The document has changed: its MD5 is no longer the one given as casMd5.');
    }
    this.set(key, content, type, gray);
  }

  async remove(key: DocumentKey): Promise<void> {
    this.set(key, undefined);
  }

  async stopGray(key: DocumentKey, variant: DocumentVariant): Promise<void> {
    const before = this.get(key)?.variant;
    this.#variants.delete(key, variant);
    this.pushIfOutdated(key, before);
  }

  async listen(entries: readonly ListenEntry[]): Promise<void> {
    for (const { key, md5 } of entries) {
      this.listens.set(documentId(key), md5);
      this.pushIfOutdated(key, this.get(key)?.variant);
    }
  }

  async unlisten(keys: readonly DocumentKey[]): Promise<void> {
    for (const key of keys) this.listens.delete(documentId(key));
  }

  private pushIfOutdated(key: DocumentKey, variantBefore: DocumentVariant | undefined): void {
    if (this.listens.get(documentId(key)) === this.md5At(key) && variantBefore === this.get(key)?.variant) return;
    // One push for each listen: the reader listens again with what it has read.
    if (this.listens.delete(documentId(key))) this.changed.next(key);
  }
}
