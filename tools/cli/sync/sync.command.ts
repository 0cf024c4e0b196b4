import { type Command, Option } from 'commander';
import { connect } from '../connect.js';
import { addToList, withAppFlags, withConnectionFlags } from '../flags.js';
import { withWaitFlags } from '../rollout/wait.js';
import type { Terminal } from '../terminal.js';
import { withDryRun } from '../write-guard.js';
import type { PromoteFlags } from './promote.js';
import type { SyncCommand, SyncFlags } from './sync-run.js';

const DIR_HELP = 'a folder of config files, as "serve" reads it';
const GROUP_HELP = 'only this group; default: all groups';
const ONLY_HELP = 'only these documents; * stands for any text; repeatable';
const VALUES_HELP = 'print the values too, secrets included';

/** Adds `pull`, `diff`, `push` and `promote`. Their code is loaded when one of them runs. */
export function addSyncCommands(config: Command, terminal: Terminal): void {
  const add = (name: string, description: string, action: (command: SyncCommand) => Promise<void>): Command => {
    const command = withConnectionFlags(config.command(name));
    command.options.find(({ long }) => long === '--group')!.description = GROUP_HELP;
    return command
      .description(description)
      .argument('<dir>', DIR_HELP)
      .addOption(
        new Option('--all-namespaces', 'all namespaces, and not only that of --namespace').conflicts([
          'namespace',
          'zip',
        ]),
      )
      .option('--only <dataId>', ONLY_HELP, addToList)
      .action((dir: string, flags: SyncFlags) =>
        // A push checks each of its profiles by itself, so they are not those of the client.
        connect(terminal, { ...flags, profiles: undefined }, (client) => action({ client, dir, flags, terminal })),
      );
  };

  withDryRun(
    add('pull', "write the server's documents into a folder", async (run) => (await import('./pull.js')).pull(run)),
  )
    .option('--zip <file>', 'take them from a zip that the Nacos console exported')
    .option('--prune', 'delete the files of documents that no longer exist')
    .option('--force', 'overwrite changes that were made in the folder');

  add('diff', 'show how the folder differs from the server', async (run) =>
    (await import('./diff.js')).diff(run),
  ).option('--values', VALUES_HELP);

  withAppFlags(
    withDryRun(
      withWaitFlags(
        add('push', 'check the folder, and make the server equal to it', async (run) =>
          (await import('./push.js')).push(run),
        ),
      ),
    ),
    'with --schema: each is checked by itself; a+b checks two together',
  )
    .option('--schema <file>', "a module whose default export checks the app's merged config")
    .option('--no-syntax-check', 'publish even what does not parse')
    .option('--prune', 'delete the documents that the folder once had')
    .option('--force', 'overwrite versions that the folder has not seen')
    .option('--create-namespace', 'create the namespace if the server does not have it')
    .option('--values', `with --dry-run: ${VALUES_HELP}`);

  withDryRun(config.command('promote'))
    .description("copy a namespace's files to another namespace, and show the difference; it needs no server")
    .argument('<dir>', DIR_HELP)
    .requiredOption('--from <namespace>', 'the id of the namespace to copy')
    .requiredOption('--to <namespace>', 'the id of the namespace that gets the files')
    .option('--to-dir <dir>', "write into another folder, such as another cluster's")
    .option('-g, --group <name>', GROUP_HELP)
    .option('--only <dataId>', ONLY_HELP, addToList)
    .option('--values', VALUES_HELP)
    .action(async (dir: string, flags: PromoteFlags) => (await import('./promote.js')).promote(dir, flags, terminal));
}
