import { ABSENT_MD5, documentId, md5Of, type DocumentKey } from '../../lib/transport/protocol/document.js';
import type { DocumentVariant, GrayIdentity } from '../../lib/transport/protocol/gray.js';
import { WireError } from '../../lib/transport/protocol/messages.js';
import { normalizeNamespace } from '../../lib/transport/protocol/names.js';
import { knownType } from './document-type.js';
import { GrayReleases, ruleOf } from './gray-releases.js';
import { History, type Author } from './history.js';
import { isStorableName } from './param-check.js';
import { badRequest, Rejection } from './rejection.js';
import type { Cancel } from './timers.js';
import { Watchers, type ClientInfo } from './watchers.js';

export const MAX_CONTENT_LENGTH = 10 * 1024 * 1024;
const MAX_DESCRIPTION_LENGTH = 128;

export interface DocumentBody {
  readonly content: string;
  readonly type: string;
  readonly encryptedDataKey?: string;
  readonly description?: string;
}

export interface ServedDocument extends DocumentBody {
  readonly key: DocumentKey;
  readonly md5: string;
  readonly lastModified: number;
  readonly variant?: DocumentVariant;
}

export interface Publication {
  content: string;
  type?: string | null;
  casMd5?: string | null;
  encryptedDataKey?: string | null;
  /** As on Nacos, a publish without it erases the description. */
  desc?: string | null;
  tag?: string | null;
  betaIps?: string | null;
}

/** A client that listens to a document, and the MD5 of the text that it holds. */
export interface Listener extends ClientInfo {
  readonly md5: string;
  readonly identity: GrayIdentity;
}

/** A persistent store. It calls `Documents.apply` for each change, also for its own writes. */
export interface DocumentStorage {
  write(key: DocumentKey, body: DocumentBody, author: Author, casMd5?: string): Promise<void>;
  remove(key: DocumentKey, author: Author): Promise<void>;
}

export class CasRejection extends Rejection {
  constructor() {
    super(WireError.failed, 'Cas publish fail, server md5 may have changed.');
  }
}

export function documentKeyOf(wire: { dataId: string; group: string; tenant?: string | null }): DocumentKey {
  return { dataId: wire.dataId, group: wire.group, namespace: normalizeNamespace(wire.tenant?.trim()) };
}

export function checkKey({ dataId, group, namespace }: DocumentKey): void {
  if (!isStorableName(dataId)) throw badRequest(`invalid dataId : ${dataId}`);
  if (!isStorableName(group)) throw badRequest(`invalid group : ${group}`);
  if (!isStorableName(namespace)) throw badRequest('invalid tenant');
}

function isSameBody(a: DocumentBody | undefined, b: DocumentBody | undefined): boolean {
  return (['content', 'type', 'encryptedDataKey', 'description'] as const).every((field) => a?.[field] === b?.[field]);
}

/** The config documents, their history, and who listens to them. */
export class Documents {
  storage?: DocumentStorage;
  /** Called when a document is created or removed. */
  onPresence?: (key: DocumentKey, exists: boolean) => void;
  readonly history = new History();
  /** Namespaces that exist even while they are empty. */
  readonly createdNamespaces = new Set<string>();
  readonly gray = new GrayReleases((key) => this.listeners.notify(key));
  private readonly byId = new Map<string, ServedDocument>();
  private readonly listeners = new Watchers<DocumentKey, Listener>(documentId);

  get(key: DocumentKey): ServedDocument | undefined {
    return this.byId.get(documentId(key));
  }

  /** What a client gets: a variant that is meant for it, with the type of the base, or else the base. */
  servedTo(key: DocumentKey, client: GrayIdentity): ServedDocument | undefined {
    const [base, variant] = [this.get(key), this.gray.matching(key, client)];
    return variant ? { ...variant, type: base?.type ?? variant.type } : base;
  }

  /** Without `client`, that of the base. */
  md5Of(key: DocumentKey, client: GrayIdentity = {}): string {
    return this.servedTo(key, client)?.md5 ?? ABSENT_MD5;
  }

  keys(): DocumentKey[] {
    return Array.from(this.byId.values(), ({ key }) => key);
  }

  /** In the order of their creation. */
  list(namespace: string): ServedDocument[] {
    return [...this.byId.values()].filter(({ key }) => key.namespace === namespace);
  }

  async publish(key: DocumentKey, publication: Publication, author: Author = {}): Promise<void> {
    const { content, casMd5, tag, betaIps, desc, ...rest } = publication;
    checkKey(key);
    if (!content.trim()) throw badRequest(`content is blank : ${content}`);
    if (content.length > MAX_CONTENT_LENGTH) throw badRequest(`invalid content, over ${MAX_CONTENT_LENGTH}`);
    // It goes back to HTTP clients in a header.
    if (/[^ -~]/.test(rest.encryptedDataKey ?? '')) throw badRequest('invalid encryptedDataKey');
    if (desc && desc.length > MAX_DESCRIPTION_LENGTH) throw badRequest('invalid desc');
    const rule = ruleOf({ betaIps, tag });
    const body = {
      content,
      type: knownType(rest.type),
      encryptedDataKey: rest.encryptedDataKey || undefined,
      description: desc || undefined,
    };
    if (rule) {
      if (casMd5) throw badRequest('The embedded server takes no casMd5 for a gray release.');
      return this.gray.publish(key, rule, body);
    }
    if (this.storage) return this.storage.write(key, body, author, casMd5 || undefined);
    // Nacos creates a missing document whatever the MD5.
    if (casMd5 && this.get(key) && casMd5 !== this.md5Of(key)) throw new CasRejection();
    this.apply(key, body, author);
  }

  async remove(key: DocumentKey, author: Author = {}): Promise<void> {
    checkKey(key);
    if (this.storage) return this.storage.remove(key, author);
    this.apply(key, undefined, author);
  }

  /** Takes a change that is already stored. Listeners are notified only if the content differs. */
  apply(key: DocumentKey, body: DocumentBody | undefined, author?: Author): void {
    const id = documentId(key);
    const before = this.byId.get(id);
    // Nacos records every publish. A file that is only read again is no change.
    const isRevision = !isSameBody(before, body) || (author && body);
    if (isRevision) this.history.add({ key, author: author ?? {}, before, after: body });
    const md5 = body ? md5Of(body.content) : ABSENT_MD5;
    const isChanged = md5 !== this.md5Of(key);
    const lastModified = isChanged ? Date.now() : (this.get(key)?.lastModified ?? 0);
    if (body) this.byId.set(id, { ...body, key, md5, lastModified });
    else this.byId.delete(id);
    if (Boolean(before) !== Boolean(body)) this.onPresence?.(key, body !== undefined);
    // Nacos serves no variant of a document that has been removed.
    const hadVariants = !body && this.gray.dropAll(key);
    if (isChanged || hadVariants) this.listeners.notify(key);
  }

  listen(key: DocumentKey, onChange: () => void, describe: () => Listener): Cancel {
    return this.listeners.add(key, onChange, describe);
  }

  /** The documents that have a listener, whether they exist or not. */
  listenedKeys(): DocumentKey[] {
    return this.listeners.keys();
  }

  listenersOf(key: DocumentKey): Listener[] {
    return this.listeners.list(key);
  }

  listenerCount(key: DocumentKey): number {
    return this.listeners.count(key);
  }
}
