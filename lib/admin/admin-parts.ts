import { NacosError } from '../common/nacos.error.js';
import { DEFAULT_GROUP } from '../transport/protocol/names.js';
import type { Transport } from '../transport/transport.js';
import { DocumentAdmin } from './document-admin.js';
import { GrayAdmin } from './gray-admin.js';
import { HistoryAdmin } from './history-admin.js';
import { NamespaceAdmin } from './namespace-admin.js';
import { ServiceAdmin } from './service-admin.js';

export interface AdminSetup {
  readonly transport: Transport;
  readonly settings: {
    readonly namespace: string;
    readonly config: { readonly group?: string };
    readonly naming: { readonly namespace: string; readonly group: string };
  };
  /** Aborts when the client closes. */
  readonly signal: AbortSignal;
}

export interface AdminParts {
  readonly namespaces: NamespaceAdmin;
  readonly documents: DocumentAdmin;
  readonly history: HistoryAdmin;
  readonly gray: GrayAdmin;
  readonly services: ServiceAdmin;
}

export async function createAdminParts({ transport, settings, signal }: AdminSetup): Promise<AdminParts> {
  const admin = await transport.loadAdmin?.();
  if (!admin) throw new NacosError('NOT_SUPPORTED', 'NacosAdmin needs a server, and this client has none.');
  const defaults = { namespace: settings.namespace, group: settings.config.group ?? DEFAULT_GROUP };
  const documents = new DocumentAdmin(admin.config, transport.config, defaults);
  return {
    namespaces: new NamespaceAdmin(admin.config),
    documents,
    history: new HistoryAdmin(admin.config, documents),
    gray: new GrayAdmin(admin.config, transport.config, documents, signal),
    services: new ServiceAdmin(admin.naming, settings.naming, signal),
  };
}
