// What the client API and the admin API both send.
import type { DocumentKey } from '../protocol/document.js';
import type { ServiceKey } from '../protocol/instance.js';
import { tenantOf } from '../protocol/names.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import { signConfig, signNaming } from '../auth/signing.js';
import type { HttpRequest, Params } from './http-client.js';

export type Signature = Pick<HttpRequest, 'query' | 'headers'>;

export function v1ParamsOf({ dataId, group, namespace }: DocumentKey): Params {
  return { dataId, group, tenant: tenantOf(namespace) || undefined };
}

export function v3ParamsOf({ dataId, group, namespace }: DocumentKey): Params {
  return { dataId, groupName: group, namespaceId: namespace };
}

/** Empty for a client with no access key. */
export function configSignatureOf({ keys }: AccessCredentials, namespace: string, group: string): Signature {
  return { headers: keys && signConfig(keys, tenantOf(namespace), group) };
}

/** Empty for a client with no access key. The security token goes in a header, so that no access log keeps it. */
export function namingSignatureOf({ keys }: AccessCredentials, service: ServiceKey | undefined): Signature {
  if (!keys) return {};
  const { 'Spas-SecurityToken': securityToken, ...query } = signNaming(keys, service);
  return { query, headers: { 'Spas-SecurityToken': securityToken } };
}
