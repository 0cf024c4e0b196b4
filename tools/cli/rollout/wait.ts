import { type Command, Option } from 'commander';
import { describeProcess, findFailure, type ProcessAnswer, waitForAnswers } from '../../../lib/admin/answers.js';
import type { NacosClient } from '../../../lib/client/nacos-client.js';
import { forEachConcurrently } from '../../../lib/common/concurrently.js';
import type { ProcessReport } from '../../../lib/transport/protocol/acknowledgement.js';
import { type DocumentKey, md5Of } from '../../../lib/transport/protocol/document.js';
import { EXIT } from '../exit-codes.js';
import type { Terminal } from '../terminal.js';
import type { WriteFlags } from '../write-guard.js';
import { AnswerPrinter, chooseExitCode, DEFAULT_WAIT_MS, formatSeconds, parseDuration } from './answers.js';
import { type DocumentClients, readClients, toProcessJson } from './clients.js';

export interface WaitFlags {
  readonly wait?: boolean;
  readonly waitTimeout?: number;
}

type Wait = (md5: string, spentMs?: number) => Promise<void>;

const DOCUMENTS_AT_ONCE = 8;

/** Who should get a new base. */
interface Audience {
  readonly processes: ProcessReport[];
  /** The addresses of clients that do not acknowledge. */
  readonly others: string[];
  readonly skipped: { readonly client: string; readonly why: string }[];
}

export function withWaitFlags(command: Command): Command {
  const timeout = new Option('--wait-timeout <time>', 'the limit of --wait (default 60s)');
  return command
    .option('--wait', 'wait until the clients have taken the text, and fail if one does not')
    .addOption(timeout.argParser(parseDuration).implies({ wait: true }));
}

/**
 * Call it before a write, and what it gives after the write, with the new MD5. A client that the text ends at once would
 * be missing from a later list. Without `--wait`, or in a dry run, neither does anything.
 */
export async function prepareWait(
  client: NacosClient,
  key: DocumentKey,
  flags: WaitFlags & WriteFlags,
  terminal: Terminal,
): Promise<Wait> {
  if (!flags.wait || flags.dryRun) return async () => {};
  const audience = findAudience(await readClients(client, key, terminal));
  const { waitTimeout = DEFAULT_WAIT_MS } = flags;
  return (md5, spentMs = 0) => waitFor(client, key, md5, audience, waitTimeout - spentMs, terminal);
}

/** The same for many documents, within one limit. */
export async function prepareWaits(
  client: NacosClient,
  writes: readonly { readonly key: DocumentKey; readonly content: string }[],
  flags: WaitFlags & WriteFlags,
  terminal: Terminal,
): Promise<() => Promise<void>> {
  const waits: [Wait, string][] = [];
  await forEachConcurrently(flags.wait ? writes : [], DOCUMENTS_AT_ONCE, async ({ key, content }) => {
    waits.push([await prepareWait(client, key, flags, terminal), md5Of(content)]);
  });
  return async () => {
    const startedAt = performance.now();
    await forEachConcurrently(waits, DOCUMENTS_AT_ONCE, ([wait, md5]) => wait(md5, performance.now() - startedAt));
  };
}

function findAudience({ base, beta, processes, others }: DocumentClients): Audience {
  const audience: Audience = { processes: [], others: [], skipped: [] };
  const skip = (client: string, why: string): unknown => audience.skipped.push({ client, why });
  for (const each of processes) {
    if (each.mode === 'pinned') skip(describeProcess(each), 'it has refresh: false');
    else if (beta?.betaIps?.includes(each.address)) skip(describeProcess(each), 'it gets the beta');
    else if (each.variant?.startsWith('tag:')) skip(describeProcess(each), `it gets the variant ${each.variant}`);
    else audience.processes.push(each);
  }
  for (const { ip, md5 } of others) {
    if (beta?.betaIps?.includes(ip)) skip(`a client at ${ip}`, 'it gets the beta');
    // Nacos tells neither a listener's tag nor which tags have a variant.
    else if (md5 !== (base?.md5 ?? '')) skip(`a client at ${ip}`, 'it has a variant, or was behind already');
    else audience.others.push(ip);
  }
  return audience;
}

async function waitFor(
  client: NacosClient,
  key: DocumentKey,
  md5: string,
  { processes, others, skipped }: Audience,
  forMs: number,
  terminal: Terminal,
): Promise<void> {
  const { signal } = terminal.io;
  const printer = new AnswerPrinter(terminal, key);
  const behind = new Set(others);
  if (!terminal.json) terminal.lines(skipped.map((each) => `  ${each.client}: skipped, as ${each.why}`));

  const isOver = async (answers: ProcessAnswer[], leftMs: number): Promise<boolean> => {
    printer.print(answers);
    for (const listener of behind.size > 0 ? await client.admin.listeners(key.dataId, key) : []) {
      if (listener.md5 !== md5 || !behind.delete(listener.ip)) continue;
      if (!terminal.json) terminal.lines([`  a client at ${listener.ip}: received`]);
    }
    const left = behind.size + answers.filter(({ answer }) => answer === 'waiting').length;
    terminal.status(`Waiting for ${left} of ${processes.length + others.length}, ${formatSeconds(leftMs)} left`);
    return left === 0;
  };
  const answers = await waitForAnswers(client.parts.transport, key, { processes, md5, forMs, signal, isOver });
  signal.throwIfAborted();

  const applied = answers.filter(({ answer }) => answer === 'applied').length;
  const stragglers = behind.size > 0 ? `It did not reach ${[...behind].join(', ')} in time.` : undefined;
  const nobody = applied + others.length === 0 ? 'No client is there to take it.' : undefined;
  const reason = findFailure(answers) ?? stragglers ?? nobody;
  const shownOthers = others.map((address) => ({ address, state: behind.has(address) ? 'behind' : 'received' }));
  const counts = `${applied} of ${answers.length} applied${others.length > 0 ? `, and ${others.length - behind.size} of ${others.length} other clients received` : ''}`;
  terminal.result(
    {
      event: 'end',
      ...key,
      md5,
      confirmed: !reason,
      reason,
      processes: answers.map(toProcessJson),
      others: shownOthers,
      skipped,
    },
    [`${key.dataId}: ${counts}.${reason ? ` ${reason} The text stays published.` : ''}`],
  );
  if (!reason || terminal.exitCode === EXIT.failed) return;
  terminal.exitCode = stragglers ? EXIT.failed : chooseExitCode(answers, ['applied', 'closed']);
}
