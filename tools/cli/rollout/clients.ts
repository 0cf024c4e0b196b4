import { readReports } from '../../../lib/admin/answers.js';
import type { NacosClient } from '../../../lib/client/nacos-client.js';
import type { ProcessReport } from '../../../lib/transport/protocol/acknowledgement.js';
import type { AdminDocument, DocumentListener, GrayVariant } from '../../../lib/transport/protocol/admin.js';
import type { DocumentKey } from '../../../lib/transport/protocol/document.js';
import { unlessHidden } from '../optional-read.js';
import type { Terminal } from '../terminal.js';

/** A document's versions, and who follows it. */
export interface DocumentClients {
  readonly base?: AdminDocument;
  readonly beta?: GrayVariant;
  readonly processes: readonly ProcessReport[];
  /** The listeners at addresses where no process acknowledges. */
  readonly others: readonly DocumentListener[];
}

export async function readClients(client: NacosClient, key: DocumentKey, terminal: Terminal): Promise<DocumentClients> {
  const { admin } = client;
  const [base, beta, reports, listeners] = await Promise.all([
    admin.getDocument(key.dataId, key),
    unlessHidden(admin.getGray(key.dataId, key)),
    readReports(client.parts.transport, key),
    unlessHidden(admin.listeners(key.dataId, key)),
  ]);
  if (listeners === 'hidden')
    terminal.log.warn('The server does not list its listeners, so other clients are left out.');
  const processes = reports.filter(({ mode }) => mode !== 'closed');
  const addresses = new Set(processes.map(({ address }) => address));
  const others = listeners === 'hidden' ? [] : listeners.filter(({ ip }) => !addresses.has(ip));
  return { base, beta: beta === 'hidden' ? undefined : beta, processes, others };
}

/** A process, as `--json` shows it. */
export function toProcessJson<T extends ProcessReport>({ beat: _beat, ...shown }: T): Omit<T, 'beat'> {
  return shown;
}
