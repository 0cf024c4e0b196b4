import { documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import type { ServerState } from '../server-state.js';
import type { DocumentEntry } from './views.js';

const EXCERPT_LEAD = 16;
const EXCERPT_LENGTH = 80;

interface ListOptions {
  readonly search?: string;
  readonly withDeleted: boolean;
  readonly isVisible: (key: DocumentKey) => boolean;
}

/** The line with the first match, from shortly before the match. */
function cutExcerpt(content: string, pattern: RegExp): string | undefined {
  const index = content.search(pattern);
  if (index < 0) return undefined;
  const start = Math.max(content.lastIndexOf('\n', index) + 1, index - EXCERPT_LEAD);
  const [line = ''] = content.slice(start, start + EXCERPT_LENGTH).split('\n');
  return line.trim();
}

/** It has the documents that apps listen to in vain too: they show a developer which names to publish. */
export function listDocuments(
  { documents, folderProblems }: ServerState,
  { search = '', withDeleted, isVisible }: ListOptions,
): DocumentEntry[] {
  const pattern = new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i');
  const entries = new Map<string, DocumentEntry>();

  const add = (key: DocumentKey, absence?: DocumentEntry['absence']): void => {
    const document = documents.get(key);
    if ((absence && document) || !isVisible(key)) return;
    // A part of the group's name is not enough: `default` would find every document of DEFAULT_GROUP.
    const isNamed = pattern.test(key.dataId) || key.group.toLowerCase() === search.toLowerCase();
    const excerpt = isNamed
      ? undefined
      : (cutExcerpt(document?.content ?? '', pattern) ?? cutExcerpt(document?.description ?? '', pattern));
    if (!isNamed && excerpt === undefined) return;
    const hasVariants = documents.gray.list(key).length > 0 || undefined;
    const hasBadFile = folderProblems.files.has(documentId(key)) || undefined;
    entries.set(documentId(key), { name: key.dataId, group: key.group, absence, hasVariants, hasBadFile, excerpt });
  };

  for (const key of documents.keys()) add(key);
  for (const key of [...documents.listenedKeys(), ...documents.gray.keys()]) add(key, 'unpublished');
  for (const { key } of folderProblems.files.values()) add(key, 'unpublished');
  if (withDeleted) for (const key of documents.history.keys()) add(key, 'deleted');
  return [...entries.values()];
}
