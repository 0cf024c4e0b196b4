import { once } from 'node:events';
import { isOutage, messageOf, NacosError, toNacosError } from '../common/nacos.error.js';
import { repeat, withTimeout } from '../common/waiting.js';
import { isCipherDocument } from '../config/documents/filter-chain.js';
import { parseParts, statedFormatOf } from '../config/formats/parse-document.js';
import type { ProcessReport } from '../transport/protocol/acknowledgement.js';
import type { FullDocument } from '../transport/protocol/admin.js';
import { describeDocument, type DocumentKey, md5Of } from '../transport/protocol/document.js';
import { describeVariant } from '../transport/protocol/gray.js';
import {
  type AnswerWait,
  describeProcess,
  findFailure,
  judge,
  type ProcessAnswer,
  readReports,
  waitForAnswers,
} from './answers.js';
import type { DocumentAdmin } from './document-admin.js';
import { waitForBase } from './gray-release.js';
import { listVariants } from './history.js';
import type { RolloutProgress, RolloutResult, RolloutSettings } from './rollout.options.js';

/** A reason to take the text back. */
class Stop extends Error {}

const BETA_MAY_STAY = 'The beta may still be in force: run the rollout again, or stop it.';
const PROMOTION_MAY_ARRIVE = 'The text may still become the base: run the rollout again.';

/** A beta for more and more addresses, and then its promotion. All its state is on the server, so a new one can go on. */
export class Rollout {
  private readonly md5: string;
  private step = 0;
  /** Those of the beta. */
  private addresses: readonly string[] = [];
  private answers: ProcessAnswer[] = [];
  /** What a write that got no answer may still do, since Nacos can carry it out later. */
  private lateWriteWarning?: string;
  /** The last report of each process, by id. One list is not enough: after a restart of Nacos they come back one by one. */
  private readonly seen = new Map<string, ProcessReport>();

  constructor(
    private readonly documents: DocumentAdmin,
    private readonly key: DocumentKey,
    private readonly content: string,
    private readonly settings: RolloutSettings,
  ) {
    this.md5 = md5Of(content);
  }

  async run(): Promise<RolloutResult> {
    const { key, content } = this;
    const base = await this.documents.read(key);
    if (!base) throw new NacosError('DOCUMENT_NOT_FOUND', `The document ${describeDocument(key)} does not exist.`);
    if (isCipherDocument(key)) throw new NacosError('NOT_SUPPORTED', `A rollout cannot encrypt ${key.dataId}.`);
    const format = statedFormatOf(key.dataId, base.type);
    if (format && !this.settings.force) await parseParts(`The content, read as ${format},`, content, format);
    this.addresses = await this.readOwnBeta();
    const variants = await listVariants(this.documents.api.config, key);
    const tagged = variants.find((variant) => variant !== 'beta');
    if (tagged) throw besideGray(key, describeVariant(tagged));
    try {
      for (const size of base.md5 === this.md5 ? [] : (this.settings.steps ?? [undefined]))
        await this.runStep(size, base);
      await this.listProcesses(base);
      this.stopIfAborted();
      await this.awaitWrite(this.documents.replaceText(key, { content }, base), PROMOTION_MAY_ARRIVE);
    } catch (error) {
      if (this.addresses.length === 0 && !(error instanceof Stop)) throw error;
      return this.takeBack(error);
    }
    return this.finish();
  }

  /** It starts again without a process that has closed. But the text may be what closes them, so that has a limit. */
  private async runStep(size: number | string | undefined, base: FullDocument): Promise<void> {
    this.step++;
    for (let repeats = 0; ; repeats++) {
      const all = await this.listProcesses(base);
      const betaIps = chooseAddresses(all, size, this.addresses);
      const processes = all.filter(({ address }) => betaIps.includes(address));
      if (this.addresses.length === 0 && all.length > 1 && processes.length === all.length) {
        const cure = 'Choose a smaller step, and give each process a clientIp of its own.';
        throw new NacosError('INVALID_ARGUMENT', `The first step would hold all ${all.length} processes. ${cure}`);
      }
      this.stopIfAborted();
      this.addresses = betaIps;
      const { type, attributes } = base;
      const beta = { content: this.content, type, attributes, gray: { betaIps } };
      await this.awaitWrite(this.documents.transport.config.publish(this.key, beta), BETA_MAY_STAY);
      if (await this.judgeStep(processes)) return;
      if (repeats >= processes.length) throw new Stop('The processes that get the text keep closing.');
    }
  }

  private async awaitWrite(write: Promise<unknown>, warning: string): Promise<void> {
    await write.catch((error: unknown) => {
      if (isOutage(error)) this.lateWriteWarning = warning;
      throw error;
    });
  }

