import { createHmac } from 'node:crypto';
import { type ServiceKey, serviceId } from '../protocol/instance.js';
import { tenantOf } from '../protocol/names.js';

/** Alibaba Cloud's keys. The open-source server ignores them. */
export interface SigningKeys {
  readonly accessKey: string;
  readonly secretKey: string;
  readonly securityToken?: string;
  /** Turns on version 4, which signs with a key derived from the day and this region. */
  readonly regionId?: string;
}

/** What each request carries to authenticate. */
export interface AccessCredentials {
  readonly accessToken?: string;
  readonly keys?: SigningKeys;
  /** Nacos records it as the author of a publish. */
  readonly username?: string;
}

type Signature = Record<string, string>;
type SignedRequest = { query: Signature; headers: Partial<Signature> };

export function signConfig(keys: SigningKeys, tenant: string, group: string, now = Date.now()): Signature {
  const text = [tenant, group, String(now)].filter(Boolean).join('+');
  const signature = sign(keys, text, now);
  return { 'Spas-AccessKey': keys.accessKey, Timestamp: String(now), 'Spas-Signature': signature, ...extras(keys) };
}

export function signNaming(keys: SigningKeys, service?: ServiceKey, now = Date.now()): Signature {
  const data = service ? `${now}@@${serviceId(service)}` : String(now);
  return { ak: keys.accessKey, data, signature: sign(keys, data, now), ...extras(keys) };
}

/** Empty for a client with no access key. */
export function signConfigRequest({ keys }: AccessCredentials, namespace = '', group = ''): Signature {
  return keys ? signConfig(keys, tenantOf(namespace), group) : {};
}

/** Empty for a client with no access key. The security token goes in a header, so that no access log keeps it. */
export function signNamingOverHttp({ keys }: AccessCredentials, service?: ServiceKey): SignedRequest {
  const { 'Spas-SecurityToken': securityToken, ...query } = keys ? signNaming(keys, service) : ({} as Signature);
  return { query, headers: { 'Spas-SecurityToken': securityToken } };
}

export function signNamingOverGrpc({ accessToken, keys }: AccessCredentials, service?: ServiceKey): Signature {
  return { ...(accessToken && { accessToken }), ...(keys && signNaming(keys, service)) };
}

export function signConfigOverGrpc(credentials: AccessCredentials, namespace?: string, group?: string): Signature {
  const { accessToken } = credentials;
  return { ...(accessToken && { accessToken }), ...signConfigRequest(credentials, namespace, group) };
}

function extras({ securityToken, regionId }: SigningKeys): Signature {
  return { ...(securityToken && { 'Spas-SecurityToken': securityToken }), ...(regionId && { signatureVersion: 'v4' }) };
}

function sign({ secretKey, regionId }: SigningKeys, text: string, now: number): string {
  const key = regionId ? deriveKey(secretKey, regionId, now) : secretKey;
  return createHmac('sha1', key).update(text).digest('base64');
}

function deriveKey(secretKey: string, regionId: string, now: number): string {
  const day = new Date(now).toISOString().slice(0, 10).replaceAll('-', '');
  let key: Buffer = Buffer.from(`aliyun_v4${secretKey}`);
  for (const part of [day, regionId, 'mse-nacos', 'aliyun_v4_request']) {
    key = createHmac('sha256', key).update(part).digest();
  }
  return key.toString('base64');
}
