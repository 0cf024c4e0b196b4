// Unpublished edits. They outlive a visit to another view, a reload and an expired login.
import { useLayoutEffect, useState } from 'preact/hooks';
import type { VariantView, VersionView } from '../../embedded/console/views.js';
import type { Params } from '../api.js';

export type Fields = Required<VersionView>;

/** Only the fields that the user changed, so that the others follow the server. */
export interface Draft extends Partial<Fields> {
  /** What the server had in each of those fields when the user began to change it. */
  readonly base?: Partial<Fields>;
  /** The gray release whose text the user began with. */
  readonly amends?: Pick<VariantView, 'name' | 'betaIps' | 'tag' | 'content'>;
}

const PREFIX = 'nacos.draft.v2.';
const OWNER = 'nacos.account';

const drafts = new Map<string, Draft>();
/** The drafts of other accounts, by user name. They are not in the storage, where the present user could read them. */
const putAside = new Map<string, Map<string, Draft>>();
const watchers = new Set<() => void>();

for (const [key, json] of Object.entries<string>(sessionStorage)) {
  if (key.startsWith(PREFIX)) drafts.set(key, JSON.parse(json) as Draft);
}

// The drafts end with the tab.
addEventListener('beforeunload', (event) => {
  if (hasDrafts() || [...putAside.values()].some(({ size }) => size > 0)) event.preventDefault();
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

/** Takes up the drafts of an account. Gives whether another account has used this tab before it. */
export function switchAccount(username: string): boolean {
  const owner = sessionStorage.getItem(OWNER);
  if (owner === username) return false;
  sessionStorage.setItem(OWNER, username);
  if (owner === null) return false;
  putAside.set(owner, new Map(drafts));
  dropAllDrafts();
  for (const [key, draft] of putAside.get(username) ?? []) store(key, draft);
  putAside.delete(username);
  return true;
}

/** The documents that have a draft. It renders again when a draft begins or ends. */
export function useEditedDocuments(): { namespace: string; group: string; name: string }[] {
  const [, setChangeCount] = useState(0);
  useLayoutEffect(() => {
    const watcher = (): void => setChangeCount((count) => count + 1);
    watchers.add(watcher);
    return () => void watchers.delete(watcher);
  }, []);
  return Array.from(drafts.keys(), (key) => JSON.parse(key.slice(PREFIX.length)) as [string, string, string]).map(
    ([namespace, group, name]) => ({ namespace, group, name }),
  );
}
