// What pull, diff and push share: the folder, the server, and the comparison of the two.
import { existsSync } from 'node:fs';
import type { NacosClient } from '../../../lib/client/nacos-client.js';
import { quote } from '../../../lib/common/log.js';
import { NacosError } from '../../../lib/common/nacos.error.js';
import { describeDocument, documentId, type DocumentKey } from '../../../lib/transport/protocol/document.js';
import { describeVariant, type DocumentVariant } from '../../../lib/transport/protocol/gray.js';
import { checkName, matchesPattern } from '../../../lib/transport/protocol/names.js';
import { isStorableName } from '../../memory/checks.js';
import type { Flags } from '../flags.js';
import { requireNamespace } from '../namespace.js';
import { unlessHidden } from '../optional-read.js';
import type { WaitFlags } from '../rollout/wait.js';
import type { Terminal } from '../terminal.js';
import type { WriteFlags } from '../write-guard.js';
import { compare, type Comparison, type Evidence, hasHad } from './comparison.js';
import { ConfigFolder } from './config-folder.js';
import { GitHistory } from './git-history.js';
import { matchNotedVersion } from './node-times.js';
import { Notes } from './notes.js';
import { PushLog } from './push-log.js';
import {
  type DocumentFilter,
  forEachDocument,
  isInScope,
  isOwnGroup,
  isProgramGroup,
  matchesFilter,
  type SyncScope,
} from './sync-scope.js';
import { type RemoteDocument, toRemoteDocument } from './synced-document.js';

export interface SyncFlags extends Flags, WriteFlags, WaitFlags {
  readonly allNamespaces?: boolean;
  readonly only?: readonly string[];
  readonly prune?: boolean;
  readonly zip?: string;
  readonly values?: boolean;
  readonly schema?: string;
  readonly syntaxCheck?: boolean;
  readonly createNamespace?: boolean;
}

export interface SyncCommand {
  readonly client: NacosClient;
  readonly dir: string;
  readonly flags: SyncFlags;
  readonly terminal: Terminal;
}

export interface SyncRun extends SyncCommand, Evidence {
  readonly folder: ConfigFolder;
  readonly scope: SyncScope;
  readonly log: PushLog;
}

/** Only a document's history tells of its variants for tags. Past this many, it is read only for what may be deleted. */
const MAX_HISTORIES_READ = 200;

export function parseFilter({ group, only }: DocumentFilter): DocumentFilter {
  if (only?.length === 0) throw new NacosError('INVALID_ARGUMENT', 'The flag --only must not be blank.');
  if (group === undefined) return { only };
  if (!isOwnGroup(group.trim())) return { only, group: checkName('group', group.trim()) };
  throw new NacosError('INVALID_ARGUMENT', `The group ${quote(group)} holds the state of nacos-nest, and no config.`);
}

/** A mistyped name would look like a folder that is up to date. */
export function requireMatches({ group, only }: DocumentFilter, keys: readonly DocumentKey[]): void {
  const unmatched = only?.find((pattern) => !keys.some(({ dataId }) => matchesPattern(dataId, pattern)));
  if (unmatched !== undefined) {
    throw new NacosError('DOCUMENT_NOT_FOUND', `No document matches --only ${quote(unmatched)}.`);
  }
  if (group !== undefined && keys.length === 0) {
    throw new NacosError('DOCUMENT_NOT_FOUND', `No document is in the group ${quote(group)}.`);
  }
}

export async function openRun(command: SyncCommand, folder: ConfigFolder, namespaces: string[]): Promise<SyncRun> {
  const scope = { namespaces, ...parseFilter(command.flags) };
  const [notes, git] = await Promise.all([
    Notes.open(folder.root),
    existsSync(folder.root) ? GitHistory.open(folder.root) : undefined,
  ]);
  return { ...command, folder, scope, notes, git, log: new PushLog(command.client.admin.documents) };
}

/** For diff and push, which take their namespaces from the folder. */
export async function openFolderRun(command: SyncCommand): Promise<SyncRun> {
  const { client, dir, flags, terminal } = command;
  const folder = await ConfigFolder.open(dir);
  const { namespace } = client.parts.settings;
  const keys = folder.keys().filter(({ group }) => !isOwnGroup(group));
  const inFolder = [...new Set(keys.map((key) => key.namespace))];
  // With --prune, a wrong folder or a wrong namespace would empty the server.
  if (flags.allNamespaces ? inFolder.length === 0 : !inFolder.includes(namespace)) {
    const cure = `It has ${inFolder.join(', ')}: give --namespace or --all-namespaces, or move the files. Those of the namespace dev belong in namespace=dev/.`;
    const problem = inFolder.length === 0 ? 'no documents.' : `no document of the namespace ${namespace}. ${cure}`;
    throw new NacosError('INVALID_ARGUMENT', `The folder ${quote(dir)} has ${problem}`);
  }
  folder.warnOfStrayAttributes(terminal);
  const others = inFolder.filter((id) => id !== namespace);
  if (!flags.allNamespaces && others.length > 0) {
    terminal.note(`Only the namespace ${namespace} is compared. The folder also has ${others.join(', ')}.`);
  }
  for (const group of flags.group === undefined ? new Set(keys.map((key) => key.group)) : []) {
    if (isProgramGroup(group)) terminal.log.warn(`The group ${group} is left out, unless --group names it.`);
  }
  const run = await openRun(command, folder, flags.allNamespaces ? inFolder : [namespace]);
  if (flags.allNamespaces) await warnOfRemovedNamespaces(run);
  return run;
}

