import { type Command, Option } from 'commander';
import type { NacosClient } from '../client/nacos-client.js';
import { NacosError } from '../common/nacos.error.js';
import { prepareWrite } from '../config/documents/document-write.js';
import { isCipherDocument } from '../config/documents/filter-chain.js';
import { type Format, parseParts } from '../config/formats/parse-document.js';
import { NAMESPACE_HINT } from '../config/layers/document-layer.js';
import { DOCUMENT_TYPES, typeByExtension, typeNamed } from '../protocol/document-type.js';
import { describeDocument, type DocumentKey, md5Of } from '../protocol/document.js';
import { describeVariant } from '../protocol/gray.js';
import { checkName, DEFAULT_GROUP, DEFAULT_NAMESPACE } from '../protocol/names.js';
import { connect, follow } from './connect.js';
import { explain } from './explain.js';
import { type Flags, withAppFlags, withConnectionFlags } from './flags.js';
import { readInput } from './input-text.js';
import { endingInNewline, type Terminal } from './terminal.js';

interface PublishFlags extends Flags {
  readonly type?: string;
  readonly casMd5?: string;
  readonly exact?: boolean;
  readonly force?: boolean;
}

const FORMATS: readonly Format[] = ['yaml', 'properties', 'json', 'xml'];

export function addConfigCommand(program: Command, terminal: Terminal): void {
  const config = program.command('config').description('read, publish and explain config');

  withConnectionFlags(config.command('get'))
    .description('print a document')
    .argument('<dataId>')
    .option('-w, --watch', 'print it again after each change')
    .addOption(new Option('--base', 'print the base even if this host gets a gray variant').conflicts('watch'))
    .action((dataId: string, flags: Flags) =>
      connect(terminal, flags, (client) => (flags.watch ? watch : get)(client, keyOf(client, dataId), terminal, flags)),
    );

  withConnectionFlags(config.command('publish'))
    .description('create or replace a document')
    .argument('<dataId>')
    .argument('[file]', 'UTF-8 text; - or none reads stdin')
    .option('--type <type>', `${DOCUMENT_TYPES.join(', ')}; default: as it is now, else by the extension`)
    .option('--cas-md5 <md5>', 'only if the document still has this MD5, from "config get --json"')
    .option('--exact', 'keep a byte order mark and CRLF line ends')
    .option('--force', 'publish even what does not parse')
    .action((dataId: string, file: string | undefined, flags: PublishFlags) =>
      connect(terminal, flags, (client) => publish(client, keyOf(client, dataId), file, flags, terminal)),
    );

  withAppFlags(withConnectionFlags(config.command('explain')))
    .description("say which of an app's documents gives each key")
    .argument('[key]', 'a key or a prefix; default: all')
    .option('--values', 'print the values too, secrets included')
    .action((key: string | undefined, flags: Flags) =>
      connect(terminal, flags, (client) => explain(client, key ?? '', flags.values === true, terminal)),
    );
}

function keyOf({ parts: { settings } }: NacosClient, dataId: string): DocumentKey {
  const { namespace, config } = settings;
  const key = { dataId: checkName('dataId', dataId), group: config.group ?? DEFAULT_GROUP, namespace };
  if (!isCipherDocument(key)) return key;
  const cure = 'Use ConfigManager in an app, which has the cipher.';
  throw new NacosError('INVALID_ARGUMENT', `${dataId} is encrypted, as its name starts with cipher-. ${cure}`);
}

async function get(
  { parts: { transport } }: NacosClient,
  key: DocumentKey,
  terminal: Terminal,
  flags: Flags,
): Promise<void> {
  const stored = await (flags.base ? transport.config.readBase(key) : transport.config.read(key));
  if (!stored) {
    const hint = key.namespace === DEFAULT_NAMESPACE ? '' : ` ${NAMESPACE_HINT}`;
    throw new NacosError('DOCUMENT_NOT_FOUND', `The document ${describeDocument(key)} does not exist.${hint}`);
  }
  const { md5, type, variant, content } = stored;
  if (variant && !terminal.json)
    terminal.note(`This is ${describeVariant(variant)} of ${key.dataId}. To edit the document, start from --base.`);
  terminal.document({ ...key, md5, type, variant, content }, content);
}

async function watch(
  { parts: { transport, documents } }: NacosClient,
  key: DocumentKey,
  terminal: Terminal,
): Promise<void> {
  // A watch waits out any outage. At the start, that is more likely a wrong address.
  await transport.config.read(key);
  await follow(terminal, documents.watch(key), (content) => {
    const md5 = content === undefined ? null : md5Of(content);
    const at = new Date().toISOString();
    const variant = documents.latestVariantOf(key);
    const name = variant ? `${key.dataId} (${variant})` : key.dataId;
    if (!terminal.json) terminal.note(`${at} ${name} ${md5 ? `has MD5 ${md5}` : 'does not exist'}`);
    terminal.document(
      { ...key, at, md5, variant, content: content ?? null },
      content === undefined ? '' : endingInNewline(content),
    );
  });
}

async function publish(
  { parts }: NacosClient,
  key: DocumentKey,
  file: string | undefined,
  flags: PublishFlags,
  terminal: Terminal,
): Promise<void> {
  const { config } = parts.transport;
  const [given, byExtension] = [typeNamed(flags.type), typeByExtension(key.dataId)];
  if (flags.type !== undefined && !given) throw invalid(`The flag --type must be one of ${DOCUMENT_TYPES.join(', ')}.`);
  // An empty one, from a failed command substitution, would be no condition at all.
  const casMd5 = flags.casMd5?.trim().toLowerCase();
  if (casMd5 !== undefined && !/^[\da-f]{32}$/.test(casMd5)) throw invalid('The flag --cas-md5 must be 32 hex digits.');
  const content = await readInput(file, terminal.io, flags.exact === true);

  const write = await prepareWrite(config, key, { type: given, casMd5 });
  const { type } = write;
  // As apps choose it: the extension comes before the type.
  const format = FORMATS.find((each) => each === byExtension) ?? FORMATS.find((each) => each === type);
  if (format && !flags.force) await checkSyntax(content, format);

  await config.publish(key, { ...write, content });
  const md5 = md5Of(content);
  terminal.result({ ...key, md5, type }, [`Published ${describeDocument(key)} as ${type}, with MD5 ${md5}.`]);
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
