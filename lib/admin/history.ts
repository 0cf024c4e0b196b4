import { quote } from '../common/log.js';
import { hasCode, NacosError } from '../common/nacos.error.js';
import { pagesOf } from '../common/paging.js';
import type { ConfigAdminTransport, GrayVariant, Revision, RevisionContent } from '../transport/protocol/admin.js';
import { describeDocument, type DocumentKey } from '../transport/protocol/document.js';
import type { DocumentVariant } from '../transport/protocol/gray.js';

/** Newest first. A page is asked for when its turn comes. */
export async function* readChanges(api: ConfigAdminTransport, key: DocumentKey): AsyncGenerator<Revision> {
  // A new change pushes rows on to the next page, where they are seen twice.
  const seen = new Set<string>();
  for await (const { items } of pagesOf((page) => api.listRevisions(key, page))) {
    yield* items.filter(({ id }) => !seen.has(id));
    for (const { id } of items) seen.add(id);
  }
}

export async function readRevision(api: ConfigAdminTransport, key: DocumentKey, id: string): Promise<RevisionContent> {
  // Asked for the id of another document, Nacos answers as if a permission were missing.
  for await (const change of readChanges(api, key)) {
    const revision = change.id === id && (await api.readRevision(key, id));
    if (revision) return revision;
  }
  throw new NacosError('DOCUMENT_NOT_FOUND', `The history of ${describeDocument(key)} has no change ${quote(id)}.`);
}

/** The latest change that replaced another text than the present one. Nacos also records a publish of the same text. */
export async function findChangeToUndo(
  api: ConfigAdminTransport,
  key: DocumentKey,
  presentMd5?: string,
): Promise<RevisionContent> {
  for await (const { id, action, isGray } of readChanges(api, key)) {
    if (isGray) continue;
    if (action === 'created') break;
    const revision = await api.readRevision(key, id);
    if (revision && revision.md5 !== presentMd5) return revision;
  }
  const message = `There is nothing to undo for ${describeDocument(key)}: the history has no earlier text of it.`;
  throw new NacosError('DOCUMENT_NOT_FOUND', message);
}

/** No API lists the tagged variants. Since Nacos 2.5, the history tells when each one starts and stops. */
export async function listVariants(api: ConfigAdminTransport, key: DocumentKey): Promise<DocumentVariant[]> {
  const isRunning = new Map<DocumentVariant, boolean>();
  try {
    isRunning.set('beta', (await api.readBeta(key)) !== undefined);
  } catch (error) {
    // A Nacos 2.5 cluster on embedded storage always fails at that read. The history then tells of the beta too.
    if (!hasCode(error, 'SERVER_ERROR')) throw error;
  }
  for await (const change of readChanges(api, key)) {
    // The list of Nacos 3 leaves the name out.
    const variant = change.isGray && (change.variant ?? (await api.readRevision(key, change.id))?.variant);
    if (variant && !isRunning.has(variant)) isRunning.set(variant, change.action !== 'deleted');
  }
  return [...isRunning.keys()].filter((variant) => isRunning.get(variant));
}

/** Whether the base had another text when the variant got its own. `unknown` if the history does not have that moment. */
export async function isBaseEditedSince(
  api: ConfigAdminTransport,
  gray: GrayVariant,
  presentMd5?: string,
): Promise<boolean | 'unknown'> {
  let firstEdit: Revision | undefined;
  for await (const change of readChanges(api, gray)) {
    if (!change.isGray) firstEdit = change;
    const replaced = change.isGray ? await api.readRevision(gray, change.id) : undefined;
    // A change that kept the text only gave it to more addresses.
    if (replaced?.variant !== gray.variant || (change.action === 'updated' && replaced.md5 === gray.md5)) continue;
    if (!firstEdit) return false;
    return firstEdit.action === 'created' || (await api.readRevision(gray, firstEdit.id))?.md5 !== presentMd5;
  }
  return 'unknown';
}
