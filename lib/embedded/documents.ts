import { ABSENT_MD5, documentId, md5Of, type DocumentKey } from '../protocol/document.js';
import { WireError } from '../protocol/messages.js';
import { normalizeNamespace } from '../protocol/names.js';
import { knownType } from './document-type.js';
import { isStorableName } from './param-check.js';
import { badRequest, Rejection } from './rejection.js';
import type { Cancel } from './timers.js';
import { Watchers } from './watchers.js';

export const MAX_CONTENT_LENGTH = 10 * 1024 * 1024;

export interface DocumentBody {
  readonly content: string;
  readonly type: string;
  readonly encryptedDataKey?: string;
}

export interface ServedDocument extends DocumentBody {
  readonly key: DocumentKey;
  readonly md5: string;
  readonly lastModified: number;
}

export interface Publication {
  content: string;
  type?: string | null;
  casMd5?: string | null;
  encryptedDataKey?: string | null;
  tag?: string | null;
  betaIps?: string | null;
}

/** A lasting store. It tells `Documents.apply` of each change, its own writes included. */
export interface DocumentStorage {
  write(key: DocumentKey, body: DocumentBody, casMd5?: string): Promise<void>;
  remove(key: DocumentKey): Promise<void>;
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

/** The config documents, and who listens to them. */
export class Documents {
  storage?: DocumentStorage;
  private readonly byId = new Map<string, ServedDocument>();
  private readonly listeners = new Watchers();

  get(key: DocumentKey): ServedDocument | undefined {
    return this.byId.get(documentId(key));
  }

  md5Of(key: DocumentKey): string {
    return this.get(key)?.md5 ?? ABSENT_MD5;
  }

  keys(): DocumentKey[] {
    return Array.from(this.byId.values(), ({ key }) => key);
  }

  async publish(key: DocumentKey, { content, casMd5, tag, betaIps, ...rest }: Publication): Promise<void> {
    checkKey(key);
    if (!content.trim()) throw badRequest(`content is blank : ${content}`);
    if (content.length > MAX_CONTENT_LENGTH) throw badRequest(`invalid content, over ${MAX_CONTENT_LENGTH}`);
    // It goes back to HTTP clients in a header.
    if (/[^ -~]/.test(rest.encryptedDataKey ?? '')) throw badRequest('invalid encryptedDataKey');
    // Ignoring these would hand every client what was meant for a few.
    if (tag || betaIps) throw badRequest('The embedded server has no beta or tagged releases.');
    const body = { content, type: knownType(rest.type), encryptedDataKey: rest.encryptedDataKey || undefined };
    if (this.storage) return this.storage.write(key, body, casMd5 || undefined);
    // Nacos creates a missing document whatever the MD5.
    if (casMd5 && this.get(key) && casMd5 !== this.md5Of(key)) throw new CasRejection();
    this.apply(key, body);
  }

  async remove(key: DocumentKey): Promise<void> {
    checkKey(key);
    if (this.storage) return this.storage.remove(key);
    this.apply(key, undefined);
  }

  /** Takes a change that is already stored. Listeners hear of it only if the content differs. */
  apply(key: DocumentKey, body: DocumentBody | undefined): void {
    const id = documentId(key);
    const md5 = body ? md5Of(body.content) : ABSENT_MD5;
    const isChanged = md5 !== this.md5Of(key);
    const lastModified = isChanged ? Date.now() : (this.get(key)?.lastModified ?? 0);
    if (body) this.byId.set(id, { ...body, key, md5, lastModified });
    else this.byId.delete(id);
    if (isChanged) this.listeners.notify(id);
  }

  listen(key: DocumentKey, onChange: () => void): Cancel {
    return this.listeners.add(documentId(key), onChange);
  }

  listenerCount(key: DocumentKey): number {
    return this.listeners.count(documentId(key));
  }
}