  /** Gives `false` if a process has closed cleanly. */
  private async judgeStep(processes: readonly ProcessReport[]): Promise<boolean> {
    const { bakeMs, timeoutMs } = this.settings;
    const hasApplied = ({ answer }: ProcessAnswer): boolean => answer === 'applied';
    if (!(await this.runPhase('apply', processes, timeoutMs, hasApplied))) return false;
    if (!(await this.runPhase('bake', this.answers, bakeMs))) return false;
    await this.runCheck();
    // Nacos answers from a cache, so the first new beat may be older than this moment. The second cannot be.
    const beats = new Map(processes.map(({ id }) => [id, new Set<number>()]));
    const isAlive = (each: ProcessAnswer): boolean => beats.get(each.id)!.add(each.beat).size > 2 && hasApplied(each);
    return this.runPhase('prove', this.answers, timeoutMs, isAlive);
  }

  /** Waits until each process passes, or with no `passes` for the whole time. Gives `false` if one has closed cleanly. */
  private async runPhase(
    phase: RolloutProgress['phase'],
    processes: readonly ProcessReport[],
    forMs: number,
    passes?: (answer: ProcessAnswer) => boolean,
  ): Promise<boolean> {
    let silent: ProcessAnswer[] = [];
    const isOver: AnswerWait['isOver'] = (answers, _leftMs, listed) => {
      // A process that has started meanwhile at one of the addresses gets the text too.
      const others = listed.filter(({ md5, mode }) => md5 === this.md5 && mode === 'live');
      this.answers = answers;
      const all = [...answers, ...others.map((report) => ({ ...report, answer: report.state }))];
      const failure = findFailure(all.filter(({ answer }) => answer !== 'waiting'));
      if (failure) throw new Stop(failure);
      const switched = phase !== 'apply' && answers.find(({ md5, mode }) => md5 !== this.md5 && mode === 'live');
      const causes = 'The beta was changed, or an earlier one was still being taken back.';
      if (switched) throw new Stop(`${describeProcess(switched)} has another text now. ${causes}`);
      silent = passes ? answers.filter((each) => !passes(each)) : [];
      return answers.some(hasClosed) || (passes !== undefined && silent.length === 0);
    };
    await this.wait(phase, { processes, forMs, isOver });
    this.stopIfAborted();
    if (this.answers.some(hasClosed)) return false;
    if (silent.length > 0) throw new Stop(findFailure(silent.map((each) => ({ ...each, answer: 'waiting' }))));
    return true;
  }

  private async runCheck(): Promise<void> {
    const { check, timeoutMs, onProgress } = this.settings;
    if (!check) return;
    onProgress?.({ step: this.step, phase: 'check', processes: this.answers, leftMs: timeoutMs });
    const over = new AbortController();
    const ask = async (): Promise<string> => ((await check(this.addresses, over.signal)) === true ? '' : 'failed.');
    const asked = ask().catch((error: unknown) => `threw: ${messageOf(error)}`);
    const aborted = once(this.signal, 'abort', { signal: over.signal }).then(String, String);
    const failure = await withTimeout(Promise.race([asked, aborted]), timeoutMs, () => 'did not end in time.');
    over.abort();
    this.stopIfAborted();
    if (failure) throw new Stop(`The check ${failure}`);
  }

  private async takeBack(cause: unknown): Promise<RolloutResult> {
    const { key, md5, answers: processes } = this;
    const { signal } = this.documents;
    await this.stopBeta(messageOf(cause));
    const live = await this.readLive();
    // A promotion that got no answer may have arrived.
    if ((await this.documents.read(key))?.md5 === md5) return this.finish();
    const hasText = ({ answer }: ProcessAnswer): boolean => !['waiting', 'closed', 'gone'].includes(answer);
    const inBeta = live.filter(({ address }) => this.addresses.includes(address));
    const answers = await this.wait('take-back', { processes: inBeta, signal, isOver: (all) => !all.some(hasText) });
    const late = answers.filter(hasText).map(describeProcess).join(', ');
    const state = this.lateWriteWarning ?? `The text was taken back${late && `, but is still reported by ${late}`}.`;
    const reason = `${messageOf(cause)} ${state}`;
    if (cause instanceof Stop) return { outcome: 'stopped', md5, reason, processes };
    throw new NacosError(toNacosError(cause).code, reason);
  }

  private async finish(): Promise<RolloutResult> {
    const { md5 } = this;
    await waitForBase(this.documents, this.key, md5);
    await this.stopBeta('The base has the new text.');
    const members = [...this.seen.values()].filter(isLive);
    const ids = new Set(members.map(({ id }) => id));
    let newcomers: ProcessAnswer[] = [];
    const isOver: AnswerWait['isOver'] = (answers, _leftMs, listed) => {
      const others = listed.filter((each) => isLive(each) && !ids.has(each.id));
      newcomers = others.map((each) => ({ ...each, answer: judge(each, md5) }));
      return [...answers, ...newcomers].every(({ answer }) => answer !== 'waiting');
    };
    const processes = (await this.wait('promote', { processes: members, isOver })).concat(newcomers);
    const reason =
      findFailure(processes) ?? (processes.every(hasClosed) ? 'No process is left to apply it.' : undefined);
    return { outcome: reason ? 'unconfirmed' : 'promoted', md5, reason, processes };
  }

