import type { Command } from 'commander';
import { describeRelease } from '../../lib/admin/history.js';
import type { NacosClient } from '../../lib/client/nacos-client.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import type { FullDocument } from '../../lib/transport/protocol/admin.js';
import { typeByExtension } from '../../lib/transport/protocol/document-type.js';
import { describeDocument } from '../../lib/transport/protocol/document.js';
import { connect } from './connect.js';
import { keyOf, missingDocument } from './document-key.js';
import { type Flags, wholeNumber, withConnectionFlags } from './flags.js';
import { requireNamespace } from './namespace.js';
import { prepareWait, type WaitFlags, withWaitFlags } from './rollout/wait.js';
import { isOwnGroup } from './sync/sync-scope.js';
import { table, type Terminal } from './terminal.js';
import { confirm, findVariants, startWrite, warnOfVariants, withDryRun, type WriteFlags } from './write-guard.js';

interface HistoryFlags extends Flags {
  readonly limit?: number;
}

/** Adds `list`, `delete`, `history` and `rollback`. None of them needs a cipher. */
export function addDocumentCommands(config: Command, terminal: Terminal): void {
  withConnectionFlags(config.command('list'))
    .description("list the namespace's documents, of all groups but those of nacos-nest, unless --group is given")
    .argument('[dataId]', 'only these; * stands for any text')
    .action((dataId: string | undefined, flags: Flags) =>
      connect(terminal, flags, (client) => list(client, dataId, terminal)),
    );

  withDryRun(withConnectionFlags(config.command('delete')))
    .description('delete a document; "config rollback" brings it back')
    .argument('<dataId>')
    .option('--force', 'also during a gray release, which it stops')
    .action((dataId: string, flags: Flags & WriteFlags) =>
      connect(terminal, flags, (client) => remove(client, dataId, flags, terminal)),
    );

  withConnectionFlags(config.command('history'))
    .description("list a document's changes, or print the text that one of them replaced")
    .argument('<dataId>')
    .argument('[id]', 'of a change')
    .option('--limit <count>', 'only the newest ones', wholeNumber)
    .action((dataId: string, id: string | undefined, flags: HistoryFlags) =>
      connect(terminal, flags, async (client) => {
        if (id === undefined) return history(client, dataId, flags, terminal);
        const revision = await client.admin.getRevision(dataId, id.trim());
        terminal.document({ ...keyOf(client, dataId), ...revision, encryptedDataKey: undefined }, revision.content);
      }),
    );

  withWaitFlags(withDryRun(withConnectionFlags(config.command('rollback'))))
    .description('publish again the text that a change replaced or deleted')
    .argument('<dataId>')
    .argument('[id]', 'of a change, from "config history"; default: the latest that changed the text')
    .option('--force', 'also during a gray release, whose clients keep their text')
    .action((dataId: string, id: string | undefined, flags: Flags & WaitFlags & WriteFlags) =>
      connect(terminal, flags, (client) => rollback(client, dataId, id?.trim(), flags, terminal)),
    );
}

async function list(client: NacosClient, dataId: string | undefined, terminal: Terminal): Promise<void> {
  const { namespace, config } = client.parts.settings;
  const listed = await client.admin.listDocuments({ dataId, group: config.group });
  const documents = listed.filter(({ group }) => group === config.group || !isOwnGroup(group));
  if (documents.length === 0) {
    await requireNamespace(client, namespace);
    terminal.hint(`No such document in the namespace ${namespace}.`);
  }
  const rows = documents.map((one) => [one.group, one.dataId, one.type, one.md5]);
  terminal.result(
    { namespace, documents },
    rows.length > 0 ? table([['GROUP', 'DATA ID', 'TYPE', 'MD5'], ...rows]) : [],
  );
}

async function remove(client: NacosClient, dataId: string, flags: WriteFlags, terminal: Terminal): Promise<void> {
  const { admin, parts } = client;
  const key = keyOf(client, dataId);
  const report = startWrite(client, terminal, flags);
  const present = await admin.documents.read(key);
  if (!present) throw missingDocument(key);
  const variants = await findVariants(client, key);
  if (variants.length > 0) {
    const release = describeRelease(key, variants);
    if (!flags.force)
      throw new NacosError('CAS_CONFLICT', `${release} End it with "config gray stop", or add --force.`);
    terminal.log.warn(`${release} That ends too.`);
    if (!flags.dryRun) await confirm(terminal, 'Stop the release, and delete the document?');
  }
  if (!flags.dryRun) {
    // Nacos would keep them, and serve them again after a restart.
    for (const variant of variants) await parts.transport.config.stopGray(key, variant);
    await admin.documents.remove(key, present);
    await warnOfLostDetails(client, present, terminal);
  }
  const done = flags.dryRun ? 'Would delete' : 'Deleted';
  report({ ...key, md5: present.md5, variants }, [`${done} ${describeDocument(key)}.`]);
}

/** Nacos before 2.5 keeps no type, description or tags in its history, so this is the last chance to see them. */
async function warnOfLostDetails({ admin }: NacosClient, deleted: FullDocument, terminal: Terminal): Promise<void> {
  const { dataId, type, description, attributes } = deleted;
  // The deletion has succeeded, whatever becomes of these reads.
  const [change] = await admin.history(dataId, { limit: 1 }).catch(() => []);
  const kept = change && (await admin.getRevision(dataId, change.id).catch(() => undefined));
  if (!kept || kept.type !== undefined) return;
  const ownType = type === (typeByExtension(dataId) ?? 'text') ? undefined : type;
  const lost = JSON.stringify({ type: ownType, description, tags: attributes?.config_tags });
  if (lost !== '{}') terminal.log.warn(`On this server a rollback does not bring back ${lost}.`);
}

async function history(
  client: NacosClient,
  dataId: string,
  { limit }: HistoryFlags,
  terminal: Terminal,
): Promise<void> {
  const key = keyOf(client, dataId);
  const revisions = await client.admin.history(dataId, { limit });
  if (revisions.length === 0) throw new NacosError('DOCUMENT_NOT_FOUND', `${describeDocument(key)} has no history.`);
  const rows = revisions.map(({ id, at, action, isGray, variant = 'gray', username = '-', ip = '-' }) => [
    id,
    at.toISOString(),
    isGray ? `${action} (${variant})` : action,
    username,
    ip,
  ]);
  terminal.result({ ...key, revisions }, table([['ID', 'TIME', 'CHANGE', 'BY', 'FROM'], ...rows]));
}

async function rollback(
  client: NacosClient,
  dataId: string,
  id: string | undefined,
  flags: WaitFlags & WriteFlags,
  terminal: Terminal,
): Promise<void> {
  const key = keyOf(client, dataId);
  const { force, dryRun } = flags;
  const report = startWrite(client, terminal, flags);
  const variants = force ? await findVariants(client, key) : [];
  warnOfVariants(terminal, key, variants);
  if (variants.length > 0 && !dryRun) await confirm(terminal, 'Roll back the base for all other clients?');
  const waitFor = await prepareWait(client, key, flags, terminal);
  const result = await client.admin.rollback(dataId, { revision: id, force, dryRun });
  const text = `the text kept with the change ${result.revision}`;
  report({ ...key, ...result, variants }, [
    result.changed
      ? `${dryRun ? 'Would roll' : 'Rolled'} ${describeDocument(key)} back to ${text}, with MD5 ${result.md5}.`
      : `${describeDocument(key)} already has ${text}. Nothing was published.`,
  ]);
  await waitFor(result.md5);
}
