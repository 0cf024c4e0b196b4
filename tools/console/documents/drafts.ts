// Unpublished edits. They outlive a visit to another view, a reload and an expired login.
import { useLayoutEffect, useState } from 'preact/hooks';
import type { VersionView } from '../../embedded/console/views.js';
import type { Params } from '../api.js';

/** Only the fields that the user changed, so that the others follow the server. */
export interface Draft extends Partial<VersionView> {
  /** The server's text when the user began to change it. */
  readonly base?: string;
}

const PREFIX = 'nacos.draft.v1.';

const drafts = new Map<string, Draft>();
const watchers = new Set<() => void>();

for (const [key, json] of Object.entries<string>(sessionStorage)) {
  if (key.startsWith(PREFIX)) drafts.set(key, JSON.parse(json) as Draft);
}

// The drafts end with the tab.
addEventListener('beforeunload', (event) => {
  if (hasDrafts()) event.preventDefault();
});

function keyOf({ tenant, group, dataId }: Params): string {
  return PREFIX + JSON.stringify([tenant, group, dataId]);
}

function store(key: string, draft: Draft | undefined): void {
  if (draft) drafts.set(key, draft);
  else drafts.delete(key);
  sessionStorage.removeItem(key);
  try {
    if (draft) sessionStorage.setItem(key, JSON.stringify(draft));
  } catch {
    // It is too large for the browser's storage, and stays in memory.
  }
}

export function draftOf(id: Params): Draft | undefined {
  return drafts.get(keyOf(id));
}

export function setDraft(id: Params, draft: Draft | undefined): void {
  const hadDraft = drafts.has(keyOf(id));
  store(keyOf(id), draft);
  if (hadDraft !== (draft !== undefined)) for (const watcher of watchers) watcher();
}

export function hasDrafts(): boolean {
  return drafts.size > 0;
}

export function dropAllDrafts(): void {
  for (const key of drafts.keys()) store(key, undefined);
}

/** The documents of a namespace that have a draft. It renders again when a draft begins or ends. */
export function useEditedDocuments(namespace: string): { group: string; name: string }[] {
  const [, setChangeCount] = useState(0);
  useLayoutEffect(() => {
    const watcher = (): void => setChangeCount((count) => count + 1);
    watchers.add(watcher);
    return () => void watchers.delete(watcher);
  }, []);
  return Array.from(drafts.keys(), (key) => JSON.parse(key.slice(PREFIX.length)) as [string, string, string])
    .filter(([tenant]) => tenant === namespace)
    .map(([, group, name]) => ({ group, name }));
}
