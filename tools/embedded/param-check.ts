import type { Maybe } from '../../lib/common/json.js';
import { WireError } from '../../lib/transport/protocol/messages.js';
import { FilterRejection } from './rejection.js';

export interface CheckedParams {
  namespace?: Maybe<string>;
  dataId?: Maybe<string>;
  serviceName?: Maybe<string>;
  group?: Maybe<string>;
  /** One cluster, or a comma list. */
  clusters?: Maybe<string>;
  mcpName?: Maybe<string>;
  ip?: Maybe<string>;
  port?: Maybe<number>;
  metadata?: Maybe<Readonly<Record<string, string>>>;
}

const MAX_METADATA_LENGTH = 1024;

function reject(label: string, problem: string): never {
  throw new FilterRejection(WireError.badRequest, `Param '${label}' is illegal, ${problem}.`);
}

function checkText(label: string, value: Maybe<string>, maxLength: number, pattern: RegExp): void {
  if (!value?.trim()) return;
  if (value.length > maxLength) reject(label, `the param length should not exceed ${maxLength}`);
  if (!pattern.test(value)) reject(label, 'illegal characters should not appear in the param');
}

/** The validation filter of Nacos 2.3 and later. It lets blank values through. */
export function checkParams(params: CheckedParams, { paramCheck }: { paramCheck: boolean }): void {
  if (!paramCheck) return;
  checkText('namespaceId/tenant', params.namespace, 64, /^[\w-]+$/);
  checkText('dataId', params.dataId, 256, /^[\w.:-]+$/);
  checkText('serviceName', params.serviceName, 512, /^(?!@)(?!.*@@)[^\s\u4e00-\u9fa5]+$/);
  checkText('group', params.group, 128, /^[\w.:-]+$/);
  // One at a time: to split millions of commas would take hundreds of megabytes.
  for (const [cluster] of params.clusters?.matchAll(/[^,]+/g) ?? []) checkText('cluster', cluster, 64, /^[\w-]+$/);
  checkText('mcpName', params.mcpName, 64, /^[\w-]+$/);
  checkText('ip', params.ip, 128, /^[^\s\u4e00-\u9fa5]+$/);
  const port = params.port ?? 0;
  if (!Number.isInteger(port) || port < 0 || port > 65_535) reject('port', 'the value should be between 0 and 65535');
  const length = Object.entries(params.metadata ?? {}).reduce((sum, [key, text]) => sum + key.length + text.length, 0);
  if (length > MAX_METADATA_LENGTH) reject('Metadata', `the param length should not exceed ${MAX_METADATA_LENGTH}`);
}

/** What Nacos asks of the names of a document even without the filter. Letters and digits of any script pass. */
export function isStorableName(name: string): boolean {
  return name !== '' && !/[^\p{L}\p{Nd}_.:-]/u.test(name);
}
