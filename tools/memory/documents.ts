import { ABSENT_MD5, documentId, md5Of, type DocumentKey } from '../../lib/transport/protocol/document.js';
import { type GrayIdentity, toGrayName } from '../../lib/transport/protocol/gray.js';
import { WireError } from '../../lib/transport/protocol/messages.js';
import { normalizeNamespace } from '../../lib/transport/protocol/names.js';
import { isStorableName } from './checks.js';
import { type DocumentBody, knownType, type ServedDocument } from './document-type.js';
import { GrayReleases, parseRule, type StoredVariant } from './gray-releases.js';
import { History, type Author } from './history.js';
import { badRequest, Refusal } from './refusal.js';
import { Watchers, type Cancel, type ClientInfo } from './watchers.js';

export const MAX_CONTENT_LENGTH = 10 * 1024 * 1024;
const MAX_DESCRIPTION_LENGTH = 128;
const MAX_DATA_ID_LENGTH = 255;

export interface Publication {
  content: string;
  type?: string | null;
  casMd5?: string | null;
  encryptedDataKey?: string | null;
  /** As on Nacos, a publish without it erases the description. */
  desc?: string | null;
  /** As on Nacos, a publish without these two keeps them, and the empty text erases them. */
  config_tags?: string | null;
  appName?: string | null;
  tag?: string | null;
  betaIps?: string | null;
}

/** A client that listens to a document, and the MD5 of the text that it holds. */
export interface ListeningClient extends ClientInfo {
  readonly md5: string;
  readonly identity: GrayIdentity;
}

/**
 * Throws if the document is no longer the one that the writer saw. A store calls it when the write's turn has come,
 * and also refuses such a write if it holds something that it does not serve.
 */
export type WriteGuard = () => void;

/** A persistent store. It calls `Documents.apply` for each change, also for its own writes. */
export interface DocumentStorage {
  write(key: DocumentKey, body: DocumentBody, author: Author, casMd5?: string, guard?: WriteGuard): Promise<void>;
  remove(key: DocumentKey, author: Author, guard?: WriteGuard): Promise<void>;
}

export class CasRefusal extends Refusal {
  constructor() {
    super(WireError.failed, 'Cas publish fail, server md5 may have changed.');
  }
}

export function toDocumentKey(wire: { dataId: string; group: string; tenant?: string | null }): DocumentKey {
  return { dataId: wire.dataId, group: wire.group, namespace: normalizeNamespace(wire.tenant?.trim()) };
}

export function checkKey({ dataId, group, namespace }: DocumentKey): void {
  if (!isStorableName(dataId)) throw badRequest(`invalid dataId : ${dataId}`);
  if (!isStorableName(group)) throw badRequest(`invalid group : ${group}`);
  if (!isStorableName(namespace)) throw badRequest('invalid tenant');
}

function isSameBody(a: DocumentBody | undefined, b: DocumentBody | undefined): boolean {
  return (['content', 'type', 'encryptedDataKey', 'description', 'tags', 'appName'] as const).every(
    (field) => a?.[field] === b?.[field],
  );
}

/** The config documents, their history, and who listens to them. */
export class Documents {
  storage?: DocumentStorage;
  /** Each is called after every write to any document. */
  readonly observers = new Set<(key: DocumentKey) => void>();
  readonly history = new History();
  readonly gray = new GrayReleases((key) => this.onVariantsChanged(key));
  /** By document: its variants as the history last saw them. */
  private readonly recordedVariants = new Map<string, StoredVariant[]>();
  /** The removed documents whose variants are left. As on Nacos, those are kept, and not served until the next write. */
  private readonly withHiddenVariants = new Set<string>();
  private readonly byId = new Map<string, ServedDocument>();
  private readonly listeners = new Watchers<DocumentKey, ListeningClient>(documentId);

  /** `onPresence` is called when a document is created or removed. */
  constructor(private readonly onPresence: (key: DocumentKey, exists: boolean) => void) {}

  get(key: DocumentKey): ServedDocument | undefined {
    return this.byId.get(documentId(key));
  }

  /** What a client gets: a variant that is meant for it, with the type of the base, or else the base. */
  servedTo(key: DocumentKey, client: GrayIdentity): ServedDocument | undefined {
    const [base, variant] = [this.get(key), this.gray.matching(key, client)];
    return variant && !this.withHiddenVariants.has(documentId(key))
      ? { ...variant, type: base?.type ?? variant.type }
      : base;
  }

  /** A tag in the request does not fall back to the base, as the client's own tag does. */
  query(key: DocumentKey, client: GrayIdentity, tag?: string): ServedDocument | undefined {
    const document = this.servedTo(key, { ...client, tag: tag ?? client.tag });
    return tag && !document?.variant ? undefined : document;
  }

  /** Without `client`, that of the base. */
  servedMd5(key: DocumentKey, client: GrayIdentity = {}): string {
    return this.servedTo(key, client)?.md5 ?? ABSENT_MD5;
  }

