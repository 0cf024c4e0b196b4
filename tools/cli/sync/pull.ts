import { isCipherDocument } from '../../../lib/config/documents/filter-chain.js';
import { describeDocument, documentId } from '../../../lib/transport/protocol/document.js';
import { requireNamespace } from '../namespace.js';
import { announceTarget } from '../write-guard.js';
import { compare, type Comparison, isInPushLog, isNoted, readGitStates } from './comparison.js';
import { ConfigFolder } from './config-folder.js';
import { applySteps, confirmLosses, type Decision, printSteps, refuseConflicts, type Step } from './steps.js';
import {
  buildRemoteFilter,
  compareWithServer,
  openRun,
  requireMatches,
  type SyncCommand,
  type SyncFlags,
  type SyncRun,
} from './sync-run.js';
import { layOver, type RemoteDocument, takeFingerprint, toTimelessVersion } from './synced-document.js';

const CURE = "Commit the folder, pull with --force --only NAME, and merge your change into the server's text.";

export async function pull(command: SyncCommand): Promise<void> {
  const { client, flags, terminal } = command;
  const { namespace } = client.parts.settings;
  const folder = await ConfigFolder.open(command.dir, { mayBeMissing: true });
  const ids = flags.allNamespaces ? (await client.admin.listNamespaces()).map(({ id }) => id) : [namespace];
  const run = await openRun(command, folder, ids);
  const { zip } = flags;
  const server = zip === undefined ? announceTarget(client, terminal, ids) : undefined;
  const comparisons = await (zip === undefined ? compareWithServer(run) : compareWithExport(run, zip));
  if (zip === undefined && !comparisons.some(({ remote }) => remote)) await requireNamespace(client, namespace);

  const steps = await planPull(run, comparisons);
  try {
    refuseConflicts(steps, 'in the folder', CURE);
    if (flags.dryRun) return;
    await confirmLosses(run, steps, `in ${folder.root}`);
    await writeFiles(run, steps);
  } finally {
    printSteps(run, server, steps);
  }
}

async function compareWithExport(run: SyncRun, zip: string): Promise<Comparison[]> {
  const { readExportZip } = await import('./export-zip.js');
  const exported = (await readExportZip(zip, run.scope.namespaces[0]!)).filter(await buildRemoteFilter(run));
  const locals = await run.folder.read(run.scope, run.terminal);
  requireMatches(run.scope, [...locals.values(), ...exported]);
  const remotes = new Map<string, RemoteDocument>();
  for (const one of exported) {
    if (isCipherDocument(one)) {
      run.terminal.log.warn(
        `${describeDocument(one)} is left out: an export has no data keys. Pull it from the server.`,
      );
    }
    // An export has no tags either, so the folder keeps its own.
    const body = { ...one, tags: locals.get(documentId(one))?.stated.tags };
    remotes.set(documentId(one), { ...body, fingerprint: takeFingerprint(body), version: toTimelessVersion(body) });
  }
  return (await compare(locals, remotes, run)).filter(({ key }) => !isCipherDocument(key));
}

async function planPull({ flags, notes, git }: SyncRun, comparisons: readonly Comparison[]): Promise<Step[]> {
  // The log also has pushes that were cut. So it only speaks for a file that Git can bring back.
  const pushed = comparisons.filter((one) => one.local && !one.isSame && isInPushLog(one)).map(({ local }) => local!);
  const states = await readGitStates(pushed, git);
  return comparisons.map((one) => {
    const isUnedited = (): boolean => isNoted(one, notes) || states.get(one.local!.path)?.isCommitted === true;
    return { ...one, ...decide(one, isUnedited, flags) };
  });
}

function decide(comparison: Comparison, isUnedited: () => boolean, { prune, force }: SyncFlags): Decision {
  const { local, remote, isSame, isSeen, wasRemoved } = comparison;
  if (!local) return wasRemoved && isSeen && !force ? keep('deleted in the folder') : { action: 'create' };
  if (!remote) {
    if (!prune) return { action: 'extra', reason: 'only in the folder' };
    if (isUnedited()) return { action: 'delete' };
    return force ? { action: 'delete', reason: 'never pushed' } : keep('never pushed');
  }
  // The server may have attributes that the folder does not state yet.
  if (isSame) return { action: takeFingerprint(layOver(local)) === remote.fingerprint ? 'none' : 'update' };
  if (isSeen) return force ? { action: 'update', reason: 'changed in the folder' } : keep('changed in the folder');
  if (isUnedited()) return { action: 'update' };
  return { action: force ? 'update' : 'conflict', reason: 'changed in the folder, and on the server' };
}

function keep(cause: string): Decision {
  return { action: 'keep', reason: `${cause}; --force takes the server's side` };
}

async function writeFiles(run: SyncRun, steps: readonly Step[]): Promise<void> {
  const { folder, notes, scope, flags } = run;
  const isFiltered = scope.group !== undefined || scope.only !== undefined;
  if (isFiltered && folder.keys().length === 0) await folder.saveFilter(scope);
  for (const { action, key, local, remote } of steps) {
    if (action !== 'none') continue;
    // What an earlier release or the embedded server recorded, or a file lacks, moves into an attributes file.
    if (local!.source === 'record' || (isCipherDocument(key) && !local!.isAsPublished))
      await folder.write(remote!, local);
    notes.add(key, remote!.version);
  }
  await applySteps(run, 'Writing files', steps, async ({ key, local, remote }) => {
    await (remote ? folder.write(remote, local) : folder.remove(local!));
    notes.remove(key);
    if (remote) notes.add(key, remote.version);
  });
  if (isFiltered || flags.zip !== undefined) return;
  const remaining = steps.filter(({ action }) => action !== 'delete').map(({ key }) => key);
  const deleted = new Set(steps.filter(({ action }) => action === 'delete').map(({ id }) => id));
  await notes.tidy(scope.namespaces, [...remaining, ...folder.keys().filter((key) => !deleted.has(documentId(key)))]);
}
