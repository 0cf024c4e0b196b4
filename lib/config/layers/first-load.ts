import { filter, firstValueFrom, of, startWith, switchMap, timeout } from 'rxjs';
import { closedError, NacosError } from '../../common/nacos.error.js';
import { DEFAULT_NAMESPACE } from '../../transport/protocol/names.js';
import type { DocumentVersion } from '../config.types.js';
import { type DocumentLayer, type LayerContext, NAMESPACE_HINT } from './document-layer.js';

type Versions = Map<DocumentLayer, DocumentVersion>;

/** Soon enough to be seen before Jest ends a hook, which is after 5 s. */
const ADVICE_AFTER_MS = 2000;
/** Changes of gray variants may come before the deletion in the history. */
const LATEST_REVISIONS = { pageNo: 1, pageSize: 10 };

export const WITHOUT_NACOS_ADVICE =
  'To work with no server, set NACOS_ENABLED=false or the option enabled: false, and put the values in config.files. ' +
  'In a test you can also use NacosTestingModule.';

/** Finds the first version of every layer. An optional one that cannot be read is left out. */
export async function findFirstVersions(layers: readonly DocumentLayer[], context: LayerContext): Promise<Versions> {
  const timeoutMs = context.settings.startupTimeoutMs;
  const timer = setTimeout(() => void adviseIfNoServer(layers, context), ADVICE_AFTER_MS);
  // With no saved copy, an outage is waited out: the server may be starting beside us.
  const ready$ = context.changed.pipe(
    startWith(undefined),
    switchMap(() => look(layers)),
    filter(({ lacking }) => lacking.length === 0),
    timeout({ first: timeoutMs, with: () => of(undefined) }),
  );
  await firstValueFrom(ready$).finally(() => clearTimeout(timer));
  const failure = new NacosError('UNAVAILABLE', `Nacos did not answer within startupTimeoutMs, ${timeoutMs} ms.`);
  for (const layer of layers) if (isUnanswered(layer) && !layer.lastRead.failure) layer.receive({ failure });
  await restoreIfAllAreLost(layers, context);

  const { versions, lacking } = await look(layers);
  const [first, ...others] = lacking;
  if (first) throw loadError(first, others.length === 0 ? '' : ` Also not loaded: ${listNames(others)}.`);
  return versions;
}

function isUnanswered({ lastRead, override }: DocumentLayer): boolean {
  return !lastRead.answer && !override;
}

/** Gives the versions that are there, and the layers that the start still needs. It throws if waiting cannot help. */
async function look(layers: readonly DocumentLayer[]): Promise<{ versions: Versions; lacking: DocumentLayer[] }> {
  const versions: Versions = new Map();
  const lacking = [];
  for (const layer of layers) {
    const { failure } = layer.lastRead;
    const version = await layer.findLatest();
    if (!layer.isWatched) throw closedError();
    if (version) versions.set(layer, version);
    else if (failure?.retryable === false) throw loadError(layer, '', failure);
    else if (!failure || layer.spec.kind !== 'optional') lacking.push(layer);
  }
  return { versions, lacking };
}

/** It logs an error, because the logger of a Nest test hides warnings. The wait goes on. */
async function adviseIfNoServer(layers: readonly DocumentLayer[], context: LayerContext): Promise<void> {
  const needed = layers.filter((layer) => isUnanswered(layer) && layer.spec.kind !== 'optional');
  const saved = await Promise.all(needed.map(({ key }) => context.copies.load(key)));
  const lacking = needed.filter((_, index) => !saved[index]);
  const { state, reason = '' } = context.transport.config.connection.state;
  if (lacking.length === 0 || state === 'connected' || state === 'closed') return;
  const waiting = `Nacos does not answer, and there is no saved copy of ${listNames(lacking)}. The start waits for up to ${context.settings.startupTimeoutMs} ms.`;
  context.log.error([waiting, reason, WITHOUT_NACOS_ADVICE].filter(Boolean).join(' '));
}

/** One missing document was deleted. If all are missing, Nacos may have lost its database. */
async function restoreIfAllAreLost(all: readonly DocumentLayer[], { copies, transport }: LayerContext): Promise<void> {
  const layers = all.filter(({ spec }) => !spec.file);
  const restore = async (layer: DocumentLayer): Promise<void> => {
    const copy = await copies.loadLost(layer.key);
    if (!copy || layers.some(({ lastRead }) => lastRead.answer?.stored)) return;
    // A history that this account or network cannot read shows nothing.
    const history = await transport.admin?.config.listRevisions(layer.key, LATEST_REVISIONS).catch(() => undefined);
    if (history?.items.find(({ isGray }) => !isGray)?.action === 'deleted') copies.markDeleted(layer.key);
    else layer.useLostCopy(copy);
  };
  await Promise.all(layers.filter(({ lastRead }) => lastRead.answer?.stored === null).map(restore));
}

/** Says what the app starts on, unless that is simply what the server has. A rejection has been logged already. */
export function announceStart(layers: readonly DocumentLayer[], { log, copies }: LayerContext): void {
  const stale = layers.filter(({ inUse, rejection }) => inUse?.savedAt && !rejection);
  if (stale.length > 0) log.warn(describeCopies(stale, copies.location));
  const skipped = layers.filter(({ inUse }) => !inUse);
  if (skipped.length > 0) log.warn(`Starting without the optional ${listNames(skipped)}, until Nacos answers.`);

  const own = layers.filter(({ spec }) => spec.kind === 'app');
  if (own.length === 0) return;
  const { dataId: appName, namespace, group } = own[0]!.key;
  const imported = layers.filter(({ spec, key }) => !spec.file && key.dataId.startsWith(`${appName}.`));
  if ([...own, ...imported].some(({ inUse, lastRead }) => inUse?.stored ?? lastRead.answer?.stored)) return;
  const hint = namespace === DEFAULT_NAMESPACE ? '' : ` ${NAMESPACE_HINT}`;
  log.warn(
    `None of ${listNames(own)} exists in namespace ${namespace}, group ${group}.${hint} ` +
      'If the app needs none of them, set config.appDocuments to false.',
  );
}

function describeCopies(stale: readonly DocumentLayer[], folder: string | undefined): string {
  const savedAt = Math.min(...stale.map(({ inUse }) => inUse!.savedAt!.getTime()));
  const copies = `the stale saved copy of ${listNames(stale)}, ${describeAge(Date.now() - savedAt)} old`;
  const { answer, failure } = stale[0]!.lastRead;
  if (answer?.stored !== null) return `Starting from ${copies}, until Nacos answers. ${failure?.message ?? ''}`;
  return (
    `Nacos has none of this app's documents, so it may have lost its data. Starting from ${copies}. Publish them ` +
    `again. If they were deleted on purpose, remove the folder ${folder} and restart the app.`
  );
}

function loadError(layer: DocumentLayer, more: string, failure = layer.lastRead.failure): NacosError {
  const { code = 'UNAVAILABLE', message = 'Nacos answered too late.', retryable = false } = failure ?? {};
  const noCopy = retryable ? ', and it has no saved copy' : '';
  return new NacosError(code, `Cannot load ${layer.name}${noCopy}. ${message}${more}`);
}

function listNames(layers: readonly DocumentLayer[]): string {
  return layers.map(({ key }) => key.dataId).join(', ');
}

function describeAge(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 2 * 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}
