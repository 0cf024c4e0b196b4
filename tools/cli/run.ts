import { Command, CommanderError } from 'commander';
import { messageOf, NacosError } from '../../lib/common/nacos.error.js';
import { VERSION } from '../../lib/common/version.js';
import { addConfigCommand } from './config.command.js';
import { addDoctorCommand } from './doctor/doctor.command.js';
import { addExecCommand } from './exec.command.js';
import { EXIT, EXIT_HELP, exitCodeAfter, exitCodeOf } from './exit-codes.js';
import { addInstancesCommand } from './instances.command.js';
import { ProblemsError } from './problems.error.js';
import { addServeCommand } from './serve.command.js';
import { type Io, Terminal } from './terminal.js';

/** Runs one command line, and gives its exit code. */
export async function run(args: readonly string[], io: Io): Promise<number> {
  const terminal = new Terminal(io);
  const program = createProgram(terminal, args);
  // Read ahead of the parser, so that the parser's own errors come as JSON too.
  const ownArgs = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  terminal.json = ownArgs.includes('--json');
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    terminal.exitCode = io.signal.aborted ? exitCodeAfter(io.signal.reason) : report(error, terminal);
  }
  await terminal.flush();
  if (!terminal.writeError) return terminal.exitCode;
  terminal.log.error(`Cannot write the output: ${terminal.writeError.message}.`);
  return EXIT.failed;
}

function createProgram(terminal: Terminal, args: readonly string[]): Command {
  const { stdout, stderr } = terminal.io;
  const program = new Command('nacos-nest')
    .description('Run a development Nacos, check a set-up, and manage config and instances.')
    .version(VERSION)
    .addHelpText('afterAll', EXIT_HELP)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => stdout.write(text),
      writeErr: (text) => stderr.write(text),
      outputError() {},
    });
  addServeCommand(program, terminal);
  addDoctorCommand(program, terminal);
  addConfigCommand(program, terminal);
  addInstancesCommand(program, terminal);
  addExecCommand(program, terminal, args);
  for (const command of runnableCommandsOf(program))
    command.option('--json', 'print each result, or the error, as a line of JSON');
  return program;
}

function runnableCommandsOf(command: Command): Command[] {
  const isRunnable = command.commands.length === 0 || command.registeredArguments.length > 0;
  return [...(isRunnable ? [command] : []), ...command.commands.flatMap(runnableCommandsOf)];
}

function report(error: unknown, terminal: Terminal): number {
  // Help and the version are printed by now.
  if (error instanceof CommanderError && error.exitCode === 0) return EXIT.ok;
  if (error instanceof CommanderError && error.code === 'commander.help') return EXIT.usage;
  const failure = error instanceof CommanderError ? usageErrorOf(error) : error;
  const code = failure instanceof NacosError ? failure.code : undefined;
  const lines = error instanceof ProblemsError ? error.lines : undefined;
  terminal.error(code ?? 'FAILED', messageOf(failure), lines);
  return exitCodeOf(code);
}

function usageErrorOf({ message }: CommanderError): NacosError {
  // The value of a misspelt flag may be a password.
  const words = message.replace(/^error: /, '').replace(/^(unknown option '(?:--[^=']*|-.)).*'/s, "$1'");
  return new NacosError('INVALID_ARGUMENT', `${words.replace(/\.?$/, '.').replaceAll('\n', ' ')} See --help.`);
}
