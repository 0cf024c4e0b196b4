import { type Command, Option } from 'commander';
import { connect } from '../connect.js';
import { addToList, withAppFlags, withConnectionFlags } from '../flags.js';
import type { Terminal } from '../terminal.js';
import type { SyncFlags } from './sync-actions.js';

/** Adds `pull`, `diff` and `push`. Their code is loaded when one of them runs. */
export function addSyncCommands(config: Command, terminal: Terminal): void {
  const add = (name: 'pull' | 'diff' | 'push', description: string): Command =>
    withConnectionFlags(config.command(name))
      .description(description)
      .argument('<dir>', 'a folder of config files, as "serve" reads it')
      .addOption(
        new Option('--all-namespaces', 'all namespaces, and not only that of --namespace').conflicts([
          'namespace',
          'zip',
        ]),
      )
      .option('--only <dataId>', 'only these documents; * stands for any text; repeatable', addToList)
      .action(async (dir: string, flags: SyncFlags) => {
        const actions = await import('./sync-actions.js');
        // A push checks each of its profiles by itself, so they are not those of the client.
        await connect(terminal, { ...flags, profiles: undefined }, (client) =>
          actions[name]({ client, dir, flags, terminal }),
        );
      });
  const baseHelp = 'an earlier copy of the folder, which the server is expected to hold';

  add('pull', "write the server's documents into a folder")
    .option('--zip <file>', 'take them from a zip that the Nacos console exported')
    .option('--prune', 'delete the files of documents that no longer exist')
    .option('--force', 'overwrite changes that were made in the folder')
    .option('--dry-run', 'only say what would be done');

  add('diff', 'show how the folder differs from the server')
    .option('--values', 'print the values too, secrets included')
    .option('--base <dir>', baseHelp);

  withAppFlags(
    add('push', "check the folder's documents, and publish those that differ"),
    'with --schema: each is checked by itself; a+b checks two together',
  )
    .option('--schema <file>', "a module whose default export checks the app's merged config")
    .option('--no-syntax-check', 'publish even what does not parse')
    .option('--prune', 'delete the documents that the folder does not have')
    .option('--force', 'overwrite changes that were made on the server')
    .option('--base <dir>', baseHelp)
    .option('--create-namespace', 'create the namespace if the server does not have it')
    .option('--dry-run', 'check everything, and only say what would be done');
}
