import { hasCode, NacosError } from '../common/nacos.error.js';
import { readAllPages } from '../common/paging.js';
import { sortedBy } from '../common/sorted-by.js';
import {
  type AdminTransport,
  type DocumentSummary,
  type FullDocument,
  type ListScope,
  type RevisionContent,
  isDecrypted,
} from '../transport/protocol/admin.js';
import { typeByExtension } from '../transport/protocol/document-type.js';
import { describeDocument, documentId, type DocumentKey, md5Of } from '../transport/protocol/document.js';
import { checkName, matchesPattern, normalizeNamespace } from '../transport/protocol/names.js';
import { type DocumentWrite, ONLY_IF_NEW, type Transport } from '../transport/transport.js';

export interface AdminScope {
  /** Default: the client's. */
  readonly namespace?: string;
  /** Default: the client's for one document or service, and all groups for a list. */
  readonly group?: string;
}

export interface DocumentFilter extends AdminScope {
  /** A name, in which `*` stands for any text. */
  readonly dataId?: string;
}

export type DocumentDraft = Pick<FullDocument, 'content' | 'type' | 'description' | 'encryptedDataKey' | 'attributes'>;

type KeptText = Partial<RevisionContent> & { readonly content: string };

export function resolveScope({ namespace, group }: AdminScope, defaultNamespace: string): ListScope {
  return {
    namespace: checkName('namespace', normalizeNamespace(namespace ?? defaultNamespace)),
    group: group === undefined ? undefined : checkName('group', group),
  };
}

/** Lists documents, and writes them on the condition that nobody else has. `NacosAdmin` and the command share it. */
export class DocumentAdmin {
  private hasCompareAndSet = true;

  constructor(
    readonly transport: Transport,
    private readonly defaultNamespace: string,
    /** Aborts when the client closes. */
    readonly signal: AbortSignal,
  ) {}

  get api(): AdminTransport {
    if (this.transport.admin) return this.transport.admin;
    throw new NacosError('NOT_SUPPORTED', 'NacosAdmin needs a server, and this client has none.');
  }

  async list({ dataId = '*', ...given }: DocumentFilter): Promise<DocumentSummary[]> {
    const scope = resolveScope(given, this.defaultNamespace);
    const all = await readAllPages((page) => this.api.config.listDocuments(scope, page), documentId);
    // MySQL compares names without regard to letter case.
    const found = all.filter((one) => one.group === (scope.group ?? one.group) && matchesPattern(one.dataId, dataId));
    return sortedBy(found, documentId);
  }

  async read(key: DocumentKey): Promise<FullDocument | undefined> {
    return this.api.config.readDocument(key);
  }

  /** Publishes only if the server still holds `expected`, or still has no such document. */
  async replace(key: DocumentKey, draft: DocumentDraft, expected: FullDocument | undefined): Promise<void> {
    // An empty key says that the write must remove the present one.
    const { content, type, encryptedDataKey = expected?.encryptedDataKey && '', description } = draft;
    const attributes = { ...expected?.attributes, ...draft.attributes, desc: description };
    const write = { content, type, encryptedDataKey, attributes };
    // Nacos would create a deleted document again, and an embedded cluster pushes even the text that it rejects.
    if (expected) await this.checkUnchanged(key, expected);
    try {
      await this.publishIf(key, write, expected);
    } catch (error) {
      throw hasCode(error, 'CAS_CONFLICT') ? changedMeanwhile(key) : writeError(key, error);
    }
  }

  /**
   * Publishes a text that the server gave us, from its history or from a gray variant. An existing document keeps its
   * description, tags and app name. It gives `false` if the document already has the text.
   */
  async replaceText(key: DocumentKey, text: KeptText, current?: FullDocument, dryRun = false): Promise<boolean> {
    const { content, md5 = md5Of(content), encryptedDataKey } = text;
    if (md5 === current?.md5) return false;
    if (isDecrypted(key.dataId, content, md5)) {
      const problem = `The server gives that text of ${key.dataId} only decrypted, and it would be stored in the clear.`;
      throw new NacosError(
        'NOT_SUPPORTED',
        `Nothing was published. ${problem} Publish it from an app with the cipher.`,
      );
    }
    const needsDataKey = current ? current.encryptedDataKey !== undefined : key.dataId.startsWith('cipher-');
    if (needsDataKey && encryptedDataKey === undefined) {
      const problem = `This server does not give the data key of that text, so ${key.dataId} could not be decrypted.`;
      throw new NacosError('NOT_SUPPORTED', `Nothing was published. ${problem}`);
    }
    const type = text.type ?? current?.type ?? typeByExtension(key.dataId) ?? 'text';
    const { description, attributes } = current ?? text;
    const draft = { content, type, description, attributes, encryptedDataKey: encryptedDataKey || undefined };
    if (!dryRun) await this.replace(key, draft, current);
    return true;
  }

  /** No version of Nacos can make a deletion conditional, so this compares just before it. */
  async remove(key: DocumentKey, expected: FullDocument): Promise<void> {
    await this.checkUnchanged(key, expected);
    await this.transport.config.remove(key).catch((error: unknown) => Promise.reject(writeError(key, error)));
  }

  private async publishIf(key: DocumentKey, write: DocumentWrite, expected: FullDocument | undefined): Promise<void> {
    const casMd5 = expected?.md5 ?? ONLY_IF_NEW;
    try {
      if (this.hasCompareAndSet) return await this.transport.config.publish(key, { ...write, casMd5 });
    } catch (error) {
      if (!hasCode(error, 'NOT_SUPPORTED')) throw error;
    }
    if (!expected) await this.checkUnchanged(key, undefined);
    await this.transport.config.publish(key, write);
    // The same write without the condition has succeeded, so the server lacks conditions, or only those with a data key.
    if (write.encryptedDataKey === undefined) this.hasCompareAndSet = false;
  }

  private async checkUnchanged(key: DocumentKey, expected: FullDocument | undefined): Promise<void> {
    if ((await this.read(key))?.md5 !== expected?.md5) throw changedMeanwhile(key);
  }
}

function changedMeanwhile(key: DocumentKey): NacosError {
  return new NacosError(
    'CAS_CONFLICT',
    `${describeDocument(key)} was changed on the server a moment ago. That change was not overwritten.`,
  );
}

/** The error of a write, with the document that it concerns. */
export function writeError(key: DocumentKey, error: unknown): unknown {
  if (!(error instanceof NacosError)) return error;
  const permission = `the account needs write permission on the group ${key.group} of the namespace ${key.namespace}`;
  const subject = hasCode(error, 'FORBIDDEN')
    ? `To change ${key.dataId}, ${permission}.`
    : `Cannot change ${describeDocument(key)}.`;
  return new NacosError(error.code, `${subject} ${error.message}`);
}
