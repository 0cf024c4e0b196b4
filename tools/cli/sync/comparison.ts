import { sortedBy } from '../../../lib/common/sorted-by.js';
import { defaultType } from '../../memory/document-type.js';
import { normalizeText } from '../../embedded/folder/document-file.js';
import { type DocumentKey, md5Of } from '../../../lib/transport/protocol/document.js';
import type { SyncedDocument } from './sync-scope.js';
import type { Baseline } from './sync-state.js';

/** One document, in the folder and on the server. At least one side has it. */
export interface Comparison<Remote extends SyncedDocument = SyncedDocument> {
  readonly id: string;
  readonly key: DocumentKey;
  readonly local?: SyncedDocument;
  readonly remote?: Remote;
  /** What the server would hold after a push. */
  readonly wanted?: SyncedDocument;
  readonly isSame: boolean;
  /** Which sides have changed since they last agreed. Missing if they are not known to have ever agreed. */
  readonly changed?: { readonly local: boolean; readonly remote: boolean };
}

export type BaselineOf = (id: string, remote: SyncedDocument | undefined) => Baseline | undefined;

/** A byte order mark and CRLF line ends make no difference. Stored in `synced.json`, so it must never change. */
export function fingerprintOf({ content, type, description, encryptedDataKey }: SyncedDocument): string {
  return md5Of(JSON.stringify([md5Of(normalizeText(content)), type, description ?? '', encryptedDataKey ?? '']));
}

/** A plain file states no type and no description, and so leaves those of the server as they are. */
export function withServerAttributes(remote: SyncedDocument | undefined, local: SyncedDocument): SyncedDocument {
  if (!remote) return local;
  const hasSameText = normalizeText(local.content) === normalizeText(remote.content);
  return {
    ...local,
    content: hasSameText ? remote.content : local.content,
    type: local.type === defaultType(local.dataId) ? remote.type : local.type,
    description: local.description ?? remote.description,
    encryptedDataKey: local.encryptedDataKey ?? (hasSameText ? remote.encryptedDataKey : undefined),
  };
}

export function compare<Remote extends SyncedDocument>(
  locals: ReadonlyMap<string, SyncedDocument>,
  remotes: ReadonlyMap<string, Remote>,
  baselineOf: BaselineOf,
): Comparison<Remote>[] {
  return sortedBy([...new Set([...locals.keys(), ...remotes.keys()])], String).map((id) => {
    const [local, remote] = [locals.get(id), remotes.get(id)];
    const { dataId, group, namespace } = (local ?? remote)!;
    const wanted = local && withServerAttributes(remote, local);
    const [localNow, remoteNow, wantedNow] = [local, remote, wanted].map((one) => one && fingerprintOf(one));
    const baseline = baselineOf(id, remote);
    const changed = baseline && { local: localNow !== baseline.local, remote: remoteNow !== baseline.remote };
    return { id, key: { dataId, group, namespace }, local, remote, wanted, isSame: wantedNow === remoteNow, changed };
  });
}

export type SyncAction =
  | 'create'
  | 'update'
  | 'delete'
  /** Both sides agree. */
  | 'none'
  /** Only the target has it, and nothing is pruned. */
  | 'extra'
  /** Only the target has changed, and its change stays. */
  | 'keep'
  /** To go on would lose a change of the target. */
  | 'conflict';

export interface SyncRules {
  readonly prune?: boolean;
  readonly force?: boolean;
}

/** A push has the target `remote`, and a pull `local`. The rules are the same in both directions. */
export function actionFor(comparison: Comparison, target: 'local' | 'remote', { prune, force }: SyncRules): SyncAction {
  const source = target === 'local' ? 'remote' : 'local';
  const { changed, isSame } = comparison;
  if (isSame) return 'none';
  const action = comparison[source] ? (comparison[target] ? 'update' : 'create') : 'delete';
  if (action === 'delete' && !prune) return 'extra';
  if (force) return action;
  if (!changed) {
    // A new file is work that waits for a push, and must not block a pull.
    if (action === 'delete' && target === 'local') return 'keep';
    return action === 'create' ? action : 'conflict';
  }
  if (!changed[target]) return action;
  return changed[source] ? 'conflict' : 'keep';
}
