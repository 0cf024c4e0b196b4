// What `--wait` and `rollout` share: their durations, their lines and their exit codes.
import { InvalidArgumentError } from 'commander';
import { describeProcess, type ProcessAnswer } from '../../../lib/admin/answers.js';
import { MAX_TIMER_MS } from '../../../lib/common/option-schemas.js';
import { toDurationMs } from '../../../lib/config/values/conversions.js';
import { EXIT } from '../exit-codes.js';
import type { Terminal } from '../terminal.js';
import { toProcessJson } from './clients.js';

export const DEFAULT_WAIT_MS = 60_000;

/** It asks for a unit, since some would mean seconds by `30` and others milliseconds. */
export function parseDuration(text: string): number {
  const ms = /^\s*\+?0*[1-9]\d*\s*$/.test(text) ? undefined : toDurationMs(text);
  if (ms !== undefined && ms >= 0 && ms <= MAX_TIMER_MS) return ms;
  throw new InvalidArgumentError('It must be a time with a unit, such as 500ms, 30s or 5m.');
}

export function formatSeconds(ms: number): string {
  return `${Math.ceil(ms / 1000)} s`;
}

/** Prints each process once for each answer that it gives. */
export class AnswerPrinter {
  private readonly shown = new Map<string, string>();

  /** `context` goes into each line of JSON. */
  constructor(
    private readonly terminal: Terminal,
    private readonly context: object,
  ) {}

  print(answers: readonly ProcessAnswer[]): void {
    for (const each of answers) {
      const { id, answer, reason } = each;
      if (answer === (this.shown.get(id) ?? 'waiting')) continue;
      this.shown.set(id, answer);
      const why = reason && answer === each.state ? `. ${reason}` : '';
      this.terminal.result({ event: 'answer', ...this.context, ...toProcessJson(each) }, [
        `  ${describeProcess(each)}: ${answer}${why}`,
      ]);
    }
  }
}

/** For a failure. A restart has its own code only where nothing worse has happened. */
export function chooseExitCode(answers: readonly ProcessAnswer[], harmless: readonly string[]): number {
  const failed = answers.filter(({ answer }) => !harmless.includes(answer));
  return failed.length > 0 && failed.every(({ answer }) => answer === 'restart-needed')
    ? EXIT.restartNeeded
    : EXIT.failed;
}
