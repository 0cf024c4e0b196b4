import { type Command, Option } from 'commander';
import type { NacosClient } from '../../lib/client/nacos-client.js';
import { type DocumentKey, md5Of } from '../../lib/transport/protocol/document.js';
import { describeVariant } from '../../lib/transport/protocol/gray.js';
import { connect, follow } from './connect.js';
import { missingDocument, plainKeyOf } from './document-key.js';
import { addDocumentCommands } from './documents.command.js';
import { explain } from './explain.js';
import { type Flags, withAppFlags, withConnectionFlags } from './flags.js';
import { addGrayCommands } from './gray.command.js';
import { addPublishCommand } from './publish.command.js';
import { addRolloutCommand } from './rollout/rollout.command.js';
import { addStatusCommand } from './rollout/status.command.js';
import { addSyncCommands } from './sync/sync.command.js';
import { endingInNewline, type Terminal } from './terminal.js';

export function addConfigCommand(program: Command, terminal: Terminal): void {
  const config = program.command('config').description('read, change, sync and explain config');

  withConnectionFlags(config.command('get'))
    .description('print a document')
    .argument('<dataId>')
    .option('-w, --watch', 'print it again after each change')
    .addOption(new Option('--base', 'print the base even if this host gets a gray variant').conflicts('watch'))
    .action((dataId: string, flags: Flags) =>
      connect(terminal, flags, (client) =>
        (flags.watch ? watch : get)(client, plainKeyOf(client, dataId), terminal, flags),
      ),
    );

  addPublishCommand(config, terminal);
  addDocumentCommands(config, terminal);
  addGrayCommands(config, terminal);
  addStatusCommand(config, terminal);
  addRolloutCommand(config, terminal);
  addSyncCommands(config, terminal);

  withAppFlags(withConnectionFlags(config.command('explain')))
    .description("say which of an app's documents gives each key")
    .argument('[key]', 'a key or a prefix; default: all')
    .option('--values', 'print the values too, secrets included')
    .action((key: string | undefined, flags: Flags) =>
      connect(terminal, flags, (client) => explain(client, key ?? '', flags.values === true, terminal)),
    );
}

async function get(
  { parts: { transport } }: NacosClient,
  key: DocumentKey,
  terminal: Terminal,
  flags: Flags,
): Promise<void> {
  const stored = await (flags.base ? transport.config.readBase(key) : transport.config.read(key));
  if (!stored) throw missingDocument(key);
  const { md5, type, variant, content } = stored;
  if (variant)
    terminal.hint(`This is ${describeVariant(variant)} of ${key.dataId}. To edit the document, start from --base.`);
  terminal.document({ ...key, md5, type, variant, content }, content);
}

async function watch(
  { parts: { transport, documents } }: NacosClient,
  key: DocumentKey,
  terminal: Terminal,
): Promise<void> {
  // A watch outlasts any outage. A failure at the start is more likely a wrong address, so this read must succeed.
  await transport.config.read(key);
  await follow(terminal, documents.watch(key), (content) => {
    const md5 = content === undefined ? null : md5Of(content);
    const at = new Date().toISOString();
    const variant = documents.findWatch(key)?.inUse?.stored?.variant;
    const name = variant ? `${key.dataId} (${variant})` : key.dataId;
    terminal.hint(`${at} ${name} ${md5 ? `has MD5 ${md5}` : 'does not exist'}`);
    terminal.document(
      { ...key, at, md5, variant, content: content ?? null },
      content === undefined ? '' : endingInNewline(content),
    );
  });
}
