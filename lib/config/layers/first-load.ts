import type { Log } from '../../common/log.js';
import { closedError, NacosError } from '../../common/nacos.error.js';
import { deferred, withTimeout } from '../../common/waiting.js';
import type { DocumentKey } from '../../transport/protocol/document.js';
import { DEFAULT_NAMESPACE } from '../../transport/protocol/names.js';
import type { Transport } from '../../transport/transport.js';
import type { DocumentVersion } from '../documents/document-version.js';
import { type DocumentLayer, NAMESPACE_HINT } from './document-layer.js';
import type { LastGoodCopies } from './last-good-copies.js';

/** Soon enough to be seen before Jest ends a hook, which is after 5 s. */
const ADVICE_AFTER_MS = 2000;
/** Changes of gray variants may come before the deletion in the history. */
const LATEST_REVISIONS = { pageNo: 1, pageSize: 10 };

export const WITHOUT_NACOS_ADVICE =
  'To work with no server, set NACOS_ENABLED=false or the option enabled: false, and put the values in config.files. ' +
  'In a test you can also use NacosTestingModule.';

interface FirstLoadParts {
  readonly lastGood: LastGoodCopies;
  readonly transport: Transport;
  readonly timeoutMs: number;
  readonly log: Log;
}

/** Finds the first version of every layer. */
export class FirstLoad {
  private change = deferred();

  constructor(
    private readonly layers: readonly DocumentLayer[],
    private readonly parts: FirstLoadParts,
  ) {}

  /** A document has a new version or failure, or has closed. */
  wake(): void {
    this.change.resolve();
  }

  /** An optional layer that cannot be read is left out. */
  async findVersions(): Promise<Map<DocumentLayer, DocumentVersion>> {
    const { timeoutMs } = this.parts;
    const timer = setTimeout(() => void this.adviseIfNoServer(), ADVICE_AFTER_MS);
    await withTimeout(this.waitForAll(), timeoutMs, () => undefined).finally(() => clearTimeout(timer));
    const failure = new NacosError('UNAVAILABLE', `Nacos did not answer within startupTimeoutMs, ${timeoutMs} ms.`);
    for (const { document } of this.layers) {
      if (!document.lastRead.answer && !document.lastRead.failure && !document.override) document.receive({ failure });
    }
    await this.restoreIfAllAreLost();

    const { versions, lacking } = await this.look();
    const [first, ...others] = lacking;
    if (first) throw loadError(first, others.length === 0 ? '' : ` Also not loaded: ${namesOf(others)}.`);
    return versions;
  }

  /** Says what the app starts on, unless that is simply what the server has. A rejection has been logged already. */
  announce(): void {
    const { log } = this.parts;
    const stale = this.layers.filter(({ document }) => document.inUse?.savedAt && !document.status().rejection);
    if (stale.length > 0) log.warn(this.describeCopies(stale));
    const skipped = this.layers.filter(({ document }) => !document.inUse);
    if (skipped.length > 0) log.warn(`Starting without the optional ${namesOf(skipped)}, until Nacos answers.`);

    const own = this.layers.filter(({ spec }) => spec.kind === 'app');
    if (own.length === 0) return;
    const { dataId: appName, namespace, group } = own[0]!.spec.key;
    const isOwn = (layer: DocumentLayer): boolean =>
      own.includes(layer) || (!layer.spec.file && layer.spec.key.dataId.startsWith(`${appName}.`));
    const exists = ({ document }: DocumentLayer): unknown => document.inUse?.stored ?? document.lastRead.answer?.stored;
    if (this.layers.filter(isOwn).some(exists)) return;
    const hint = namespace === DEFAULT_NAMESPACE ? '' : ` ${NAMESPACE_HINT}`;
    log.warn(
      `None of ${namesOf(own)} exists in namespace ${namespace}, group ${group}.${hint} ` +
        'If the app needs none of them, set config.appDocuments to false.',
    );
  }

  /** With no saved copy, an outage is waited out: the server may be starting beside us. */
  private async waitForAll(): Promise<void> {
    for (;;) {
      this.change = deferred();
      if ((await this.look()).lacking.length === 0) return;
      await this.change.promise;
    }
  }

