import { quote } from '../common/log.js';
import { hasCode, NacosError } from '../common/nacos.error.js';
import type { NamespaceSummary } from '../transport/protocol/admin.js';
import { checkName, DEFAULT_NAMESPACE } from '../transport/protocol/names.js';
import type { ConfigAdminTransport } from '../transport/admin/admin-transport.js';

export class NamespaceAdmin {
  constructor(private readonly transport: ConfigAdminTransport) {}

  list(): Promise<NamespaceSummary[]> {
    return this.transport.listNamespaces();
  }

  async create(id: string, name = id): Promise<void> {
    checkName('namespace', id);
    if (!(await this.list()).some((each) => each.id === id)) await this.transport.createNamespace(id, name);
  }

  /**
   * The error for an id that the server does not have. Nacos itself stores a document under any id, where its console
   * never shows it. There is no error if the list of namespaces cannot be read.
   */
  async errorIfMissing(id: string): Promise<NacosError | undefined> {
    if (id === DEFAULT_NAMESPACE) return undefined;
    const all = await this.list().catch((error: unknown) =>
      hasCode(error, 'FORBIDDEN', 'NOT_SUPPORTED', 'UNAVAILABLE') ? undefined : Promise.reject(error),
    );
    if (!all || all.some((each) => each.id === id)) return undefined;
    const meant = all.find((each) => [each.id, each.name].some((text) => text.toLowerCase() === id.toLowerCase()));
    const hint = meant ? ` The one shown as ${quote(meant.name)} has the id ${quote(meant.id)}.` : '';
    return new NacosError('DOCUMENT_NOT_FOUND', `The server has no namespace with the id ${quote(id)}.${hint}`);
  }
}
