import type { NacosClient } from '../client/nacos-client.js';
import { NacosError } from '../common/nacos.error.js';

/** Fails for a namespace that the server is known not to have. `create`: the command has `--create-namespace`. */
export async function requireNamespace(client: NacosClient, id: string, cure?: 'create'): Promise<void> {
  const error = await (await client.admin.parts()).namespaces.errorIfMissing(id);
  if (error) throw cure ? new NacosError(error.code, `${error.message} To create it, add --create-namespace.`) : error;
}
