import type { Command } from 'commander';
import type { NacosClient } from '../client/nacos-client.js';
import { hasCode, NacosError } from '../common/nacos.error.js';
import { prepareWrite } from '../config/documents/document-write.js';
import { isCipherDocument } from '../config/documents/filter-chain.js';
import { type Format, parseParts, statedFormatOf } from '../config/formats/parse-document.js';
import type { AdminDocument } from '../protocol/admin.js';
import { DOCUMENT_TYPES, typeNamed } from '../protocol/document-type.js';
import { describeDocument, type DocumentKey, md5Of } from '../protocol/document.js';
import { checkName, DEFAULT_GROUP } from '../protocol/names.js';
import { connect } from './connect.js';
import { type Flags, withConnectionFlags } from './flags.js';
import { readInput } from './input-text.js';
import { requireNamespace } from './namespace.js';
import type { Terminal } from './terminal.js';

interface PublishFlags extends Flags {
  readonly type?: string;
  readonly description?: string;
  readonly casMd5?: string;
  readonly exact?: boolean;
  readonly force?: boolean;
  readonly createNamespace?: boolean;
}

export function addPublishCommand(config: Command, terminal: Terminal): void {
  withConnectionFlags(config.command('publish'))
    .description('create or replace a document')
    .argument('<dataId>')
    .argument('[file]', 'UTF-8 text; - or none reads stdin')
    .option('--type <type>', `${DOCUMENT_TYPES.join(', ')}; default: as it is now, else by the extension`)
    .option('--description <text>', 'default: as it is now')
    .option('--cas-md5 <md5>', 'only if the document still has this MD5, from "config get --json"')
    .option('--exact', 'keep a byte order mark and CRLF line ends')
    .option('--force', 'publish even what does not parse')
    .option('--create-namespace', 'create the namespace if the server does not have it')
    .action((dataId: string, file: string | undefined, flags: PublishFlags) =>
      connect(terminal, flags, (client) => publish(client, plainKeyOf(client, dataId), file, flags, terminal)),
    );
}

/** For the commands that would need a cipher for an encrypted document. */
export function plainKeyOf({ parts: { settings } }: NacosClient, dataId: string): DocumentKey {
  const { namespace, config } = settings;
  const key = { dataId: checkName('dataId', dataId), group: config.group ?? DEFAULT_GROUP, namespace };
  if (!isCipherDocument(key)) return key;
  const cure = 'Use ConfigManager in an app, which has the cipher.';
  throw invalid(`${dataId} is encrypted, as its name starts with cipher-. ${cure}`);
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

  const write = await prepareWrite(config, key, { type: given, description: flags.description, casMd5 });
  const { type } = write;
  const format = statedFormatOf(key.dataId, type);
  if (format && !flags.force) await checkSyntax(content, format);

  const md5 = md5Of(content);
  const present = await readIfAllowed(client, key);
  const isSame =
    present?.content === content &&
    present.type === type &&
    (present.description ?? '') === (write.attributes?.desc ?? '');
  if (isSame && (casMd5 ?? present.md5) === present.md5) {
    return terminal.result({ ...key, md5, type, changed: false }, [
      `${describeDocument(key)} is unchanged, with MD5 ${md5}.`,
    ]);
  }
  if (!present && flags.createNamespace) await client.admin.createNamespace(key.namespace);
  else if (!present) await requireNamespace(client, key.namespace, 'create');
  await config.publish(key, { ...write, content });
  terminal.result({ ...key, md5, type, changed: true }, [
    `Published ${describeDocument(key)} as ${type}, with MD5 ${md5}.`,
  ]);
}

/** Not a client's read, which can be behind. An account that may only write, or a closed HTTP port, still publishes. */
function readIfAllowed(client: NacosClient, key: DocumentKey): Promise<AdminDocument | undefined> {
  return client.admin
    .getDocument(key.dataId, key)
    .catch((error: unknown) =>
      hasCode(error, 'FORBIDDEN', 'NOT_SUPPORTED', 'UNAVAILABLE', 'SERVER_ERROR') ? undefined : Promise.reject(error),
    );
}

async function checkSyntax(content: string, format: Format): Promise<void> {
  try {
    await parseParts(`The content, read as ${format},`, content, format);
  } catch (error) {
    throw error instanceof NacosError
      ? invalid(`${error.message} Nothing was published; --force publishes it.`)
      : error;
  }
}

function invalid(message: string): NacosError {
  return new NacosError('INVALID_ARGUMENT', message);
}
