import type { Command } from 'commander';
import type { NacosClient } from '../../lib/client/nacos-client.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import { prepareWrite, sendWrite } from '../../lib/config/documents/document-write.js';
import { parseParts, statedFormatOf } from '../../lib/config/formats/parse-document.js';
import { DOCUMENT_TYPES, typeNamed } from '../../lib/transport/protocol/document-type.js';
import { describeDocument, type DocumentKey, md5Of } from '../../lib/transport/protocol/document.js';
import { connect } from './connect.js';
import { plainKeyOf } from './document-key.js';
import { type Flags, withConnectionFlags } from './flags.js';
import { readInput } from './input-text.js';
import { requireNamespace } from './namespace.js';
import { unlessHidden } from './optional-read.js';
import { prepareWait, type WaitFlags, withWaitFlags } from './rollout/wait.js';
import type { Terminal } from './terminal.js';
import { confirm, findVariants, startWrite, warnOfVariants, withDryRun, type WriteFlags } from './write-guard.js';

export interface TextFlags extends WriteFlags {
  readonly exact?: boolean;
}

interface PublishFlags extends Flags, TextFlags, WaitFlags {
  readonly type?: string;
  readonly description?: string;
  readonly casMd5?: string;
  readonly createNamespace?: boolean;
}

/** The arguments and flags of a command that publishes the text of a file. */
export function withTextInput(command: Command): Command {
  return withDryRun(command)
    .argument('<dataId>')
    .argument('[file]', 'UTF-8 text; - or none reads stdin')
    .option('--exact', 'keep a byte order mark and CRLF line ends')
    .option('--force', 'publish even what does not parse');
}

export function addPublishCommand(config: Command, terminal: Terminal): void {
  withWaitFlags(withTextInput(withConnectionFlags(config.command('publish'))))
    .description('create or replace a document')
    .option('--type <type>', `${DOCUMENT_TYPES.join(', ')}; default: as it is now, else by the extension`)
    .option('--description <text>', 'default: as it is now')
    .option('--cas-md5 <md5>', 'only if the document still has this MD5, from "config get --json"')
    .option('--create-namespace', 'create the namespace if the server does not have it')
    .action((dataId: string, file: string | undefined, flags: PublishFlags) =>
      connect(terminal, flags, (client) => publish(client, plainKeyOf(client, dataId), file, flags, terminal)),
    );
}

async function publish(
  client: NacosClient,
  key: DocumentKey,
  file: string | undefined,
  flags: PublishFlags,
  terminal: Terminal,
): Promise<void> {
  const { config } = client.parts.transport;
  const given = typeNamed(flags.type);
  if (flags.type !== undefined && !given) throw invalid(`The flag --type must be one of ${DOCUMENT_TYPES.join(', ')}.`);
  // An empty one, from a failed command substitution, would be no condition at all.
  const casMd5 = flags.casMd5?.trim().toLowerCase();
  if (casMd5 !== undefined && !/^[\da-f]{32}$/.test(casMd5)) throw invalid('The flag --cas-md5 must be 32 hex digits.');
  const content = await readInput(file, terminal.io, flags.exact === true);

  const report = startWrite(client, terminal, flags);
  const write = await prepareWrite(config, key, { type: given, description: flags.description, casMd5 });
  const { type } = write;
  await checkSyntax(key, content, type, flags, terminal);

  const md5 = md5Of(content);
  // Not a client's read, which can be behind.
  const found = await unlessHidden(client.admin.getDocument(key.dataId, key));
  const present = found === 'hidden' ? undefined : found;
  const variants = found === 'hidden' ? [] : await findVariants(client, key);
  warnOfVariants(terminal, key, variants);
  const result = { ...key, md5, type, variants };
  const isSame =
    present?.content === content &&
    present.type === type &&
    (present.description ?? '') === (write.attributes?.desc ?? '');
  const waitFor = await prepareWait(client, key, flags, terminal);
  if (isSame && (casMd5 ?? present.md5) === present.md5) {
    report({ ...result, changed: false }, [`${describeDocument(key)} is unchanged, with MD5 ${md5}.`]);
    return waitFor(md5);
  }
  if (!present && !flags.createNamespace) await requireNamespace(client, key.namespace, { canCreate: true });
  if (!flags.dryRun) {
    if (!present && flags.createNamespace) await client.admin.createNamespace(key.namespace);
    await sendWrite(config, key, { ...write, content });
  }
  report({ ...result, changed: true }, [
    `${flags.dryRun ? 'Would publish' : 'Published'} ${describeDocument(key)} as ${type}, with MD5 ${md5}.`,
  ]);
  await waitFor(md5);
}

export async function checkSyntax(
  { dataId }: DocumentKey,
  content: string,
  type: string,
  { force, dryRun }: WriteFlags,
  terminal: Terminal,
): Promise<void> {
  const format = statedFormatOf(dataId, type);
  if (!format) return;
  try {
    await parseParts(`The content, read as ${format},`, content, format);
  } catch (error) {
    if (!(error instanceof NacosError)) throw error;
    if (!force) throw invalid(`${error.message} Nothing was published; --force publishes it.`);
    terminal.log.warn(error.message);
    if (!dryRun) await confirm(terminal, 'Publish it all the same?');
  }
}

function invalid(message: string): NacosError {
  return new NacosError('INVALID_ARGUMENT', message);
}