  private wait(
    phase: RolloutProgress['phase'],
    { isOver, ...wait }: Pick<AnswerWait, 'processes' | 'isOver'> & Partial<AnswerWait>,
  ): Promise<ProcessAnswer[]> {
    const { timeoutMs, onProgress } = this.settings;
    return waitForAnswers(this.documents.transport, this.key, {
      md5: this.md5,
      forMs: timeoutMs,
      signal: this.signal,
      ...wait,
      isOver: (processes, leftMs, listed) => {
        for (const report of listed) this.seen.set(report.id, report);
        onProgress?.({ step: this.step, phase, processes, leftMs });
        return isOver(processes, leftMs, listed);
      },
    });
  }

  /** It leaves a beta that someone else has put in the place of ours. */
  private async stopBeta(state: string): Promise<void> {
    const { transport, signal } = this.documents;
    const stop = async (): Promise<void> => {
      const beta = await this.documents.api.config.readBeta(this.key);
      if (beta?.md5 === this.md5) await transport.config.stopGray(this.key, 'beta');
    };
    const endsAt = performance.now() + this.settings.timeoutMs;
    const onError = (error: unknown): boolean => isOutage(error) && performance.now() < endsAt;
    await repeat(stop, { forMs: Infinity, signal, onError }).catch((error: unknown) => {
      const { code, message } = toNacosError(error);
      throw new NacosError(code, `${state} ${BETA_MAY_STAY} ${message}`);
    });
  }

  /** The processes that take edits. It fails if the document is no longer ours alone to change. */
  private async listProcesses(base: FullDocument): Promise<ProcessReport[]> {
    const { key } = this;
    const isBetaLost = (await this.readOwnBeta()).length === 0 && this.addresses.length > 0;
    if (isBetaLost) throw new Stop('Someone else has stopped the beta.');
    if ((await this.documents.read(key))?.md5 !== base.md5) {
      throw new NacosError(
        'CAS_CONFLICT',
        `${describeDocument(key)} was edited meanwhile. That edit was not overwritten.`,
      );
    }
    const processes = await this.readLive();
    // The history may not tell of a variant for a tag, but its processes do.
    const tagged = processes.find(({ variant }) => variant?.startsWith('tag:'))?.variant;
    if (tagged) throw besideGray(key, describeVariant(tagged));
    if (processes.length > 0) return processes;
    const cure = 'Set config.acknowledge or NACOS_ACKNOWLEDGE=true in the apps.';
    throw new NacosError('NO_INSTANCE', `No process acknowledges ${describeDocument(key)}. ${cure}`);
  }

  private async readLive(): Promise<ProcessReport[]> {
    const listed = await readReports(this.documents.transport, this.key);
    for (const report of listed) this.seen.set(report.id, report);
    return listed.filter(isLive);
  }

  /** The addresses of a beta that has our text. */
  private async readOwnBeta(): Promise<readonly string[]> {
    const beta = await this.documents.api.config.readBeta(this.key);
    if (beta && beta.md5 !== this.md5) throw besideGray(this.key, 'a beta with another text');
    return beta?.betaIps ?? [];
  }

  private get signal(): AbortSignal {
    return this.settings.signal ?? this.documents.signal;
  }

  private stopIfAborted(): void {
    if (this.signal.aborted) throw new Stop('The rollout was interrupted.');
  }
}

/** It keeps those of the last step, and then prefers the apps that have none yet. With no `size`, it adds only those. */
function chooseAddresses(
  all: readonly ProcessReport[],
  size: number | string | undefined,
  kept: readonly string[],
): string[] {
  const chosen = new Set(all.map(({ address }) => address).filter((address) => kept.includes(address)));
  const total = new Set(all.map(({ address }) => address)).size;
  const count = String(size).endsWith('%') ? Math.ceil((total * parseInt(String(size))) / 100) : Number(size ?? total);
  const isCovered = ({ appName }: ProcessReport): boolean =>
    all.some((other) => other.appName === appName && chosen.has(other.address));
  for (const each of all) if (chosen.size < count && !isCovered(each)) chosen.add(each.address);
  if (size !== undefined) for (const { address } of all) if (chosen.size < count) chosen.add(address);
  return [...chosen];
}

function isLive({ mode }: ProcessReport): boolean {
  return mode === 'live';
}

function hasClosed({ answer }: ProcessAnswer): boolean {
  return answer === 'closed';
}

function besideGray(key: DocumentKey, release: string): NacosError {
  return new NacosError(
    'CAS_CONFLICT',
    `${describeDocument(key)} has a gray release: ${release}. Promote or stop it first.`,
  );
}
