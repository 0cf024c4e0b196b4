import type { Command } from 'commander';
import type { NacosClient } from '../../lib/client/nacos-client.js';
import { NacosError } from '../../lib/common/nacos.error.js';
import { describeDocument } from '../../lib/transport/protocol/document.js';
import { connect } from './connect.js';
import { keyOf, missingDocument } from './document-key.js';
import { type Flags, wholeNumber, withConnectionFlags } from './flags.js';
import { requireNamespace } from './namespace.js';
import { prepareWait, type WaitFlags, withWaitFlags } from './rollout/wait.js';
import { table, type Terminal } from './terminal.js';

interface HistoryFlags extends Flags {
  readonly limit?: number;
}

/** Adds `list`, `delete`, `history` and `rollback`. None of them needs a cipher. */
export function addDocumentCommands(config: Command, terminal: Terminal): void {
  withConnectionFlags(config.command('list'))
    .description("list the namespace's documents, of all groups unless --group is given")
    .argument('[dataId]', 'only these; * stands for any text')
    .action((dataId: string | undefined, flags: Flags) =>
      connect(terminal, flags, (client) => list(client, dataId, terminal)),
    );

  withConnectionFlags(config.command('delete'))
    .description('delete a document; "config rollback" brings it back')
    .argument('<dataId>')
    .action((dataId: string, flags: Flags) => connect(terminal, flags, (client) => remove(client, dataId, terminal)));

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

  withWaitFlags(withConnectionFlags(config.command('rollback')))
    .description('publish again the text that a change replaced or deleted')
    .argument('<dataId>')
    .argument('[id]', 'of a change, from "config history"; default: the latest')
    .action((dataId: string, id: string | undefined, flags: Flags & WaitFlags) =>
      connect(terminal, flags, (client) => rollback(client, dataId, id?.trim(), flags, terminal)),
    );
}

async function list(client: NacosClient, dataId: string | undefined, terminal: Terminal): Promise<void> {
  const { namespace, config } = client.parts.settings;
  const documents = await client.admin.listDocuments({ dataId, group: config.group });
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

async function remove(client: NacosClient, dataId: string, terminal: Terminal): Promise<void> {
  const { documents } = client.admin;
  const key = keyOf(client, dataId);
  const present = await documents.read(key);
  if (!present) throw missingDocument(key);
  await documents.remove(key, present);
  terminal.result({ ...key, md5: present.md5 }, [`Deleted ${describeDocument(key)}.`]);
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
  const rows = revisions.map(({ id, at, action, isGray, username = '-', ip = '-' }) => [
    id,
    at.toISOString(),
    isGray ? `${action} (gray)` : action,
    username,
    ip,
  ]);
  terminal.result({ ...key, revisions }, table([['ID', 'TIME', 'CHANGE', 'BY', 'FROM'], ...rows]));
}

async function rollback(
  client: NacosClient,
  dataId: string,
  id: string | undefined,
  flags: WaitFlags,
  terminal: Terminal,
): Promise<void> {
  const key = keyOf(client, dataId);
  const waitFor = await prepareWait(client, key, flags, terminal);
  const result = await client.admin.rollback(dataId, { revision: id });
  const text = `the text kept with the change ${result.revision}`;
  terminal.result({ ...key, ...result }, [
    result.changed
      ? `Rolled ${describeDocument(key)} back to ${text}, with MD5 ${result.md5}.`
      : `${describeDocument(key)} already has ${text}. Nothing was published.`,
  ]);
  await waitFor(result.md5);
}
