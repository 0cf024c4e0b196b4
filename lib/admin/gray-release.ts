import { NacosError, toNacosError } from '../common/nacos.error.js';
import { waitUntilShown } from '../common/waiting.js';
import {
  type ConfigAdminTransport,
  type GrayVariant,
  isDecrypted,
  type Revision,
} from '../transport/protocol/admin.js';
import { describeDocument, type DocumentKey } from '../transport/protocol/document.js';
import { variantNamed } from '../transport/protocol/gray-rule.js';
import { describeVariant, type DocumentVariant, tagOf } from '../transport/protocol/gray.js';
import { type AdminScope, type DocumentAdmin, writeError } from './document-admin.js';
import { readChanges } from './history.js';

export interface GrayScope extends AdminScope {
  /** The variant for this tag. Default: the beta. */
  readonly tag?: string;
}

export interface PromotionOptions extends GrayScope {
  /** Also if that erases an edit which the base got after the variant, or if the server's history cannot tell. */
  readonly force?: boolean;
  /** Only checks, and gives the result. */
  readonly dryRun?: boolean;
}

export interface PromotionResult {
  /** Set if `force` erased an edit. `unknown` if the server's history cannot tell. */
  readonly erasesEdit?: true | 'unknown';
  readonly variant: DocumentVariant;
  /** Of the text that the base has now. */
  readonly md5: string;
  /** `false` if the base already had that text, so that the variant was only stopped. */
  readonly changed: boolean;
}

export async function readVariant(
  documents: DocumentAdmin,
  key: DocumentKey,
  variant: DocumentVariant,
): Promise<GrayVariant | undefined> {
  if (variant === 'beta') {
    const beta = await documents.api.config.readBeta(key);
    if (!beta || !isDecrypted(key.dataId, beta.content, beta.md5)) return beta;
    throw new NacosError('NOT_SUPPORTED', `The server gives the beta of ${key.dataId} only as decrypted text.`);
  }
  // No admin API up to Nacos 3.0 shows a tagged variant, so this asks as a client with the tag would.
  const stored = await documents.transport.config.read(key, tagOf(variant));
  if (!stored) return undefined;
  if (stored.variant === 'beta') {
    const problem = `This host is in the beta of ${describeDocument(key)}, which hides ${describeVariant(variant)} from it.`;
    throw new NacosError('NOT_SUPPORTED', `${problem} Use another host, or stop the beta first.`);
  }
  const { content, md5, encryptedDataKey } = stored;
  return { ...key, variant, content, md5, encryptedDataKey };
}

export async function promoteVariant(
  documents: DocumentAdmin,
  key: DocumentKey,
  options: PromotionOptions,
): Promise<PromotionResult> {
  const current = await documents.read(key);
  const variant = variantNamed(options.tag);
  const gray = await readVariant(documents, key, variant);
  if (!gray) throw noSuchVariant(key, variant);
  const { md5, content, encryptedDataKey } = gray;
  const erasesEdit = md5 !== current?.md5 && (await isBaseEditedSince(documents.api.config, gray, current?.md5));
  if (erasesEdit && !options.force) {
    const edit = `${describeDocument(key)} was changed after ${describeVariant(variant)}`;
    const message =
      erasesEdit === 'unknown'
        ? `The server's history does not tell whether ${edit}. Check that the variant has all changes, and use force.`
        : `${edit}, and a promotion would erase that. Publish the variant again with that change in it, or use force.`;
    throw new NacosError('CAS_CONFLICT', message);
  }
  const changed = await documents.replaceText(key, { content, md5, encryptedDataKey }, current, options.dryRun);
  const result = { variant, md5, changed, ...(erasesEdit && { erasesEdit }) };
  if (options.dryRun) return result;
  try {
    if (changed) await waitForBase(documents, key, md5);
    await stopVariant(documents, key, variant);
  } catch (error) {
    const { code, message } = toNacosError(error);
    const state = `The base has the new text, but ${describeVariant(variant)} may still be in force. Promote it again.`;
    throw new NacosError(code, `${state} ${message}`);
  }
  return result;
}

/** If a promoted variant stopped before reads show the new base, its clients would go back to the old one for a moment. */
export async function waitForBase({ transport, signal }: DocumentAdmin, key: DocumentKey, md5: string): Promise<void> {
  await waitUntilShown(async () => (await transport.config.readBase(key).catch(() => undefined))?.md5 === md5, signal);
}

export async function stopVariant(documents: DocumentAdmin, key: DocumentKey, variant: DocumentVariant): Promise<void> {
  await documents.transport.config.stopGray(key, variant).catch((error) => Promise.reject(writeError(key, error)));
}

export function noSuchVariant(key: DocumentKey, variant: DocumentVariant): NacosError {
  const missing = variant === 'beta' ? 'beta' : `variant for the tag ${tagOf(variant)}`;
  return new NacosError('DOCUMENT_NOT_FOUND', `${describeDocument(key)} has no ${missing}.`);
}

/** Whether the base had another text when the variant got its own. `unknown` if the history does not have that moment. */
async function isBaseEditedSince(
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
