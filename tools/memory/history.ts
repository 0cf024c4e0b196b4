import { documentId, type DocumentKey } from '../../lib/transport/protocol/document.js';
import type { DocumentVariant } from '../../lib/transport/protocol/gray.js';
import type { DocumentBody } from './document-type.js';

/** Who made a change. A saved file has neither. */
export interface Author {
  readonly username?: string;
  readonly ip?: string;
}

/** One change of a document. `before` is missing for a creation, and `after` for a deletion. */
export interface HistoryEntry {
  readonly id: number;
  readonly key: DocumentKey;
  readonly action: 'created' | 'updated' | 'deleted';
  readonly at: number;
  readonly author: Author;
  /** Set for a change of a gray variant. */
  readonly variant?: DocumentVariant;
  readonly before?: DocumentBody;
  readonly after?: DocumentBody;
}

type NewEntry = Omit<HistoryEntry, 'id' | 'action' | 'at'>;

const MAX_REVISIONS_PER_DOCUMENT = 1000;
const MAX_REVISIONS = 100_000;
const MAX_CHARACTERS = 32 * 1024 * 1024;

function nameAction({ before, after }: NewEntry): HistoryEntry['action'] {
  if (!before) return 'created';
  return after ? 'updated' : 'deleted';
}

/** Counts only the replaced text. The new text is shared with the document, or with the next revision. */
function countCharacters({ before }: HistoryEntry): number {
  return before?.content.length ?? 0;
}

/** The latest changes, in memory. Past a limit, the oldest ones are dropped. */
export class History {
  /** Oldest first, as are the lists of each document. */
  private readonly byId = new Map<number, HistoryEntry>();
  private readonly byDocument = new Map<string, HistoryEntry[]>();
  private lastId = 0;
  private oldestId = 1;
  private characters = 0;

  add(change: NewEntry): void {
    const revision = { ...change, id: ++this.lastId, action: nameAction(change), at: Date.now() };
    const revisions = this.byDocument.get(documentId(change.key)) ?? [];
    this.byDocument.set(documentId(change.key), revisions);
    revisions.push(revision);
    this.byId.set(revision.id, revision);
    this.characters += countCharacters(revision);

    if (revisions.length > MAX_REVISIONS_PER_DOCUMENT) this.dropOldest(change.key);
    while (this.byId.size > MAX_REVISIONS || this.characters > MAX_CHARACTERS) {
      const oldest = this.byId.get(this.oldestId++);
      if (oldest) this.dropOldest(oldest.key);
    }
  }

  /** The documents that have a history, the deleted ones included. */
  keys(): DocumentKey[] {
    return [...this.byDocument.values()].flatMap((entries) => entries.find(({ variant }) => !variant)?.key ?? []);
  }

  /** The changes of the base, newest first. */
  list(key: DocumentKey): HistoryEntry[] {
    return this.listWithVariants(key).filter(({ variant }) => !variant);
  }

  listWithVariants(key: DocumentKey): HistoryEntry[] {
    return this.byDocument.get(documentId(key))?.toReversed() ?? [];
  }

  get(key: DocumentKey, id: number): HistoryEntry | undefined {
    const revision = this.byId.get(id);
    return revision && documentId(revision.key) === documentId(key) ? revision : undefined;
  }

  private dropOldest(key: DocumentKey): void {
    const revisions = this.byDocument.get(documentId(key))!;
    const oldest = revisions.shift()!;
    if (revisions.length === 0) this.byDocument.delete(documentId(key));
    this.byId.delete(oldest.id);
    this.characters -= countCharacters(oldest);
  }
}
