import type { Log } from '../../common/log.js';
import { closedError, NacosError } from '../../common/nacos.error.js';
import { withTimeout } from '../../common/waiting.js';
import { describeDocument } from '../../protocol/document.js';
import { DEFAULT_NAMESPACE } from '../../protocol/names.js';
import { type DocumentLayer, NAMESPACE_HINT } from './document-layer.js';

/** After the deadline, for loading saved copies from disk. */
const GRACE_MS = 1000;

/** Waits until every layer has a first version, or the start cannot succeed. */
export class FirstLoad {
  private wake?: () => void;

  constructor(
    private readonly layers: readonly DocumentLayer[],
    private readonly timeoutMs: number,
    private readonly log: Log,
  ) {}

  /** A layer has news, or has closed. */
  notify(): void {
    this.wake?.();
  }

  async wait(): Promise<void> {
    // With no saved copy, an outage is waited out: the server may be starting beside us.
    await this.until(this.timeoutMs, (layer) => layer.spec.kind === 'optional');
    const late = new NacosError('UNAVAILABLE', `Nacos did not answer within startupTimeoutMs, ${this.timeoutMs} ms.`);
    for (const layer of this.layers.filter(({ candidate, problem }) => !candidate && !problem)) {
      if (!layer.document.answer) layer.document.failure ??= late;
      layer.refresh();
    }
    await this.until(GRACE_MS, () => true);

    const lacking = this.layers.filter(
      ({ candidate, problem, spec }) => !candidate && !(problem && spec.kind === 'optional'),
    );
    const [first, ...others] = lacking;
    if (!first) return;
    const { code, message } =
      first.problem ?? new NacosError('UNAVAILABLE', `Loading ${describeDocument(first.key)} did not end in time.`);
    const also = others.length === 0 ? '' : ` Also not loaded: ${others.map(({ key }) => key.dataId).join(', ')}.`;
    throw new NacosError(code, message + also);
  }

  /** Says what the app starts on, unless that is simply what the server has. */
  announce(): void {
    const names = (layers: readonly DocumentLayer[]): string => layers.map(({ key }) => key.dataId).join(', ');
    const stale = this.layers.filter(({ accepted }) => accepted?.source === 'snapshot');
    if (stale.length > 0) {
      const savedAt = Math.min(...stale.map(({ accepted }) => accepted!.savedAt!.getTime()));
      this.log.warn(
        `Starting from the stale saved copy of ${names(stale)}, ${describeAge(Date.now() - savedAt)} old, until Nacos ` +
          `answers. ${stale[0]!.document.failure?.message ?? ''}`,
      );
    }
    const skipped = this.layers.filter(({ accepted }) => !accepted);
    if (skipped.length > 0) this.log.warn(`Starting without the optional ${names(skipped)}, until Nacos answers.`);

    const own = this.layers.filter(({ spec }) => spec.kind === 'app');
    const appName = own[0]?.key.dataId;
    const hasOwn = this.layers.some(({ key, current }) => current?.tree && key.dataId.startsWith(`${appName}.`));
    if (own.length === 0 || hasOwn || own.some(({ current }) => current?.tree)) return;
    const { namespace, group } = own[0]!.key;
    const hint = namespace === DEFAULT_NAMESPACE ? '' : ` ${NAMESPACE_HINT}`;
    this.log.warn(`None of ${names(own)} exists in namespace ${namespace}, group ${group}.${hint}`);
  }

  private async until(timeoutMs: number, mayGiveUp: (layer: DocumentLayer) => boolean): Promise<void> {
    const fatal = (): NacosError | undefined =>
      this.layers.some(({ closed }) => closed)
        ? closedError()
        : this.layers.find(({ problem }) => problem && !problem.retryable)?.problem;
    const isSettled = (layer: DocumentLayer): boolean =>
      Boolean(layer.candidate ?? (layer.problem && mayGiveUp(layer)));
    const isOver = (): boolean => fatal() !== undefined || this.layers.every(isSettled);
    if (!isOver()) {
      const over = new Promise<void>((resolve) => (this.wake = () => isOver() && resolve()));
      await withTimeout(over, timeoutMs, () => undefined);
    }
    const error = fatal();
    if (error) throw error;
  }
}

function describeAge(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 2 * 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}
