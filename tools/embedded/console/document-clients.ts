import {
  parseAcknowledgements,
  type ProcessReport,
  toAcknowledgementService,
} from '../../../lib/transport/protocol/acknowledgement.js';
import type { DocumentKey } from '../../../lib/transport/protocol/document.js';
import { type GrayIdentity, tagOf } from '../../../lib/transport/protocol/gray.js';
import type { ListeningClient } from '../../memory/documents.js';
import type { ServerState } from '../server-state.js';
import type { ClientView } from './views.js';

/** Nothing ties a report to a connection. Of several at one address, the listener that holds the same text is taken. */
function takeListener(listeners: ListeningClient[], report: ProcessReport): ListeningClient | undefined {
  const candidates = listeners.filter(({ ip, appName }) => ip === report.address && appName === report.appName);
  const listener = candidates.find(({ md5 }) => md5 === report.md5) ?? candidates[0];
  if (listener) listeners.splice(listeners.indexOf(listener), 1);
  return listener;
}

/** The processes that acknowledge the document, and then the other clients that listen to it. */
export function listClients({ documents, registry }: ServerState, key: DocumentKey): ClientView[] {
  const listeners = documents.listListeners(key);
  const describe = (
    identity: GrayIdentity,
    md5: string,
  ): Pick<ClientView, 'md5' | 'tag' | 'variant'> & { isBehind: boolean } => ({
    md5,
    tag: identity.tag,
    variant: documents.servedTo(key, identity)?.variant,
    isBehind: md5 !== documents.servedMd5(key, identity),
  });

  const reports = parseAcknowledgements(registry.instances(toAcknowledgementService(key)));
  const acknowledging = reports
    .filter(({ mode }) => mode !== 'closed')
    .map((report): ClientView => {
      const { address: ip, appName, state, reason } = report;
      const listener = report.mode === 'live' ? takeListener(listeners, report) : undefined;
      const identity = listener?.identity ?? { clientIp: ip, tag: tagOf(report.variant) };
      const { isBehind, ...version } = describe(identity, report.md5);
      const client = { ...version, ip, port: listener?.port, appName };
      if (!isBehind) return { ...client, state, reason };
      return { ...client, state: report.mode === 'pinned' ? 'pinned' : 'behind' };
    });
  const others = listeners.map(({ ip, port, appName, identity, md5 }): ClientView => {
    const { isBehind, ...version } = describe(identity, md5);
    return { ...version, ip, port, appName, state: isBehind ? 'behind' : 'received' };
  });
  return [...acknowledging, ...others];
}
