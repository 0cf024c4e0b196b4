import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { type Command, InvalidArgumentError } from 'commander';
import type { NacosClient } from '../../lib/client/nacos-client.js';
import { quote } from '../../lib/common/log.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import { AS_STRING } from '../../lib/config/values/conversions.js';
import { connect } from './connect.js';
import { EXIT } from './exit-codes.js';
import { loadValues } from './explain.js';
import { type Flags, withAppFlags, withConnectionFlags } from './flags.js';
import type { Terminal } from './terminal.js';
import { describeUnusedProfile } from './unused-profiles.js';

type Variable = readonly [name: string, key: string];

interface ExecFlags extends Flags {
  readonly env: readonly Variable[];
}

const PASSED_SIGNALS = ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGHUP', 'SIGUSR2'] as const;
/** A terminal sends these to the child as well, and many tools take a second one as "stop at once". */
const KEYBOARD_SIGNALS = new Set(['SIGINT', 'SIGQUIT']);

/** `args` is the whole command line. */
export function addExecCommand(program: Command, terminal: Terminal, args: readonly string[]): void {
  withAppFlags(withConnectionFlags(program.command('exec')))
    .description("run a program with values of an app's config in its environment")
    .usage('--env NAME=key [options] -- <program> [args...]')
    .argument('<program...>', 'run as it is, with no shell')
    .requiredOption(
      '-e, --env <NAME=key>',
      'a variable, and the config key that gives its value; repeatable',
      addVariable,
    )
    .action(async (command: string[], flags: ExecFlags) => {
      // Otherwise a flag of the program, such as -n or --json, would be taken for ours.
      if (!args.includes('--') || args.length - args.indexOf('--') - 1 !== command.length) {
        throw new NacosError('INVALID_ARGUMENT', 'Put -- before the program, as in: exec --env A=a -- node main.js.');
      }
      const variables = await connect(terminal, flags, (client) => readVariables(client, flags, terminal));
      terminal.io.signal.throwIfAborted();
      terminal.exitCode = await runProgram(command, variables, terminal);
    });
}

function addVariable(text: string, before: readonly Variable[] = []): Variable[] {
  const [, name, key] = /^\s*([^\s=]+)\s*=\s*(\S.*?)\s*$/.exec(text) ?? [];
  if (!name || !key) throw new InvalidArgumentError('It must be NAME=key, such as DATABASE_URL=db.url.');
  return [...before, [name, key]];
}

async function readVariables(
  client: NacosClient,
  flags: ExecFlags,
  terminal: Terminal,
): Promise<Record<string, string>> {
  const { values, documentNames, unusedProfiles } = await loadValues(client);
  for (const problem of unusedProfiles.map(describeUnusedProfile)) {
    // NACOS_PROFILES is the app's, which may use a profile for something else. The flag was typed for these values.
    if (flags.profiles === undefined) terminal.log.warn(problem);
    else throw new NacosError('DOCUMENT_NOT_FOUND', `${problem} Correct --profiles, or leave it out.`);
  }
  const entries = flags.env.map(([name, key]) => {
    const value = values.convert(key, AS_STRING);
    if (value === undefined)
      throw new NacosError('KEY_NOT_FOUND', `None of ${documentNames} has the key ${quote(key)}.`);
    // Node's own error would quote the value.
    if (value.includes('\0'))
      throw new NacosError('VALUE_INVALID', `The key ${quote(key)} has a NUL, which no variable can hold.`);
    return [name, value] as const;
  });
  return Object.fromEntries(entries);
}

/** Gives the exit code that a shell would give. */
function runProgram(
  [program = '', ...args]: readonly string[],
  variables: object,
  terminal: Terminal,
): Promise<number> {
  const { env, stdin, signals } = terminal.io;
  const child = spawn(program, args, { env: { ...env, ...variables }, stdio: 'inherit' });
  const passOn = (signal: NodeJS.Signals): void => {
    if (!(stdin.isTTY && KEYBOARD_SIGNALS.has(signal))) child.kill(signal);
  };
  for (const signal of PASSED_SIGNALS) signals?.on(signal, passOn);
  return new Promise<number>((resolve) => {
    child.once('exit', (code, signal) => resolve(code ?? 128 + constants.signals[signal!]));
    child.on('error', ({ code }: NodeJS.ErrnoException) => {
      // A signal that cannot be sent is reported here too, and the child still runs.
      if (child.pid !== undefined) return;
      terminal.error(
        'FAILED',
        `Cannot run ${quote(program)}: ${code === 'ENOENT' ? 'there is no such program' : code}.`,
      );
      resolve(code === 'ENOENT' ? EXIT.noProgram : EXIT.cannotRun);
    });
  }).finally(() => {
    for (const signal of PASSED_SIGNALS) signals?.off(signal, passOn);
  });
}
