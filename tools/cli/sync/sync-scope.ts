import { forEachConcurrently } from '../../../lib/common/concurrently.js';
import type { DocumentKey } from '../../../lib/transport/protocol/document.js';
import { matchesPattern } from '../../../lib/transport/protocol/names.js';
import type { Terminal } from '../terminal.js';

export interface DocumentFilter {
  readonly group?: string;
  /** Data ids, in which `*` stands for any text. */
  readonly only?: readonly string[];
}

/** Which documents a command concerns. It neither reads nor changes any other. */
export interface SyncScope extends DocumentFilter {
  readonly namespaces: readonly string[];
}

/** Nacos's own registries and Dubbo keep their state in these groups. To copy or prune it would break them. */
const GROUPS_OF_PROGRAMS =
  /^(?:mcp-(?:server|server-versions|tools|resources)|agent(?:-version)?|nacos-ai-prompt|(?:skill|agentspec)_.*|nacos_internal|dubbo|mapping)$/;

const DOCUMENTS_AT_ONCE = 16;

/** Such as those of the leases and of the push log. */
export function isOwnGroup(group: string): boolean {
  return /^nacos[-_]nest(?:[-_]|$)/i.test(group);
}

export function isProgramGroup(group: string): boolean {
  return GROUPS_OF_PROGRAMS.test(group);
}

export function matchesFilter({ group, dataId }: DocumentKey, filter: DocumentFilter): boolean {
  return (
    !isOwnGroup(group) &&
    (filter.group === undefined ? !isProgramGroup(group) : group === filter.group) &&
    (filter.only?.some((pattern) => matchesPattern(dataId, pattern)) ?? true)
  );
}

export function isInScope(key: DocumentKey, scope: SyncScope): boolean {
  return scope.namespaces.includes(key.namespace) && matchesFilter(key, scope);
}

/** No further item is started once the command is interrupted. */
export function forEachDocument<T>(
  task: string,
  items: readonly T[],
  terminal: Terminal,
  work: (item: T) => Promise<void>,
): Promise<void> {
  let done = 0;
  return forEachConcurrently(items, DOCUMENTS_AT_ONCE, async (item) => {
    terminal.io.signal.throwIfAborted();
    await work(item);
    terminal.progress(task, ++done, items.length);
  });
}
