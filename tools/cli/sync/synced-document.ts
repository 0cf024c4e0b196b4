import type { FullDocument } from '../../../lib/transport/protocol/admin.js';
import { type DocumentKey, md5Of } from '../../../lib/transport/protocol/document.js';
import { type AttributeName, normalizeTags } from '../../embedded/folder/attributes-file.js';
import { normalizeText, type SavedDocument } from '../../embedded/folder/document-file.js';
import { defaultType, type DocumentBody } from '../../memory/document-type.js';

/** A text with all its attributes. */
export type SyncedDocument = DocumentKey & DocumentBody;

export interface LocalDocument extends DocumentKey, SavedDocument {
  /** Relative to the folder, with forward slashes. */
  readonly path: string;
}

export interface RemoteDocument extends SyncedDocument {
  readonly fingerprint: string;
  /** `FINGERPRINT.TIME`. The fingerprint alone would mistake a rollback for the state before the bad edit. */
  readonly version: string;
  /** Missing for a document of an export. */
  readonly stored?: FullDocument;
}

/** In place of the time, where that is not known. */
export const ANY_TIME = 'any';
export const HASH_LENGTH = 16;

/** A byte order mark and CRLF line ends make no difference. It is stored, so it must never change. */
export function takeFingerprint({ content, type, description, encryptedDataKey, tags, appName }: DocumentBody): string {
  const fields = [md5Of(normalizeText(content)), type, description ?? '', encryptedDataKey ?? ''];
  if (tags || appName) fields.push(tags ?? '', appName ?? '');
  return md5Of(JSON.stringify(fields)).slice(0, HASH_LENGTH);
}

/** All that an export or `synced.json` knows of a version. */
export function toTimelessVersion(body: DocumentBody): string {
  return `${takeFingerprint({ ...body, tags: '', appName: '' })}.${ANY_TIME}`;
}

export function toRemoteDocument(stored: FullDocument): RemoteDocument {
  const { dataId, group, namespace, content, type, encryptedDataKey, description = '', modifiedAt } = stored;
  const { config_tags: tags = '', appName = '' } = stored.attributes ?? {};
  const body = { content, type, encryptedDataKey, description, tags: normalizeTags(tags), appName };
  const fingerprint = takeFingerprint(body);
  const version = `${fingerprint}.${modifiedAt?.getTime() ?? 0}`;
  return { dataId, group, namespace, ...body, fingerprint, version, stored };
}

/**
 * What `target` becomes when the file replaces it. An attribute that the folder does not state stays as it is, unless it
 * is in `statedBefore`. So a revert takes back an attribute that its commit added.
 */
export function layOver(
  local: LocalDocument,
  target?: DocumentBody,
  statedBefore: readonly string[] = [],
): SyncedDocument {
  const { dataId, group, namespace, stated } = local;
  const pick = (name: AttributeName): string | undefined =>
    stated[name] ?? (statedBefore.includes(name) ? undefined : target?.[name]);
  const sameText = target && normalizeText(local.content) === normalizeText(target.content) ? target : undefined;
  return {
    dataId,
    group,
    namespace,
    content: (sameText ?? local).content,
    encryptedDataKey: local.encryptedDataKey ?? sameText?.encryptedDataKey,
    type: pick('type') ?? defaultType(dataId),
    description: pick('description'),
    tags: pick('tags'),
    appName: pick('appName'),
  };
}
