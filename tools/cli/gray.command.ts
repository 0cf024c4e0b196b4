import type { Command } from 'commander';
import { noSuchVariant } from '../../lib/admin/gray-release.js';
import type { NacosClient } from '../../lib/client/nacos-client.js';
import { waitUntilShown } from '../../lib/common/waiting.js';
import { messageOf, NacosError } from '../../lib/common/nacos.error.js';
import { prepareWrite } from '../../lib/config/documents/document-write.js';
import { describeDocument, md5Of } from '../../lib/transport/protocol/document.js';
import { checkGrayRule } from '../../lib/transport/protocol/gray-rule.js';
import { describeVariant, type GrayRule, variantOf } from '../../lib/transport/protocol/gray.js';
import { connect } from './connect.js';
import { keyOf, missingDocument, plainKeyOf } from './document-key.js';
import { addToList, type Flags, withFlagNames, withConnectionFlags } from './flags.js';
import { readInput } from './input-text.js';
import { unlessHidden } from './optional-read.js';
import { checkSyntax, type TextFlags, withTextInput } from './publish.command.js';
import type { Terminal } from './terminal.js';
import { confirm, findVariants, startWrite, warnOfVariants, withDryRun, type WriteFlags } from './write-guard.js';

interface GrayFlags extends Flags, WriteFlags {
  readonly tag?: string;
}

interface StartFlags extends GrayFlags, TextFlags {
  readonly betaIps?: readonly string[];
}

type Action = (client: NacosClient, dataId: string, flags: GrayFlags, terminal: Terminal) => Promise<void>;

export function addGrayCommands(config: Command, terminal: Terminal): void {
  const gray = config.command('gray').description('give a new text to some instances first');

  withTextInput(withConnectionFlags(gray.command('start')))
    .description('publish a variant for some addresses or for a tag, or replace it')
    .option('--beta-ips <list>', 'the addresses of the instances that get it', addToList)
    .option('--tag <name>', 'the tag (NACOS_TAG) of the instances that get it')
    .action((dataId: string, file: string | undefined, flags: StartFlags) =>
      connect(terminal, flags, (client) => start(client, dataId, file, flags, terminal)),
    );

  const add = (name: string, description: string, action: Action): Command =>
    withConnectionFlags(gray.command(name))
      .description(description)
      .argument('<dataId>')
      .option('--tag <name>', 'the variant for this tag; default: the beta')
      .action((dataId: string, flags: GrayFlags) =>
        connect(terminal, flags, (client) => action(client, dataId, flags, terminal)),
      );
  add('show', "print a variant's text", show);
  withDryRun(add('promote', "give a variant's text to every instance, and stop the variant", promote)).option(
    '--force',
    'also if that may erase an edit which the base got after the variant',
  );
  withDryRun(add('stop', 'stop a variant, so that its instances get the base again', stop));
}

async function start(
  client: NacosClient,
  dataId: string,
  file: string | undefined,
  flags: StartFlags,
  terminal: Terminal,
): Promise<void> {
  const rule = ruleIn(flags);
  const { config } = client.parts.transport;
  const key = plainKeyOf(client, dataId);
  const content = await readInput(file, terminal.io, flags.exact === true);
  const report = startWrite(client, terminal, flags);
  const write = await prepareWrite(config, key, rule);
  // With a typo in the name, the release would reach nobody.
  if (!(await unlessHidden(config.describe(key)))) throw missingDocument(key);
  await checkSyntax(key, content, write.type, flags, terminal);
  const [variant, md5] = [variantOf(rule), md5Of(content)];
  for (const running of await findVariants(client, key)) {
    terminal.log.warn(`This ${running === variant ? 'replaces' : 'runs beside'} ${describeVariant(running)}.`);
  }

  if (!flags.dryRun) {
    await config.publish(key, { ...write, content });
    // A promotion that follows at once must not read the variant's earlier text.
    await waitUntilShown(async () => {
      const shown = await unlessHidden(client.admin.getGray(dataId, rule));
      return shown === 'hidden' || shown?.md5 === md5;
    }, terminal.io.signal);
  }
  const audience = rule.betaIps ? ` It goes to ${rule.betaIps.join(', ')}.` : '';
  report({ ...key, variant, md5, betaIps: rule.betaIps }, [
    `${flags.dryRun ? 'Would publish' : 'Published'} ${describeVariant(variant)} of ${describeDocument(key)}, with MD5 ${md5}.${audience}`,
  ]);
}

function ruleIn({ betaIps, tag }: StartFlags): GrayRule {
  if ((betaIps === undefined) === (tag === undefined)) {
    throw new NacosError('INVALID_ARGUMENT', 'Give either --beta-ips or --tag.');
  }
  try {
    return checkGrayRule({ betaIps, tag });
  } catch (error) {
    throw new NacosError('INVALID_ARGUMENT', withFlagNames(messageOf(error)));
  }
}

async function show(client: NacosClient, dataId: string, { tag }: GrayFlags, terminal: Terminal): Promise<void> {
  const key = plainKeyOf(client, dataId);
  const gray = await client.admin.getGray(dataId, { tag });
  if (!gray) throw noSuchVariant(key, variantOf({ tag }));
  if (gray.betaIps) terminal.hint(`The beta goes to ${gray.betaIps.join(', ')}.`);
  terminal.document(gray, gray.content);
}

async function promote(client: NacosClient, dataId: string, flags: GrayFlags, terminal: Terminal): Promise<void> {
  const { tag, force, dryRun } = flags;
  const key = keyOf(client, dataId);
  const report = startWrite(client, terminal, flags);
  const plan = await client.admin.promoteGray(dataId, { tag, force, dryRun: true });
  const variant = describeVariant(plan.variant);
  const others = (await findVariants(client, key)).filter((other) => other !== plan.variant);
  warnOfVariants(terminal, key, others);
  if (plan.erasesEdit) {
    terminal.log.warn(
      plan.erasesEdit === 'unknown'
        ? `The history does not tell whether the base was changed after ${variant}. This erases any such change.`
        : `The base was changed after ${variant}, and this erases that change.`,
    );
    if (!dryRun) await confirm(terminal, 'Promote it all the same?');
  }
  const result = dryRun ? plan : await client.admin.promoteGray(dataId, { tag, force: Boolean(plan.erasesEdit) });
  report({ ...key, ...result }, [
    `${dryRun ? 'Would promote' : 'Promoted'} ${variant} of ${describeDocument(key)}, with MD5 ${result.md5}.`,
  ]);
}

async function stop(client: NacosClient, dataId: string, flags: GrayFlags, terminal: Terminal): Promise<void> {
  const { tag, dryRun } = flags;
  const [key, variant] = [keyOf(client, dataId), variantOf({ tag })];
  const report = startWrite(client, terminal, flags);
  const running = await findVariants(client, key);
  const exists = running.includes(variant) || (await unlessHidden(client.admin.getGray(dataId, { tag })));
  // Also if it seems absent: the read may be behind.
  if (!dryRun) await client.admin.stopGray(dataId, { tag });
  const others = running.filter((other) => other !== variant);
  warnOfVariants(terminal, key, others);
  // Someone who stops a bad release must learn of a typo in its name.
  if (!exists) throw noSuchVariant(key, variant);
  const done = dryRun ? 'Would stop' : 'Stopped';
  report({ ...key, variant }, [`${done} ${describeVariant(variant)} of ${describeDocument(key)}.`]);
}