  keys(): DocumentKey[] {
    return Array.from(this.byId.values(), ({ key }) => key);
  }

  /** In the order of their creation. */
  list(namespace: string): ServedDocument[] {
    return [...this.byId.values()].filter(({ key }) => key.namespace === namespace);
  }

  async publish(key: DocumentKey, publication: Publication, author: Author = {}, guard?: WriteGuard): Promise<void> {
    const { content, casMd5, tag, betaIps, desc, ...rest } = publication;
    checkKey(key);
    if (!content.trim()) throw badRequest(`content is blank : ${content}`);
    if (content.length > MAX_CONTENT_LENGTH) throw badRequest(`invalid content, over ${MAX_CONTENT_LENGTH}`);
    // It goes back to HTTP clients in a header.
    if (/[^ -~]/.test(rest.encryptedDataKey ?? '')) throw badRequest('invalid encryptedDataKey');
    if (desc && desc.length > MAX_DESCRIPTION_LENGTH) throw badRequest(`too long desc, over ${MAX_DESCRIPTION_LENGTH}`);
    // The validation filter lets one more character through than the table holds.
    if (key.dataId.length > MAX_DATA_ID_LENGTH) throw badRequest("Data too long for column 'data_id'");
    const rule = parseRule({ betaIps, tag });
    const body = {
      content,
      type: knownType(rest.type),
      encryptedDataKey: rest.encryptedDataKey || undefined,
      description: desc || undefined,
      tags: (rest.config_tags ?? this.get(key)?.tags) || undefined,
      appName: (rest.appName ?? this.get(key)?.appName) || undefined,
    };
    guard?.();
    if (rule) {
      if (casMd5) throw badRequest('The embedded server takes no casMd5 for a gray release.');
      return this.gray.publish(key, rule, body, this.get(key)?.content);
    }
    if (this.storage) return this.storage.write(key, body, author, casMd5 || undefined, guard);
    // Nacos creates a missing document whatever the MD5.
    if (casMd5 && this.get(key) && casMd5 !== this.servedMd5(key)) throw new CasRefusal();
    this.apply(key, body, author);
  }

  async remove(key: DocumentKey, author: Author = {}, guard?: WriteGuard): Promise<void> {
    checkKey(key);
    guard?.();
    if (this.storage) await this.storage.remove(key, author, guard);
    else this.apply(key, undefined, author);
    // A writer with a guard has seen the variants, and ends them too. A client's removal leaves them.
    if (guard) for (const { name } of this.gray.list(key)) this.gray.stop(key, toGrayName(name));
  }

  /** Takes a change that is already stored. Listeners are notified only if the content differs. */
  apply(key: DocumentKey, body: DocumentBody | undefined, author?: Author): void {
    const id = documentId(key);
    const before = this.byId.get(id);
    // Nacos records every publish. A file that is only read again is no change.
    const isRevision = !isSameBody(before, body) || (author && body);
    if (isRevision) this.history.add({ key, author: author ?? {}, before, after: body });
    const md5 = body ? md5Of(body.content) : ABSENT_MD5;
    const isChanged = md5 !== this.servedMd5(key);
    const lastModified = isChanged ? Date.now() : (this.get(key)?.lastModified ?? 0);
    if (body) this.byId.set(id, { ...body, key, md5, lastModified });
    else this.byId.delete(id);
    if (Boolean(before) !== Boolean(body)) this.onPresence(key, body !== undefined);
    const hidesVariants = !body && this.gray.list(key).length > 0;
    if (hidesVariants) this.withHiddenVariants.add(id);
    else this.withHiddenVariants.delete(id);
    if (isChanged || hidesVariants) this.listeners.notify(key);
    for (const observer of this.observers) observer(key);
  }

  listen(key: DocumentKey, onChange: () => void, describe: () => ListeningClient): Cancel {
    return this.listeners.add(key, onChange, describe);
  }

  /** The documents that have a listener, whether they exist or not. */
  listenedKeys(): DocumentKey[] {
    return this.listeners.keys();
  }

  listListeners(key: DocumentKey): ListeningClient[] {
    return this.listeners.list(key);
  }

  private onVariantsChanged(key: DocumentKey): void {
    const id = documentId(key);
    const lists = [this.recordedVariants.get(id) ?? [], this.gray.list(key)] as const;
    for (const variant of new Set(lists.flat().map(({ name }) => name))) {
      const [before, after] = lists.map((list) => list.find(({ name }) => name === variant)?.body);
      if (before === after) continue;
      this.history.add({ key, author: {}, variant, before, after });
      if (after) this.withHiddenVariants.delete(id);
    }
    if (lists[1].length > 0) this.recordedVariants.set(id, lists[1]);
    else this.recordedVariants.delete(id);
    this.listeners.notify(key);
  }
}