async function warnOfRemovedNamespaces(run: SyncRun): Promise<void> {
  const { client, scope, notes, git, terminal } = run;
  for (const namespace of new Set([...notes.namespaces(), ...(git?.namespaces() ?? [])])) {
    if (scope.namespaces.includes(namespace)) continue;
    const left = await unlessHidden(client.admin.documents.list({ namespace, group: scope.group }));
    if (left !== 'hidden' && !left.some((key) => hasHad(key, run))) continue;
    const cure = 'To delete them, use "npx --no nacos-nest config delete".';
    terminal.log.warn(`The folder no longer has the namespace ${namespace}. Its documents stay on the server. ${cure}`);
  }
}

/** Which of the server's documents the run concerns. A folder keeps the scope of its first pull, unless a flag replaces it. */
export async function buildRemoteFilter(run: SyncRun): Promise<(key: DocumentKey) => boolean> {
  const { scope, folder, terminal } = run;
  const saved = await folder.readFilter();
  const filter = { group: scope.group ?? saved.group, only: scope.only ?? saved.only };
  const inFolder = new Set(folder.keys().map(documentId));
  return (key) => {
    if (!isInScope(key, scope)) return false;
    if (!matchesFilter(key, filter) && !inFolder.has(documentId(key)) && !hasHad(key, run)) return false;
    const isStorable = [key.dataId, key.group, key.namespace].every(isStorableName);
    if (!isStorable) terminal.log.warn(`${describeDocument(key)} is left out: a folder cannot hold that name.`);
    return isStorable;
  };
}

export async function compareWithServer(run: SyncRun): Promise<Comparison[]> {
  const { scope, terminal } = run;
  const { documents } = run.client.admin;
  const locals = await run.folder.read(scope, terminal);
  const isConcerned = await buildRemoteFilter(run);
  const keys = new Map<string, DocumentKey>();
  for (const namespace of scope.namespaces) {
    const listed = await documents.list({ namespace, group: scope.group });
    for (const key of listed.filter(isConcerned)) keys.set(documentId(key), key);
    // A list that changes while it is paged through can miss a document, so the folder's own names are read too.
    if (listed.length > 0) for (const [id, local] of locals) if (local.namespace === namespace) keys.set(id, local);
  }
  const remotes = new Map<string, RemoteDocument>();
  await forEachDocument('Reading the server', [...keys], terminal, async ([id, { dataId, group, namespace }]) => {
    const document = await documents.read({ dataId, group, namespace });
    if (!document) return;
    const noted = run.notes.versions(document);
    remotes.set(id, await matchNotedVersion(documents.api.config, toRemoteDocument(document), noted));
  });
  const all = [...locals.values(), ...remotes.values()];
  // A wrong namespace is the likelier cause of finding nothing.
  if (all.length === 0) for (const namespace of scope.namespaces) await requireNamespace(run.client, namespace);
  requireMatches(scope, all);
  // A first pull has nothing to decide.
  if (run.folder.keys().length > 0 || run.git?.tracksFolder) await run.log.load(all);
  return compare(locals, remotes, run);
}

/** The running gray releases, by document id. It warns of each. */
export async function findVariants(
  { client: { admin }, terminal }: SyncRun,
  documents: readonly Comparison[],
): Promise<Map<string, DocumentVariant[]>> {
  const findBeta = async (key: DocumentKey): Promise<DocumentVariant[]> =>
    (await admin.getGray(key.dataId, key)) ? ['beta'] : [];
  const found = new Map<string, DocumentVariant[]>();
  await forEachDocument('Looking for gray releases', documents, terminal, async ({ id, key, local }) => {
    const readsHistory = !local || documents.length <= MAX_HISTORIES_READ;
    const variants = await unlessHidden(readsHistory ? admin.listVariants(key.dataId, key) : findBeta(key));
    if (variants === 'hidden' || variants.length === 0) return;
    found.set(id, variants);
    const names = variants.map(describeVariant).join(', ');
    terminal.log.warn(`${describeDocument(key)} has a gray release (${names}). Its clients do not get a push.`);
  });
  return found;
}
