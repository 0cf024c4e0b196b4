import { documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import type { Documents } from '../../memory/documents.js';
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
  documents: Documents,
  { search = '', withDeleted, isVisible }: ListOptions,
): DocumentEntry[] {
  const pattern = new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i');
  const entries = new Map<string, DocumentEntry>();

  const add = (key: DocumentKey, absence?: DocumentEntry['absence']): void => {
    const document = documents.get(key);
    if ((absence && document) || !isVisible(key)) return;
    const isNamed = [key.dataId, key.group, document?.description ?? ''].some((text) => pattern.test(text));
    const excerpt = isNamed ? undefined : cutExcerpt(document?.content ?? '', pattern);
    if (!isNamed && excerpt === undefined) return;
    const hasVariants = documents.gray.list(key).length > 0 || undefined;
    entries.set(documentId(key), { name: key.dataId, group: key.group, absence, hasVariants, excerpt });
  };

  for (const key of documents.keys()) add(key);
  for (const key of [...documents.listenedKeys(), ...documents.gray.keys()]) add(key, 'unpublished');
  if (withDeleted) for (const key of documents.history.keys()) add(key, 'deleted');
  return [...entries.values()];
}
