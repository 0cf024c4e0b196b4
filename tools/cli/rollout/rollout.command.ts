import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Command } from 'commander';
import { describeProcess } from '../../../lib/admin/answers.js';
import type { RolloutOptions, RolloutProgress } from '../../../lib/admin/rollout.options.js';
import type { NacosClient } from '../../../lib/client/nacos-client.js';
import { hasCode, NacosError } from '../../../lib/common/nacos.error.js';
import { describeDocument } from '../../../lib/transport/protocol/document.js';
import { connect } from '../connect.js';
import { missingDocument, plainKeyOf } from '../document-key.js';
import { exitCodeAfter } from '../exit-codes.js';
import { addToList, type Flags, withConnectionFlags, withFlagNames } from '../flags.js';
import { readInput } from '../input-text.js';
import { checkSyntax, type TextFlags, withTextInput } from '../publish.command.js';
import type { Terminal } from '../terminal.js';
import { announceTarget, findVariants, warnOfVariants } from '../write-guard.js';
import { AnswerPrinter, chooseExitCode, formatSeconds, parseDuration } from './answers.js';
import { toProcessJson } from './clients.js';

interface RolloutFlags extends Flags, TextFlags {
  readonly steps?: readonly string[];
  readonly bake?: number;
  readonly check?: string;
  readonly waitTimeout?: number;
}

const HEADINGS: Record<RolloutProgress['phase'], (step: number) => string> = {
  apply: (step) => `Step ${step}: waiting for the answers`,
  bake: (step) => `Step ${step}: baking`,
  check: (step) => `Step ${step}: running the check`,
  prove: (step) => `Step ${step}: waiting for proof of life`,
  promote: () => 'Promoted: waiting for all processes',
  'take-back': () => 'Stopped the beta: waiting for the base to be back',
};

export function addRolloutCommand(config: Command, terminal: Terminal): void {
  withTextInput(withConnectionFlags(config.command('rollout')))
    .description('give a new text to more and more processes, and take it back if one fails')
    .option(
      '--steps <list>',
      'how many addresses have it after each step, such as 1,25%; default: one for each app',
      addToList,
    )
    .option('--bake <time>', 'how long each step must run well (default 30s)', parseDuration)
    .option('--check <command>', 'a shell command that must succeed after each bake; it gets ROLLOUT_ADDRESSES')
    .option('--wait-timeout <time>', 'the limit of each other wait, and of --check (default 60s)', parseDuration)
    .action((dataId: string, file: string | undefined, flags: RolloutFlags) =>
      // After Ctrl-C the client must stay open, to stop the beta.
      connect(
        terminal,
        flags,
        (client) => rollOut(client, dataId, file, flags, terminal),
        new AbortController().signal,
      ),
    );
}

async function rollOut(
  client: NacosClient,
  dataId: string,
  file: string | undefined,
  flags: RolloutFlags,
  terminal: Terminal,
): Promise<void> {
  const { signal } = terminal.io;
  const key = plainKeyOf(client, dataId);
  // An empty one, from a variable that is not set, would pass every text.
  if (flags.check?.trim() === '') throw new NacosError('INVALID_ARGUMENT', 'The flag --check must not be blank.');
  const content = await readInput(file, terminal.io, flags.exact === true);
  const server = announceTarget(client, terminal);
  const base = await client.admin.getDocument(dataId);
  if (!base) throw missingDocument(key);
  await checkSyntax(key, content, base.type, flags, terminal);
  if (flags.dryRun) {
    const [variants, { length }] = [await findVariants(client, key), await client.admin.acknowledgements(dataId)];
    warnOfVariants(terminal, key, variants);
    return terminal.result({ server, ...key, variants, processCount: length, dryRun: true }, [
      `Would roll out ${describeDocument(key)}. Processes that acknowledge it: ${length}.`,
    ]);
  }

  const options: RolloutOptions = {
    steps: flags.steps,
    force: flags.force,
    bakeMs: flags.bake,
    timeoutMs: flags.waitTimeout === undefined ? undefined : Math.max(1, flags.waitTimeout),
    check: flags.check === undefined ? undefined : createCheck(flags.check, terminal),
    onProgress: createProgressPrinter(terminal),
    signal,
  };
  const { processes, ...result } = await client.admin.rollout(dataId, content, options).catch((error: unknown) => {
    if (!(error instanceof NacosError)) throw error;
    // A command that was interrupted reports no error, but this one may tell of a beta that is left.
    if (signal.aborted) terminal.error(error.code, error.message);
    throw hasCode(error, 'INVALID_ARGUMENT') ? new NacosError(error.code, withFlagNames(error.message)) : error;
  });
  const summaries = {
    promoted: `Rolled out ${describeDocument(key)}, with MD5 ${result.md5}. Every acknowledging process has applied it.`,
    stopped: `The rollout was stopped. ${result.reason}`,
    unconfirmed: `The base has the new text, with MD5 ${result.md5}. ${result.reason}`,
  };
  terminal.result({ event: 'end', server, ...key, ...result, processes: processes.map(toProcessJson) }, [
    summaries[result.outcome],
  ]);
  if (result.outcome === 'promoted') return;
  // A step stops at its first failure, so the other processes may not have answered yet.
  const harmless = ['applied', 'closed', ...(result.outcome === 'stopped' ? ['waiting'] : [])];
  terminal.exitCode = signal.aborted ? exitCodeAfter(signal.reason) : chooseExitCode(processes, harmless);
}

function createProgressPrinter(terminal: Terminal): (progress: RolloutProgress) => void {
  let shown = '';
  let printer = new AnswerPrinter(terminal, {});
  return ({ step, phase, processes, leftMs }) => {
    const heading = HEADINGS[phase](step);
    // A step starts again when another process takes a place in it.
    const identity = [heading, ...processes.map(({ id }) => id)].join();
    if (identity !== shown) {
      shown = identity;
      const names = phase === 'apply' ? ` of ${processes.map(describeProcess).join(', ')}` : '';
      terminal.result(
        { event: 'phase', step, phase, leftMs: Math.ceil(leftMs), processes: processes.map(toProcessJson) },
        [`${heading}${names}, for ${phase === 'bake' ? '' : 'at most '}${formatSeconds(leftMs)}.`],
      );
      if (phase === 'apply' || phase === 'promote') printer = new AnswerPrinter(terminal, { step, phase });
    }
    if (phase !== 'take-back') printer.print(processes);
    if (phase !== 'check') terminal.status(`${formatSeconds(leftMs)} left`);
  };
}

/** Its output goes to stderr, so that stdout has only our results. */
function createCheck(command: string, { io }: Terminal): RolloutOptions['check'] {
  return async (addresses, signal) => {
    const env = { ...io.env, ROLLOUT_ADDRESSES: addresses.join(',') };
    // In a process group of its own, so that what the shell has started ends with it. Windows has no such groups.
    const hasGroup = process.platform !== 'win32';
    const child = spawn(command, { shell: true, env, stdio: ['ignore', 'pipe', 'pipe'], detached: hasGroup });
    for (const output of [child.stdout, child.stderr]) output.pipe(io.stderr, { end: false });
    try {
      const [code] = (await once(child, 'close', { signal })) as [number | null];
      return code === 0;
    } catch (error) {
      if (child.pid !== undefined) process.kill(hasGroup ? -child.pid : child.pid, 'SIGKILL');
      throw error;
    }
  };
}
