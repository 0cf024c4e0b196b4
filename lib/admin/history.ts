import { quote } from '../common/log.js';
import { NacosError } from '../common/nacos.error.js';
import { pagesOf } from '../common/paging.js';
import type { ConfigAdminTransport, Revision, RevisionContent } from '../transport/protocol/admin.js';
import { describeDocument, type DocumentKey } from '../transport/protocol/document.js';

/** Newest first, up to the one for which `isLast` holds. */
export async function readHistory(
  api: ConfigAdminTransport,
  key: DocumentKey,
  isLast: (revision: Revision, count: number) => boolean,
): Promise<Revision[]> {
  // A new change pushes rows on to the next page, where they are seen twice.
  const byId = new Map<string, Revision>();
  for await (const { items } of pagesOf((page) => api.listRevisions(key, page))) {
    for (const revision of items) {
      if (isLast(revision, byId.set(revision.id, revision).size)) return [...byId.values()];
    }
  }
  return [...byId.values()];
}

export async function readRevision(api: ConfigAdminTransport, key: DocumentKey, id: string): Promise<RevisionContent> {
  // Asked for the id of another document, Nacos answers as if a permission were missing.
  const isWanted = (revision: Revision): boolean => revision.id === id;
  const revision = (await readHistory(api, key, isWanted)).some(isWanted) && (await api.readRevision(key, id));
  if (revision) return revision;
  throw new NacosError('DOCUMENT_NOT_FOUND', `The history of ${describeDocument(key)} has no change ${quote(id)}.`);
}

export async function findChangeToUndo(api: ConfigAdminTransport, key: DocumentKey): Promise<string> {
  const isOfBase = ({ isGray }: Revision): boolean => !isGray;
  const latest = (await readHistory(api, key, isOfBase)).find(isOfBase);
  if (latest && latest.action !== 'created') return latest.id;
  const why = latest ? 'its latest change created it' : 'it has no history';
  throw new NacosError('DOCUMENT_NOT_FOUND', `There is nothing to undo for ${describeDocument(key)}: ${why}.`);
}
