import type { DocumentDraft } from '../../../lib/admin/document-admin.js';
import { forEachConcurrently } from '../../../lib/common/concurrently.js';
import type { DocumentKey } from '../../../lib/transport/protocol/document.js';
import { LEASE_GROUP, matchesPattern } from '../../../lib/transport/protocol/names.js';

/** A document on either side of a pull or a push. */
export type SyncedDocument = DocumentKey & DocumentDraft;

/** Which documents a pull, a diff or a push concerns. It neither reads nor changes any other. */
export interface SyncScope {
  readonly namespaces: readonly string[];
  readonly group?: string;
  /** Data ids, in which `*` stands for any text. */
  readonly only?: readonly string[];
}

export interface SyncObserver {
  progress(task: string, done: number, total: number): void;
  warn(message: string): void;
  /** No further document is started once it aborts. */
  readonly signal: AbortSignal;
}

/** Programs keep their state in these groups. To copy or prune it would break elections and the MCP registry. */
const GROUPS_OF_PROGRAMS = new Set([LEASE_GROUP, 'mcp-server', 'mcp-server-versions', 'mcp-tools']);

const DOCUMENTS_AT_ONCE = 8;

export function isInScope({ namespace, group, dataId }: DocumentKey, scope: SyncScope): boolean {
  return (
    scope.namespaces.includes(namespace) &&
    (scope.group === undefined ? !GROUPS_OF_PROGRAMS.has(group) : group === scope.group) &&
    (scope.only?.some((pattern) => matchesPattern(dataId, pattern)) ?? true)
  );
}

export function forEachDocument<T>(
  task: string,
  items: readonly T[],
  observer: SyncObserver,
  work: (item: T) => Promise<void>,
): Promise<void> {
  let done = 0;
  return forEachConcurrently(items, DOCUMENTS_AT_ONCE, async (item) => {
    observer.signal.throwIfAborted();
    await work(item);
    observer.progress(task, ++done, items.length);
  });
}
