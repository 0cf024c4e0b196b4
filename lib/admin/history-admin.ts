import { quote } from '../common/log.js';
import { NacosError } from '../common/nacos.error.js';
import { checkInput, integerIn } from '../common/option-schemas.js';
import { pagesOf } from '../common/paging.js';
import type { Revision, RevisionContent } from '../transport/protocol/admin.js';
import { describeDocument, type DocumentKey, md5Of } from '../transport/protocol/document.js';
import type { ConfigAdminTransport } from '../transport/admin/admin-transport.js';
import type { RollbackResult } from './admin.types.js';
import type { DocumentAdmin } from './document-admin.js';

export class HistoryAdmin {
  constructor(
    private readonly transport: ConfigAdminTransport,
    private readonly documents: DocumentAdmin,
  ) {}

  async list(key: DocumentKey, limit?: number): Promise<Revision[]> {
    if (limit !== undefined) checkInput(integerIn(1, Number.MAX_SAFE_INTEGER), limit, 'The limit');
    const revisions: Revision[] = [];
    for await (const revision of this.newestFirst(key)) {
      revisions.push(revision);
      if (revisions.length === limit) break;
    }
    return revisions;
  }

  async read(key: DocumentKey, id: string): Promise<RevisionContent> {
    // Asked for the id of another document, Nacos answers as if a permission were missing.
    const listed = await this.find(key, (revision) => revision.id === String(id));
    const revision = listed && (await this.transport.readRevision(key, listed.id));
    if (revision) return revision;
    throw new NacosError(
      'DOCUMENT_NOT_FOUND',
      `The history of ${describeDocument(key)} has no change ${quote(String(id))}.`,
    );
  }

  async rollback(key: DocumentKey, id?: string): Promise<RollbackResult> {
    // Before the history, so that an edit between the two reads fails the write.
    const current = await this.documents.read(key);
    const revision = await this.read(key, id ?? (await this.latestUndoable(key)));
    if (revision.isGray) {
      throw new NacosError(
        'INVALID_ARGUMENT',
        `The change ${revision.id} belongs to a gray variant, and not to the document itself.`,
      );
    }
    const changed = await this.documents.replaceText(key, revision, current);
    return { revision: revision.id, md5: md5Of(revision.content), changed };
  }

  private async latestUndoable(key: DocumentKey): Promise<string> {
    const latest = await this.find(key, ({ isGray }) => !isGray);
    if (latest && latest.action !== 'created') return latest.id;
    const why = latest ? 'its latest change created it' : 'it has no history';
    throw new NacosError('DOCUMENT_NOT_FOUND', `There is nothing to undo for ${describeDocument(key)}: ${why}.`);
  }

  private async find(key: DocumentKey, isWanted: (revision: Revision) => boolean): Promise<Revision | undefined> {
    for await (const revision of this.newestFirst(key)) if (isWanted(revision)) return revision;
    return undefined;
  }

  /** A new change pushes rows on to the next page, where they would be seen twice. */
  private async *newestFirst(key: DocumentKey): AsyncGenerator<Revision> {
    const seen = new Set<string>();
    for await (const { items } of pagesOf((page) => this.transport.listRevisions(key, page))) {
      for (const revision of items) {
        if (!seen.has(revision.id)) yield revision;
        seen.add(revision.id);
      }
    }
  }
}
