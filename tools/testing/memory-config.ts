import { type Observable, Subject } from 'rxjs';
import type { Connection } from '../../lib/common/connection.js';
import { defaultType } from '../embedded/document-type.js';
import type { DocumentBody } from '../embedded/documents.js';
import { History } from '../embedded/history.js';
import { type Variant, Variants } from '../embedded/variants.js';
import {
  ABSENT_MD5,
  documentId,
  type DocumentKey,
  md5Of,
  type StoredDocument,
} from '../../lib/transport/protocol/document.js';
import type { ScopedName } from '../../lib/transport/protocol/fuzzy-watch.js';
import {
  type DocumentVariant,
  type GrayIdentity,
  type GrayRule,
  variantOf,
} from '../../lib/transport/protocol/gray.js';
import { casConflict } from '../../lib/transport/server-errors.js';
import type { ConfigTransport, DocumentDetails, DocumentWrite, ListenEntry } from '../../lib/transport/transport.js';

interface MemoryDocument extends StoredDocument {
  readonly description?: string;
}

interface WriteOptions extends Pick<MemoryDocument, 'type' | 'description' | 'encryptedDataKey'> {
  readonly gray?: GrayRule;
}

/** The config side of a server, as a map. */
export class MemoryConfig implements ConfigTransport {
  readonly #documents = new Map<string, MemoryDocument>();
  readonly #variants = new Variants<StoredDocument>();
  readonly #history = new History();
  private readonly listens = new Map<string, string>();
  private readonly changed = new Subject<DocumentKey>();

  readonly changed$: Observable<DocumentKey> = this.changed.asObservable();
  /** Fires after each write, whoever listens. */
  readonly written$ = new Subject<void>();

  constructor(
    readonly connection: Connection,
    private readonly identity: GrayIdentity = {},
  ) {}

  get history(): History {
    return this.#history;
  }

  /** What the app gets: a variant that is meant for it, else the base. */
  get(key: DocumentKey): StoredDocument | undefined {
    return this.#variants.matching(key, this.identity)?.body ?? this.getBase(key);
  }

  getBase(key: DocumentKey): MemoryDocument | undefined {
    return this.#documents.get(documentId(key));
  }

  getVariant(key: DocumentKey, variant: DocumentVariant): Variant<StoredDocument> | undefined {
    return this.#variants.get(key, variant);
  }

  /** With no `content`, it removes the document. */
  set(key: DocumentKey, content: string | undefined, { gray, ...details }: WriteOptions = {}): void {
    const variantBefore = this.get(key)?.variant;
    const document = content === undefined ? undefined : { ...details, content, md5: md5Of(content) };
    if (document && gray) {
      const type = this.getBase(key)?.type ?? document.type;
      this.#variants.set(key, gray, { ...document, type, variant: variantOf(gray) });
    } else {
      this.setBase(key, document);
    }
    this.written$.next();
    this.pushIfOutdated(key, variantBefore);
  }

  /** The MD5 with which the app listens to the document, if it does. */
  listenedMd5Of(key: DocumentKey): string | undefined {
    return this.listens.get(documentId(key));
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

  async read(key: DocumentKey, tag?: string): Promise<StoredDocument | undefined> {
    return tag ? this.getVariant(key, variantOf({ tag }))?.body : this.get(key);
  }

  async readBase(key: DocumentKey): Promise<StoredDocument | undefined> {
    return this.getBase(key);
  }

  async describe(key: DocumentKey): Promise<DocumentDetails | undefined> {
    const base = this.getBase(key);
    return base && { type: base.type, attributes: { desc: base.description } };
  }

  async publish(key: DocumentKey, { content, casMd5, attributes, ...options }: DocumentWrite): Promise<void> {
    const base = this.getBase(key);
    // As on Nacos, a document that does not exist is created whatever the MD5.
    if (casMd5 && base && casMd5 !== base.md5) throw casConflict();
    this.set(key, content, { ...options, description: attributes?.desc || undefined });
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

  private setBase(key: DocumentKey, document: MemoryDocument | undefined): void {
    const bodyOf = (one?: MemoryDocument): DocumentBody | undefined =>
      one && { ...one, type: one.type ?? defaultType(key.dataId) };
    const before = this.getBase(key);
    if (before || document) this.#history.add({ key, author: {}, before: bodyOf(before), after: bodyOf(document) });
    if (document) {
      this.#documents.set(documentId(key), document);
    } else {
      this.#documents.delete(documentId(key));
      this.#variants.deleteAll(key);
    }
  }

  private pushIfOutdated(key: DocumentKey, variantBefore: DocumentVariant | undefined): void {
    if (this.listens.get(documentId(key)) === this.md5At(key) && variantBefore === this.get(key)?.variant) return;
    // One push for each listen: the reader listens again with what it has read.
    if (this.listens.delete(documentId(key))) this.changed.next(key);
  }
}
