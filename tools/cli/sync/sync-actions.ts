import type { NacosClient } from '../../../lib/client/nacos-client.js';
import { quote } from '../../../lib/common/log.js';
import { NacosError } from '../../../lib/common/nacos.error.js';
import type { ConfigSettings } from '../../../lib/config/layers/layer-plan.js';
import { documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { addressOf } from '../../../lib/transport/server-list/server.js';
import type { FullDocument } from '../../../lib/transport/protocol/admin.js';
import { EXIT } from '../exit-codes.js';
import type { Flags } from '../flags.js';
import { requireNamespace } from '../namespace.js';
import { ProblemsError } from '../problems.error.js';
import type { Terminal } from '../terminal.js';
import type { Comparison } from './comparison.js';
import { ConfigFolder } from './config-folder.js';
import { conflictError, FolderSync, isWrite, type Step } from './folder-sync.js';
import { problemOfApp, problemOfDocument } from './push-checks.js';
import type { SyncedDocument, SyncObserver } from './sync-scope.js';
import { SyncState } from './sync-state.js';
import { appsToCheck } from './schema-file.js';
import { printDifferences, printSteps } from './sync-output.js';

export interface SyncFlags extends Flags {
  readonly allNamespaces?: boolean;
  readonly only?: readonly string[];
  readonly prune?: boolean;
  readonly force?: boolean;
  readonly dryRun?: boolean;
  readonly zip?: string;
  readonly base?: string;
  readonly values?: boolean;
  readonly schema?: string;
  readonly syntaxCheck?: boolean;
  readonly createNamespace?: boolean;
}

interface SyncRun {
  readonly client: NacosClient;
  readonly dir: string;
  readonly flags: SyncFlags;
  readonly terminal: Terminal;
}

export async function pull(run: SyncRun): Promise<void> {
  const { client, dir, flags } = run;
  const { documents } = client.admin;
  const { namespace } = client.parts.settings;
  const folder = await ConfigFolder.open(checkedPath(dir), { mayBeMissing: true });
  const ids = flags.allNamespaces ? (await client.admin.listNamespaces()).map(({ id }) => id) : [namespace];
  const sync = await openSync(run, folder, ids);
  const { zip } = flags;
  const comparisons =
    zip === undefined
      ? await sync.compareWithServer(documents)
      : await sync.compareWithExport(await (await import('./export-zip.js')).readExportZip(zip, namespace));
  if (zip === undefined && !comparisons.some(({ remote }) => remote)) await requireNamespace(client, namespace);
  const steps = sync.planPull(comparisons, flags);
  await finish(run, 'pull', steps, () => sync.pull(steps));
}

export async function diff(run: SyncRun): Promise<void> {
  const { comparisons } = await compareFolder(run);
  const different = comparisons.filter(({ isSame }) => !isSame);
  await printDifferences(run.terminal, different, comparisons.length - different.length, run.flags.values === true);
  if (different.length > 0) run.terminal.exitCode = EXIT.drift;
}

export async function push(run: SyncRun): Promise<void> {
  const { client, flags, terminal } = run;
  const apps = await appsToCheck(flags, terminal.io.env);
  const { documents } = client.admin;
  const { sync, comparisons } = await compareFolder(run);
  const steps = sync.planPush(comparisons, flags);
  await check(steps, apps, flags.syntaxCheck !== false, (key) => documents.read(key));

  const emptyNamespaces = emptyNamespacesWrittenBy(steps);
  if (!flags.createNamespace) for (const id of emptyNamespaces) await requireNamespace(client, id, { canCreate: true });
  await finish(run, 'push', steps, async () => {
    if (flags.createNamespace) for (const id of emptyNamespaces) await client.admin.createNamespace(id);
    await sync.push(steps, documents);
  });
}

/** Only a namespace with no document on the server may turn out not to exist. */
function emptyNamespacesWrittenBy(steps: readonly Step[]): string[] {
  const inUse = new Set(steps.filter(({ remote }) => remote).map(({ key }) => key.namespace));
  const written = new Set(steps.filter(isWrite).map(({ key }) => key.namespace));
  return [...written].filter((id) => !inUse.has(id));
}

async function check(
  steps: readonly Step[],
  apps: readonly ConfigSettings[],
  checksSyntax: boolean,
  readFromServer: (key: DocumentKey) => Promise<SyncedDocument | undefined>,
): Promise<void> {
  const found: (string | undefined)[] = [];
  for (const step of steps.filter(isWrite)) found.push(await problemOfDocument(step, checksSyntax));
  const byId = new Map(steps.map((step) => [step.id, step]));
  const readAfterPush = async (key: DocumentKey): Promise<SyncedDocument | undefined> => {
    const step = byId.get(documentId(key));
    if (!step) return readFromServer(key);
    return isWrite(step) ? step.wanted : step.remote;
  };
  // A document that does not parse would be reported again for each profile.
  if (!found.some(Boolean)) for (const app of apps) found.push(await problemOfApp(app, readAfterPush));
  const problems = found.filter((problem) => problem !== undefined);
  if (problems.length > 0) throw new ProblemsError(problems, 'Nothing was published.');
}

/** Prints each step, also after a failure midway. */
async function finish(
  run: SyncRun,
  direction: 'pull' | 'push',
  steps: readonly Step[],
  apply: () => Promise<void>,
): Promise<void> {
  const conflicts = steps.filter(({ action }) => action === 'conflict').length;
  try {
    if (conflicts > 0) throw conflictError(conflicts, direction === 'pull' ? 'in the folder' : 'on the server');
    if (!run.flags.dryRun) await apply();
  } finally {
    printSteps(run.terminal, direction, steps, run.flags.dryRun === true);
  }
}

async function compareFolder(run: SyncRun): Promise<{
  sync: FolderSync;
  comparisons: Comparison<FullDocument>[];
}> {
  const { client, dir, flags, terminal } = run;
  const folder = await ConfigFolder.open(checkedPath(dir));
  const base = flags.base === undefined ? undefined : await ConfigFolder.open(checkedPath(flags.base));
  const { namespace } = client.parts.settings;
  const inFolder = [...new Set(folder.keys().map((key) => key.namespace))];
  // With --prune, a wrong folder or a wrong namespace would empty the server.
  if (flags.allNamespaces ? inFolder.length === 0 : !inFolder.includes(namespace))
    throw nothingToCompare(dir, namespace, inFolder);
  const others = inFolder.filter((id) => id !== namespace);
  if (!flags.allNamespaces && others.length > 0) {
    terminal.note(`Only the namespace ${namespace} is compared. The folder also has ${others.join(', ')}.`);
  }
  const sync = await openSync(run, folder, flags.allNamespaces ? inFolder : [namespace]);
  return { sync, comparisons: await sync.compareWithServer(client.admin.documents, base) };
}

async function openSync(
  { client, flags, terminal }: SyncRun,
  folder: ConfigFolder,
  namespaces: string[],
): Promise<FolderSync> {
  const observer: SyncObserver = {
    progress: (...progress) => terminal.progress(...progress),
    warn: (message) => terminal.log.warn(message),
    signal: terminal.io.signal,
  };
  const source = flags.zip === undefined ? client.servers.getServers().map(addressOf).toSorted().join() : 'zip';
  const scope = { namespaces, group: flags.group?.trim(), only: flags.only };
  return new FolderSync(folder, await SyncState.open(folder.root, source), scope, observer);
}

function nothingToCompare(dir: string, namespace: string, inFolder: readonly string[]): NacosError {
  const cure = `It has ${inFolder.join(', ')}: give --namespace or --all-namespaces, or move the files. Those of the namespace dev belong in namespace=dev/.`;
  const problem = inFolder.length === 0 ? 'no documents.' : `no document of the namespace ${namespace}. ${cure}`;
  return new NacosError('INVALID_ARGUMENT', `The folder ${quote(dir)} has ${problem}`);
}

/** A variable that is not set leaves an empty argument, which would mean the current folder. */
function checkedPath(dir: string): string {
  if (dir.trim() === '') throw new NacosError('INVALID_ARGUMENT', 'The folder must not be blank.');
  return dir;
}
