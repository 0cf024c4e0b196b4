import type { Command } from 'commander';
import type { NacosClient } from '../../../lib/client/nacos-client.js';
import { describeDocument } from '../../../lib/transport/protocol/document.js';
import { connect } from '../connect.js';
import { keyOf, missingDocument } from '../document-key.js';
import { type Flags, withConnectionFlags } from '../flags.js';
import { table, type Terminal } from '../terminal.js';
import { readClients, toProcessJson } from './clients.js';

export function addStatusCommand(config: Command, terminal: Terminal): void {
  withConnectionFlags(config.command('status'))
    .description('show who runs which version of a document')
    .argument('<dataId>')
    .action((dataId: string, flags: Flags) => connect(terminal, flags, (client) => status(client, dataId, terminal)));
}

async function status(client: NacosClient, dataId: string, terminal: Terminal): Promise<void> {
  const key = keyOf(client, dataId);
  const { base, beta, processes, others: listeners } = await readClients(client, key, terminal);
  if (!base && !beta && processes.length + listeners.length === 0) throw missingDocument(key);
  const findDueMd5 = (address: string): string => (beta?.betaIps?.includes(address) ? beta.md5 : (base?.md5 ?? ''));
  const others = listeners.map(({ ip, md5 }) => ({
    address: ip,
    md5,
    state: md5 === findDueMd5(ip) ? 'received' : 'behind',
  }));

  const lines = [`${describeDocument(key)} ${base ? `has MD5 ${base.md5}` : 'does not exist'}.`];
  if (beta) {
    lines.push(
      `A beta with MD5 ${beta.md5} goes to ${beta.betaIps?.join(', ') ?? 'some addresses'}. Unless a rollout is running, ` +
        `run that again, or end the beta: npx --no nacos-nest config gray stop ${dataId}`,
    );
  }
  const rows = processes.map(({ appName = '-', address, id, md5, variant, mode, state, reason = '' }) => {
    const version = variant ?? (md5 === (base?.md5 ?? '') ? 'base' : 'older');
    const note = mode === 'pinned' ? ' (refresh: false)' : '';
    return [appName, address, `${parseInt(id)}`, md5 || '-', version + note, state, reason];
  });
  if (rows.length === 0) lines.push('No process acknowledges it. See config.acknowledge.');
  else lines.push('', ...table([['APP', 'ADDRESS', 'PID', 'MD5', 'VERSION', 'STATE', 'REASON'], ...rows]));
  if (others.length > 0) {
    const received = others.filter(({ state }) => state === 'received').length;
    lines.push(
      '',
      `Other clients, by address: ${received} received, ${others.length - received} behind. They do not tell what they applied.`,
      ...table([['ADDRESS', 'MD5', 'STATE'], ...others.map(({ address, md5, state }) => [address, md5 || '-', state])]),
    );
  }
  const shownBeta = beta && { md5: beta.md5, betaIps: beta.betaIps };
  terminal.result({ ...key, md5: base?.md5, beta: shownBeta, processes: processes.map(toProcessJson), others }, lines);
}
