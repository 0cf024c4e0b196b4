import { isOutage } from '../common/nacos.error.js';
import { sortedBy } from '../common/sorted-by.js';
import { pause } from '../common/waiting.js';
import {
  type Acknowledgement,
  parseAcknowledgements,
  type ProcessReport,
  toAcknowledgementService,
} from '../transport/protocol/acknowledgement.js';
import type { DocumentKey } from '../transport/protocol/document.js';
import type { Transport } from '../transport/transport.js';

/** A process's latest report, and what that says of the version that is waited for. */
export interface ProcessAnswer extends ProcessReport {
  /** `closed` is after a clean close. `gone` is after any other end, or a lost connection. */
  readonly answer: Acknowledgement['state'] | 'waiting' | 'closed' | 'gone';
}

export interface AnswerWait {
  readonly processes: readonly ProcessReport[];
  readonly md5: string;
  readonly forMs: number;
  readonly signal: AbortSignal;
  /** Called after each look. `listed` also has the processes that are not waited for. */
  isOver(answers: ProcessAnswer[], leftMs: number, listed: ProcessReport[]): boolean | Promise<boolean>;
}

const POLL_MS = 100;
/** A process that moves to another node is missing for a moment. */
const GONE_AFTER_MS = 3000;

/** Also of the processes that have just closed. */
export async function readReports({ naming }: Transport, key: DocumentKey): Promise<ProcessReport[]> {
  const reports = parseAcknowledgements(await naming.query(toAcknowledgementService(key)));
  return sortedBy(reports, ({ appName = '', address, id }) => `${appName} ${address} ${id}`);
}

export function describeProcess({ appName = 'an app', address, id }: ProcessReport): string {
  return `${appName} at ${address} (pid ${parseInt(id)})`;
}

/** Gives the last answers, when the wait is over, its time is up, or it is aborted. An outage fails it only at its end. */
export async function waitForAnswers(
  transport: Transport,
  key: DocumentKey,
  wait: AnswerWait,
): Promise<ProcessAnswer[]> {
  const endsAt = performance.now() + wait.forMs;
  const missingSince = new Map<string, number>();
  let answers = wait.processes.map((report): ProcessAnswer => ({ ...report, answer: 'waiting' }));
  const update = (before: ProcessAnswer, report: ProcessReport | undefined): ProcessAnswer => {
    if (report) {
      missingSince.delete(report.id);
      // Behind a load balancer, the next list may come from a node that lags.
      const latest = report.beat < before.beat ? before : report;
      return { ...latest, answer: judge(latest, wait.md5) };
    }
    if (before.mode === 'closed') return { ...before, answer: judge(before, wait.md5) };
    if (!missingSince.has(before.id)) missingSince.set(before.id, performance.now());
    return { ...before, answer: performance.now() - missingSince.get(before.id)! < GONE_AFTER_MS ? 'waiting' : 'gone' };
  };

  for (; !wait.signal.aborted; await pause(POLL_MS, wait.signal)) {
    const leftMs = Math.max(0, endsAt - performance.now());
    try {
      const listed = await readReports(transport, key);
      const byId = new Map(listed.map((report) => [report.id, report]));
      answers = answers.map((before) => update(before, byId.get(before.id)));
      if ((await wait.isOver(answers, leftMs, listed)) || leftMs === 0) break;
    } catch (error) {
      if (!isOutage(error) || leftMs === 0) throw error;
      missingSince.clear();
    }
  }
  return answers;
}

export function judge({ md5, state, mode }: ProcessReport, wantedMd5: string): ProcessAnswer['answer'] {
  if (md5 === wantedMd5 && state !== 'applied') return state;
  if (mode === 'closed') return 'closed';
  return md5 === wantedMd5 ? 'applied' : 'waiting';
}

/** Why not all of these have applied the text, by the worst answer. Those that closed cleanly do not count. */
export function findFailure(answers: readonly ProcessAnswer[]): string | undefined {
  const failures = {
    rejected: 'rejected the text',
    gone: 'has died, or lost its connection',
    'restart-needed': 'needs a restart to use the text',
    waiting: 'did not answer in time',
  };
  for (const [answer, words] of Object.entries(failures)) {
    const found = answers.find((each) => each.answer === answer);
    // Only an answer that the process gave itself has a reason.
    if (found) return `${describeProcess(found)} ${words}.${answer === found.state ? ` ${found.reason ?? ''}` : ''}`;
  }
  return undefined;
}
