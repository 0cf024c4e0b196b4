import type { Connection } from '../../common/connection.js';
import type { Log } from '../../common/log.js';
import { closedError, hasCode, NacosError } from '../../common/nacos.error.js';
import { withTimeout } from '../../common/waiting.js';
import { DEFAULT_NAMESPACE } from '../../transport/protocol/names.js';
import { type DocumentLayer, NAMESPACE_HINT } from './document-layer.js';
import type { LastGoodCopies } from './last-good-copies.js';

/** After the deadline, for loading saved copies from disk. */
const GRACE_MS = 1000;

/** Soon enough to be seen before Jest ends a hook, which is after 5 s. */
const ADVICE_AFTER_MS = 2000;

export const WITHOUT_NACOS_ADVICE =
  'To work with no server, set NACOS_ENABLED=false or the option enabled: false, and put the values in config.files. ' +
  'In a test you can also use NacosTestingModule.';

interface FirstLoadParts {
  readonly lastGood: LastGoodCopies;
  readonly connection: Connection;
  readonly timeoutMs: number;
  readonly log: Log;
}

/** Waits until every layer has a first version, or the start cannot succeed. */
export class FirstLoad {
  private wake?: () => void;

  constructor(
    private readonly layers: readonly DocumentLayer[],
    private readonly parts: FirstLoadParts,
  ) {}

  /** A layer has a new version or error, or has closed. */
  check(): void {
    this.wake?.();
  }

  async wait(): Promise<void> {
    // With no saved copy, an outage is waited out: the server may be starting beside us.
    const timer = setTimeout(() => void this.adviseIfNoServer(), ADVICE_AFTER_MS);
    await this.until(this.parts.timeoutMs, ({ spec }) => spec.kind === 'optional').finally(() => clearTimeout(timer));
    const late = new NacosError(
      'UNAVAILABLE',
      `Nacos did not answer within startupTimeoutMs, ${this.parts.timeoutMs} ms.`,
    );
    for (const layer of this.layers) {
      const { answer, failure } = layer.document;
      if (layer.document.candidate || answer || failure) continue;
      layer.document.setFailure(late);
      void layer.update();
    }
    await this.until(GRACE_MS, () => true);
    await this.restoreIfAllAreLost();

    const errors = this.layers.map(({ startError }) => startError);
    const fatal = errors.find((error) => error?.retryable === false);
    if (fatal) throw fatal;
    const [first, ...others] = this.layers.filter(
      ({ document, startError, spec }) => !document.candidate && !(startError && spec.kind === 'optional'),
    );
    if (!first) return;
    const { code, message } =
      first.startError ?? new NacosError('UNAVAILABLE', `Loading ${first.document.name} did not end in time.`);
    throw new NacosError(code, message + (others.length === 0 ? '' : ` Also not loaded: ${namesOf(others)}.`));
  }

  /** Says what the app starts on, unless that is simply what the server has. */
  announce(): void {
    const stale = this.layers.filter(({ document }) => document.inUse?.source === 'snapshot');
    if (stale.length > 0) this.parts.log.warn(this.describeCopies(stale));
    const skipped = this.layers.filter(({ document }) => !document.inUse);
    if (skipped.length > 0)
      this.parts.log.warn(`Starting without the optional ${namesOf(skipped)}, until Nacos answers.`);

    const own = this.layers.filter(({ spec }) => spec.kind === 'app');
    if (own.length === 0) return;
    const { dataId: appName, namespace, group } = own[0]!.spec.key;
    const isOwn = (layer: DocumentLayer): boolean =>
      own.includes(layer) || (!layer.spec.file && layer.spec.key.dataId.startsWith(`${appName}.`));
    if (this.layers.some((layer) => isOwn(layer) && layer.document.inUse?.stored)) return;
    const hint = namespace === DEFAULT_NAMESPACE ? '' : ` ${NAMESPACE_HINT}`;
    this.parts.log.warn(`None of ${namesOf(own)} exists in namespace ${namespace}, group ${group}.${hint}`);
  }

  /** It logs an error, because the logger of a Nest test hides warnings. The wait goes on. */
  private async adviseIfNoServer(): Promise<void> {
    const { lastGood, connection, timeoutMs, log } = this.parts;
    const needed = this.layers.filter(({ spec, document }) => spec.kind !== 'optional' && !document.latest);
    const copies = await Promise.all(needed.map(({ spec }) => lastGood.load(spec.key)));
    const lacking = needed.filter((_, index) => !copies[index]);
    const { state, reason = '' } = connection.state;
    if (lacking.length === 0 || state === 'connected' || state === 'closed') return;
    const waiting = `Nacos does not answer, and there is no saved copy of ${namesOf(lacking)}. The start waits for up to ${timeoutMs} ms.`;
    log.error([waiting, reason, WITHOUT_NACOS_ADVICE].filter(Boolean).join(' '));
  }

  private describeCopies(stale: readonly DocumentLayer[]): string {
    const savedAt = Math.min(...stale.map(({ document }) => document.inUse!.savedAt!.getTime()));
    const copies = `the stale saved copy of ${namesOf(stale)}, ${describeAge(Date.now() - savedAt)} old`;
    const { failure, lostCopy } = stale[0]!.document;
    if (!lostCopy) return `Starting from ${copies}, until Nacos answers. ${failure?.message ?? ''}`;
    return (
      `Nacos has none of this app's documents, so it may have lost its data. Starting from ${copies}. Publish them ` +
      `again. If they were deleted on purpose, remove the folder ${this.parts.lastGood.folder} and restart the app.`
    );
  }

  /** One missing document was deleted. If all are missing, it is more likely that Nacos has lost its database. */
  private async restoreIfAllAreLost(): Promise<void> {
    const layers = this.layers.filter(({ spec }) => !spec.file);
    const absent = layers.filter(({ document }) => document.answer?.stored === null);
    const copies = await Promise.all(absent.map(({ spec }) => this.parts.lastGood.loadLost(spec.key)));
    if (layers.some(({ document }) => document.answer?.stored)) return;
    for (const [index, layer] of absent.entries()) layer.document.lostCopy = copies[index];
    const restored = absent.filter(({ document }) => document.lostCopy);
    if (restored.length === 0) return;
    await withTimeout(Promise.all(restored.map((layer) => layer.update())), this.parts.timeoutMs, () => []);
  }

  private async until(timeoutMs: number, mayGiveUp: (layer: DocumentLayer) => boolean): Promise<void> {
    // A missing document is not fatal until we know that the others are there.
    const isMissing = ({ startError, spec }: DocumentLayer): boolean =>
      !spec.file && hasCode(startError, 'DOCUMENT_NOT_FOUND');
    const fatal = (): NacosError | undefined =>
      this.layers.some(({ document }) => !document.isWatched)
        ? closedError()
        : this.layers.find((layer) => layer.startError?.retryable === false && !isMissing(layer))?.startError;
    const isSettled = (layer: DocumentLayer): boolean =>
      Boolean(layer.document.candidate ?? (layer.startError && (isMissing(layer) || mayGiveUp(layer))));
    const isOver = (): boolean => fatal() !== undefined || this.layers.every(isSettled);
    if (!isOver()) {
      const over = new Promise<void>((resolve) => (this.wake = () => isOver() && resolve()));
      await withTimeout(over, timeoutMs, () => undefined);
    }
    const error = fatal();
    if (error) throw error;
  }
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
