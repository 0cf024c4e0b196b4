import { quote } from '../common/log.js';
import { hasCode, NacosError } from '../common/nacos.error.js';
import { readPages } from '../common/paging.js';
import type { ConfigAdminTransport, Revision, RevisionContent } from '../transport/protocol/admin.js';
import { describeDocument, type DocumentKey } from '../transport/protocol/document.js';
import { describeVariant, type DocumentVariant } from '../transport/protocol/gray.js';
import type { AdminScope, DocumentAdmin } from './document-admin.js';

export interface RollbackOptions extends AdminScope {
  /** The id of a change. Default: the latest one that changed the text, which is then undone. */
  readonly revision?: string;
  /** Also during a gray release, whose clients then keep their variant. */
  readonly force?: boolean;
  /** Only checks, and gives the result. */
  readonly dryRun?: boolean;
}

export interface RollbackResult {
  /** The change whose text the document has now. */
  readonly revision: string;
  readonly md5: string;
  /** `false` if the document already had that text, so that nothing was published. */
  readonly changed: boolean;
}

/** Newest first. A page is asked for when its turn comes. */
export async function* readChanges(api: ConfigAdminTransport, key: DocumentKey): AsyncGenerator<Revision> {
  // A new change pushes rows on to the next page, where they are seen twice.
  const seen = new Set<string>();
  for await (const { items } of readPages((page) => api.listRevisions(key, page))) {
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

export async function rollBack(
  documents: DocumentAdmin,
  key: DocumentKey,
  options: RollbackOptions,
): Promise<RollbackResult> {
  const api = documents.api.config;
  // Before the history, so that an edit between the two reads fails the write.
  const current = await documents.read(key);
  const variants = options.force ? [] : await listVariants(api, key);
  if (variants.length > 0) {
    const cure = 'End it with stopGray or "config gray stop". With force, only the base is rolled back.';
    throw new NacosError('CAS_CONFLICT', `${describeRelease(key, variants)} A rollback would not reach it. ${cure}`);
  }
  const revision = await (options.revision === undefined
    ? findChangeToUndo(api, key, current?.md5)
    : readRevision(api, key, String(options.revision)));
  if (revision.isGray) {
    const message = `The change ${revision.id} belongs to a gray variant, and not to the document itself.`;
    throw new NacosError('INVALID_ARGUMENT', message);
  }
  const changed = await documents.replaceText(key, revision, current, options.dryRun);
  return { revision: revision.id, md5: revision.md5, changed };
}

/** The latest change that replaced another text than the present one. Nacos also records a publish of the same text. */
async function findChangeToUndo(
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

export function describeRelease(key: DocumentKey, variants: readonly DocumentVariant[]): string {
  return `${describeDocument(key)} is in a gray release: ${variants.map(describeVariant).join(', ')}.`;
}