  /** Gives the versions that are there, and the layers that the start still needs. It throws if waiting cannot help. */
  private async look(): Promise<{ versions: Map<DocumentLayer, DocumentVersion>; lacking: DocumentLayer[] }> {
    const failures = this.layers.map(({ document }) => document.lastRead.failure);
    const found = await Promise.all(this.layers.map(({ document }) => document.findLatest()));
    const versions = new Map<DocumentLayer, DocumentVersion>();
    const lacking = [];
    for (const [index, layer] of this.layers.entries()) {
      const [version, failure] = [found[index], failures[index]];
      if (!layer.document.isWatched) throw closedError();
      if (version) versions.set(layer, version);
      else if (failure?.retryable === false) throw loadError(layer, '', failure);
      else if (!failure || layer.spec.kind !== 'optional') lacking.push(layer);
    }
    return { versions, lacking };
  }

  /** It logs an error, because the logger of a Nest test hides warnings. The wait goes on. */
  private async adviseIfNoServer(): Promise<void> {
    const { lastGood, transport, timeoutMs, log } = this.parts;
    const needed = this.layers.filter(
      ({ spec, document }) => spec.kind !== 'optional' && !document.lastRead.answer && !document.override,
    );
    const copies = await Promise.all(needed.map(({ spec }) => lastGood.load(spec.key)));
    const lacking = needed.filter((_, index) => !copies[index]);
    const { state, reason = '' } = transport.config.connection.state;
    if (lacking.length === 0 || state === 'connected' || state === 'closed') return;
    const waiting = `Nacos does not answer, and there is no saved copy of ${namesOf(lacking)}. The start waits for up to ${timeoutMs} ms.`;
    log.error([waiting, reason, WITHOUT_NACOS_ADVICE].filter(Boolean).join(' '));
  }

  private describeCopies(stale: readonly DocumentLayer[]): string {
    const savedAt = Math.min(...stale.map(({ document }) => document.inUse!.savedAt!.getTime()));
    const copies = `the stale saved copy of ${namesOf(stale)}, ${describeAge(Date.now() - savedAt)} old`;
    const { answer, failure } = stale[0]!.document.lastRead;
    if (answer?.stored !== null) return `Starting from ${copies}, until Nacos answers. ${failure?.message ?? ''}`;
    return (
      `Nacos has none of this app's documents, so it may have lost its data. Starting from ${copies}. Publish them ` +
      `again. If they were deleted on purpose, remove the folder ${this.parts.lastGood.folder} and restart the app.`
    );
  }

  /** One missing document was deleted. If all are missing, Nacos may have lost its database. */
  private async restoreIfAllAreLost(): Promise<void> {
    const documents = this.layers.filter(({ spec }) => !spec.file).map(({ document }) => document);
    const absent = documents.filter(({ lastRead }) => lastRead.answer?.stored === null);
    await Promise.all(
      absent.map(async (document) => {
        const copy = await this.parts.lastGood.loadLost(document.key);
        if (!copy || documents.some(({ lastRead }) => lastRead.answer?.stored)) return;
        if (await this.showsDeletion(document.key)) this.parts.lastGood.markDeleted(document.key);
        else document.useLostCopy(copy);
      }),
    );
  }

  /** A history that this account or network cannot read shows nothing. */
  private async showsDeletion(key: DocumentKey): Promise<boolean> {
    const page = await this.parts.transport.admin?.config.listRevisions(key, LATEST_REVISIONS).catch(() => undefined);
    return page?.items.find(({ isGray }) => !isGray)?.action === 'deleted';
  }
}

function loadError({ document }: DocumentLayer, more: string, failure = document.lastRead.failure): NacosError {
  const { code = 'UNAVAILABLE', message = 'Nacos answered too late.', retryable = false } = failure ?? {};
  const noCopy = retryable ? ', and it has no saved copy' : '';
  return new NacosError(code, `Cannot load ${document.name}${noCopy}. ${message}${more}`);
}

function namesOf(layers: readonly DocumentLayer[]): string {
  return layers.map(({ spec }) => spec.key.dataId).join(', ');
}

function describeAge(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 2 * 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}
