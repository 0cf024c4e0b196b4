import { randomBytes } from 'node:crypto';
import { messageOf, NacosError } from '../../../lib/common/nacos.error.js';
import type { DocumentVariant } from '../../../lib/transport/protocol/gray.js';
import { ATTRIBUTE_NAMES } from '../../embedded/folder/attributes-file.js';
import { requireNamespace } from '../namespace.js';
import { prepareWaits } from '../rollout/wait.js';
import { announceTarget } from '../write-guard.js';
import { type Comparison, type GitState, isInHistory, isInPushLog, readGitStates } from './comparison.js';
import { describeDifferences } from './diff.js';
import { checkPush } from './push-checks.js';
import { type Push, PUSH_LOG_GROUP, versionOrNone } from './push-log.js';
import { appsToCheck } from './schema-file.js';
import { applySteps, confirmLosses, type Decision, isWrite, printSteps, refuseConflicts, type Step } from './steps.js';
import { compareWithServer, findVariants, openFolderRun, type SyncCommand, type SyncRun } from './sync-run.js';
import { ANY_TIME, takeFingerprint, toRemoteDocument } from './synced-document.js';

const CURE =
  'Merge the commits that were pushed, or bring the edit in with "npx --no nacos-nest config pull". To overwrite it, add --force --only NAME.';

const GRAY_CURE = 'End the gray release with "npx --no nacos-nest config gray stop", or add --force --only NAME.';

export async function push(command: SyncCommand): Promise<void> {
  const { client, flags, terminal } = command;
  const apps = await appsToCheck(flags, terminal.io.env);
  const run = await openFolderRun(command);
  const server = announceTarget(client, terminal, run.scope.namespaces);
  const comparisons = await compareWithServer(run);
  // It takes a request for each document, so a real push asks only about those that it may change.
  const mayChange = ({ isSame, local, wasRemoved }: Comparison): boolean => !isSame && (!!local || wasRemoved);
  // A deletion in the console leaves a beta behind, which would hide the text that the push creates.
  const hasExisted = ({ key, remote, pushes }: Comparison): boolean =>
    !!remote || pushes.length > 0 || run.notes.versions(key).length > 0;
  const variants = await findVariants(
    run,
    comparisons.filter((one) => hasExisted(one) && (flags.dryRun || mayChange(one))),
  );
  const steps: Step[] = comparisons.map((one) => ({ ...one, ...decide(one, variants.has(one.id), run) }));
  requireHistory(run, steps);
  await checkPush(steps, apps, flags.syntaxCheck !== false, (key) => client.admin.documents.read(key));

  const emptyNamespaces = findEmptyNamespaces(steps);
  if (!flags.createNamespace) for (const id of emptyNamespaces) await requireNamespace(client, id, { canCreate: true });
  const reviewed = flags.dryRun ? steps.filter(({ action }) => action !== 'none' && action !== 'extra') : [];
  const details = await describeDifferences(terminal, reviewed, flags.values === true);
  const writes = steps.filter(isWrite).flatMap(({ key, wanted }) => (wanted ? { key, content: wanted.content } : []));
  let waitForClients;
  try {
    const hasUnseen = steps.some(({ action, isSeen }) => action === 'conflict' && !isSeen);
    refuseConflicts(steps, 'on the server', hasUnseen ? CURE : GRAY_CURE);
    if (flags.dryRun) return;
    await confirmLosses(run, steps, `on ${server}`);
    if (flags.createNamespace) for (const id of emptyNamespaces) await client.admin.createNamespace(id);
    waitForClients = await prepareWaits(client, writes, flags, terminal);
    await writeDocuments(run, steps, variants);
  } finally {
    printSteps(run, server, steps, details);
  }
  await waitForClients();
}

function decide(comparison: Comparison, hasVariant: boolean, { flags }: SyncRun): Decision {
  const { local, remote, isSame, isSeen, wasRemoved, writtenBy } = comparison;
  if (isSame) return { action: 'none' };
  if (!remote) return { action: 'create' };
  if (!local && !wasRemoved) return { action: 'extra', reason: 'only on the server' };
  if (!local && !flags.prune) return { action: 'extra', reason: 'deleted in the folder; --prune deletes it' };
  const action = local ? 'update' : 'delete';
  let reason: string | undefined;
  if (!isSeen) reason = writtenBy ? 'pushed from another branch, clone or folder' : 'changed on the server';
  else if (!local && hasVariant) reason = 'it has a gray release, which --force stops';
  return { action: reason && !flags.force ? 'conflict' : action, reason };
}

/** A shallow clone cannot tell its own earlier text from another branch's, nor which documents it once had. */
function requireHistory({ git, flags }: SyncRun, steps: readonly Step[]): void {
  const needsHistory = ({ action, isSeen, writtenBy, wasRemoved }: Step): boolean =>
    action === 'conflict' ? !isSeen && !!writtenBy?.blobs : action === 'extra' && !!flags.prune && !wasRemoved;
  const step = git?.isShallow ? steps.find(needsHistory) : undefined;
  if (!step) return;
  const problem = `This clone is shallow, and ${step.id} needs the folder's history.`;
  throw new NacosError('INVALID_ARGUMENT', `Nothing was changed. ${problem} Run "git fetch --unshallow".`);
}

