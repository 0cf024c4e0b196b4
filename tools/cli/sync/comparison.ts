import { sortedBy } from '../../../lib/common/sorted-by.js';
import type { DocumentKey } from '../../../lib/transport/protocol/document.js';
import { toAttributesPath } from '../../embedded/folder/attributes-file.js';
import type { GitHistory } from './git-history.js';
import { type Notes, toNotePath } from './notes.js';
import type { Push, PushLog } from './push-log.js';
import {
  ANY_TIME,
  layOver,
  type LocalDocument,
  type RemoteDocument,
  type SyncedDocument,
  takeFingerprint,
  toTimelessVersion,
} from './synced-document.js';

/** Where it is written down what the folder's author has seen. */
export interface Evidence {
  readonly notes: Notes;
  readonly git?: GitHistory;
  readonly log?: PushLog;
}

/** One document, in the folder and on the server. At least one side has it. */
export interface Comparison {
  readonly id: string;
  readonly key: DocumentKey;
  readonly local?: LocalDocument;
  readonly remote?: RemoteDocument;
  /** What the server would hold after a push. */
  readonly wanted?: SyncedDocument;
  readonly isSame: boolean;
  /** Newest first. */
  readonly pushes: readonly Push[];
  /** The push that wrote the server's version, if one did. */
  readonly writtenBy?: Push;
  /** The note that names the server's version. */
  readonly note?: string;
  /** The folder's author has seen the server's version. */
  readonly isSeen: boolean;
  /** The folder once had the document, and no longer has it. */
  readonly wasRemoved: boolean;
}

export async function compare(
  locals: ReadonlyMap<string, LocalDocument>,
  remotes: ReadonlyMap<string, RemoteDocument>,
  evidence: Evidence,
): Promise<Comparison[]> {
  const { git, log } = evidence;
  const missingPaths = [...remotes].flatMap(([id, remote]) => (locals.has(id) ? [] : (git?.findPath(remote) ?? [])));
  const ignored = await git?.findIgnored(missingPaths);

  return sortedBy([...new Set([...locals.keys(), ...remotes.keys()])], String).map((id) => {
    const [local, remote] = [locals.get(id), remotes.get(id)];
    const { dataId, group, namespace } = (local ?? remote)!;
    const key = { dataId, group, namespace };
    const pushes = log?.listPushes(key, remote) ?? [];
    const writtenBy = remote && pushes[0]?.fingerprint === remote.fingerprint ? pushes[0] : undefined;
    const wanted = local && layOver(local, remote, writtenBy?.stated);
    const isSame = (wanted && takeFingerprint(wanted)) === remote?.fingerprint;
    const note = remote && findNote(remote, pushes, writtenBy, evidence);
    const path = local?.path ?? git?.findPath(key);
    const isSeen = note !== undefined || isInHistory(writtenBy, path, git);
    // A file that Git ignores is missing in every other clone.
    const wasRemoved = !local && hasHad(key, evidence) && !ignored?.has(path!) && !hasMovedAway(pushes[0], git);
    return { id, key, local, remote, wanted, isSame, pushes, writtenBy, note, isSeen, wasRemoved };
  });
}

/** Where Git has the folder, notes do not count: they are committed also for a file that is not. */
export function hasHad(key: DocumentKey, { git, notes }: Evidence): boolean {
  return git?.tracksFolder ? git.findPath(key) !== undefined : notes.versions(key).length > 0;
}

/** Another repository has pushed the document since. */
function hasMovedAway(latest: Push | undefined, git: GitHistory | undefined): boolean {
  return Boolean(latest?.repository && git?.repository && latest.repository !== git.repository);
}

function findNote(
  remote: RemoteDocument,
  pushes: readonly Push[],
  writtenBy: Push | undefined,
  { notes, git }: Evidence,
): string | undefined {
  const noted = notes.versions(remote);
  // An export has no times.
  if (!remote.stored) return noted.find((each) => each === remote.version || each.startsWith(remote.fingerprint));
  // A push names a version by its own id, which saves a read. A note with no time holds only until the first push.
  const names = [remote.version];
  if (writtenBy) names.push(`${remote.fingerprint}.${writtenBy.id}`);
  if (pushes.length === 0 && noted.some((each) => each.endsWith(ANY_TIME))) names.push(toTimelessVersion(remote));
  // The revert of a pull removes its note, but its author has seen the version.
  const wasCommitted = (name: string): boolean => !name.endsWith(ANY_TIME) && !!git?.hasHad(toNotePath(remote, name));
  return names.find((name) => noted.includes(name) || wasCommitted(name));
}

/** Whether the commits up to `HEAD` have the files that this push published. */
export function isInHistory(push: Push | undefined, path: string | undefined, git: GitHistory | undefined): boolean {
  if (!push?.blobs || !path || !git) return false;
  const paths = [path, toAttributesPath(path)];
  return push.blobs.every(([blob, commits], index) => git.countCommits(paths[index]!, blob) >= commits);
}

/** The fingerprints that the file has by itself, and with the attributes that it leaves to the server. */
function listFingerprints({ local, wanted }: Comparison): string[] {
  return [layOver(local!), wanted!].map(takeFingerprint);
}

/** Whether the file is as a pull or a push left it. */
export function isNoted(comparison: Comparison, notes: Notes): boolean {
  const versions = notes.versions(comparison.key);
  const starts = [...listFingerprints(comparison), toTimelessVersion(comparison.wanted!)];
  return starts.some((start) => versions.some((version) => version.startsWith(start)));
}

/** Whether a recent push wrote or replaced the file's text. */
export function isInPushLog(comparison: Comparison): boolean {
  return listFingerprints(comparison).some((own) =>
    comparison.pushes.some(({ fingerprint, replaced }) => fingerprint === own || replaced?.startsWith(own)),
  );
}

export interface GitState {
  /** Of the text, then of its attributes file if it has one. */
  readonly files: readonly { readonly path: string; readonly blob: string }[];
  readonly isCommitted: boolean;
}

/** By the path of the document. Empty without Git. */
export async function readGitStates(
  locals: readonly LocalDocument[],
  git?: GitHistory,
): Promise<Map<string, GitState>> {
  if (!git) return new Map();
  const listPaths = ({ path, source }: LocalDocument): string[] =>
    source === 'attributes file' ? [path, toAttributesPath(path)] : [path];
  const blobs = await git.hashFiles(locals.flatMap(listPaths));
  return new Map(
    locals.map((local) => {
      const files = listPaths(local).map((path) => ({ path, blob: blobs.get(path)! }));
      const isCommitted = [local.path, toAttributesPath(local.path)].every((path) =>
        git.isAtHead(path, blobs.get(path)),
      );
      return [local.path, { files, isCommitted }];
    }),
  );
}
