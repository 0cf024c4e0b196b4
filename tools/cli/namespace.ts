import type { NacosClient } from '../../lib/client/nacos-client.js';
import { NacosError } from '../../lib/common/nacos.error.js';

/** Fails for a namespace that the server is known not to have. */
export async function requireNamespace(client: NacosClient, id: string, { canCreate = false } = {}): Promise<void> {
  const error = await (await client.admin.parts()).namespaces.errorIfMissing(id);
  if (!error) return;
  throw canCreate ? new NacosError(error.code, `${error.message} To create it, add --create-namespace.`) : error;
}
