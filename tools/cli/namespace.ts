import type { NacosClient } from '../../lib/client/nacos-client.js';
import { quote } from '../../lib/common/log.js';
import { hasCode, NacosError } from '../../lib/common/nacos.error.js';
import { DEFAULT_NAMESPACE } from '../../lib/transport/protocol/names.js';

/** Fails for a namespace that the server is known not to have. Nacos would store a document there, and never show it. */
export async function requireNamespace(client: NacosClient, id: string, { canCreate = false } = {}): Promise<void> {
  if (id === DEFAULT_NAMESPACE) return;
  const all = await client.admin.listNamespaces().catch((error: unknown) => {
    if (!hasCode(error, 'FORBIDDEN', 'NOT_SUPPORTED', 'UNAVAILABLE')) throw error;
  });
  if (!all || all.some((each) => each.id === id)) return;
  const meant = all.find((each) => [each.id, each.name].some((text) => text.toLowerCase() === id.toLowerCase()));
  const hint = meant ? ` The one shown as ${quote(meant.name)} has the id ${quote(meant.id)}.` : '';
  const cure = canCreate ? ' To create it, add --create-namespace.' : '';
  throw new NacosError('DOCUMENT_NOT_FOUND', `The server has no namespace with the id ${quote(id)}.${hint}${cure}`);
}