/** Of those that are written to. Only a namespace with no document on the server may turn out not to exist. */
function findEmptyNamespaces(steps: readonly Step[]): string[] {
  const inUse = new Set(steps.filter(({ remote }) => remote).map(({ key }) => key.namespace));
  const written = new Set(steps.filter(isWrite).map(({ key }) => key.namespace));
  return [...written].filter((id) => !inUse.has(id));
}

/** All of a push's writes: the push log first, then each step's document, and its note. */
async function writeDocuments(
  run: SyncRun,
  steps: readonly Step[],
  variants: ReadonlyMap<string, DocumentVariant[]>,
): Promise<void> {
  const { client, git, notes, terminal } = run;
  const { documents } = client.admin;
  const id = `p${randomBytes(4).toString('hex')}`;
  // The author has seen these too, since the folder has the same text. Later edits must be able to replace it.
  const agreed = steps.filter(({ action, isSeen, note }) => action === 'none' && (!isSeen || note?.endsWith(ANY_TIME)));
  const logged = [...steps.filter(isWrite), ...agreed.filter((step) => mayAdopt(step, run))];
  const states = await readGitStates(
    [...steps.filter(isWrite), ...agreed].flatMap(({ local }) => local ?? []),
    git,
  );
  const findState = ({ local }: Step): GitState | undefined => local && states.get(local.path);
  const isLogged = await run.log.record(
    logged.map((step) => ({ ...step, push: buildPush(id, step, findState(step), run) })),
  );
  if (!isLogged) {
    terminal.log.warn(`The account has no rights on the group ${PUSH_LOG_GROUP}. Commit .nacos after each push.`);
  }

  // Git's history and the log speak for a committed file, so a push from CI leaves the folder as it is.
  const needsNote = (step: Step): boolean =>
    !isLogged || (step.local ? !findState(step)?.isCommitted : !git?.tracksFolder);
  let noteError: unknown;
  const renewNote = ({ key, note }: Step, version: string | undefined): void => {
    try {
      // Notes of other versions stay, since they may be those of another server.
      if (note) notes.remove(key, [note]);
      if (version) notes.add(key, version);
    } catch (error) {
      noteError = error;
    }
  };
  const readVersion = async ({ key }: Step, fingerprint: string): Promise<string | undefined> => {
    const stored = await documents.read(key);
    const remote = stored && toRemoteDocument(stored);
    return remote?.fingerprint === fingerprint ? remote.version : undefined;
  };

  for (const step of agreed.filter(needsNote)) renewNote(step, step.remote!.version);
  await applySteps(run, 'Publishing', steps, async (step) => {
    const { key, remote, wanted } = step;
    if (!wanted) {
      // Nacos keeps a variant of a deleted document, and serves it again after a restart.
      for (const variant of variants.get(step.id) ?? []) await client.parts.transport.config.stopGray(key, variant);
      await documents.remove(key, remote!.stored!);
      if (needsNote(step)) renewNote(step, undefined);
      return;
    }
    // Nacos keeps the tags and the app name that a publish leaves out. The empty text removes them.
    const send = (name: 'tags' | 'appName'): string | undefined => wanted[name] || (remote?.[name] ? '' : undefined);
    const attributes = { config_tags: send('tags'), appName: send('appName') };
    await documents.replace(
      key,
      { ...wanted, description: wanted.description || undefined, attributes },
      remote?.stored,
    );
    if (!needsNote(step)) return;
    const fingerprint = takeFingerprint(wanted);
    renewNote(step, isLogged ? `${fingerprint}.${id}` : await readVersion(step, fingerprint));
  });
  if (noteError) terminal.log.warn(`Cannot write a note, so the next push may need a pull: ${messageOf(noteError)}`);
}

/** A clone that lacks the last push may agree with a rollback only because it is behind. Then nobody has seen that rollback. */
function mayAdopt({ pushes: [latest], writtenBy, local }: Step, { git }: SyncRun): boolean {
  return git !== undefined && !writtenBy && (!latest || isInHistory(latest, local!.path, git));
}

function buildPush(id: string, step: Step, state: GitState | undefined, { git }: SyncRun): Push {
  const { local, remote, wanted } = step;
  const replaced = isWrite(step) ? versionOrNone(remote) : undefined;
  if (!local || !wanted) return { id, replaced, repository: git?.repository };
  // A revert brings back a text that a stale clone has in its history too, but with one commit fewer.
  const isReturn = isInPushLog(step);
  const blobs = state?.files.map(({ path, blob }): [string, number] => {
    const commits = git!.countCommits(path, blob) + (git!.isAtHead(path, blob) ? 0 : 1);
    return [blob, isReturn ? commits : 1];
  });
  const stated = ATTRIBUTE_NAMES.filter((name) => local.stated[name] !== undefined);
  return { id, replaced, fingerprint: takeFingerprint(wanted), stated, repository: git?.repository, blobs };
}
