import type { Maybe } from '../../lib/common/json.js';
import type { Instance } from '../../lib/transport/protocol/instance.js';
import { WireError } from '../../lib/transport/protocol/messages.js';
import { badRequest, FilterRefusal } from './refusal.js';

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
  throw new FilterRefusal(WireError.badRequest, `Param '${label}' is illegal, ${problem}.`);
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

export type BeatTimings = Record<'beatIntervalMs' | 'beatTimeoutMs' | 'beatExpiryMs', number>;

const NACOS_TIMINGS: BeatTimings = { beatIntervalMs: 5000, beatTimeoutMs: 15_000, beatExpiryMs: 30_000 };

const MAX_WEIGHT = 10_000;

/** An instance may set its own timings in its metadata. */
export function readBeatTimings({ metadata }: Instance, defaults: BeatTimings = NACOS_TIMINGS): BeatTimings {
  const read = (key: string, fallback: number): number =>
    /^\d+$/.test(metadata[key] ?? '') ? Number(metadata[key]) : fallback;
  return {
    beatIntervalMs: read('preserved.heart.beat.interval', defaults.beatIntervalMs),
    beatTimeoutMs: read('preserved.heart.beat.timeout', defaults.beatTimeoutMs),
    beatExpiryMs: read('preserved.ip.delete.timeout', defaults.beatExpiryMs),
  };
}

/** What Nacos asks of a single registration, beyond its validation filter. It skips this for a batch. */
export function checkRegistration(instance: Instance): Instance {
  const { beatIntervalMs, beatTimeoutMs, beatExpiryMs } = readBeatTimings(instance);
  if (Math.min(beatTimeoutMs, beatExpiryMs) < beatIntervalMs) {
    throw badRequest("Instance 'heart beat interval' must less than 'heart beat timeout' and 'ip delete timeout'.");
  }
  if (!/^[\dA-Za-z-]+$/.test(instance.clusterName)) {
    throw badRequest(
      `Instance 'clusterName' should be characters with only 0-9a-zA-Z-. (current: ${instance.clusterName})`,
    );
  }
  return instance;
}

export function checkWeight(weight: number): number {
  if (weight >= 0 && weight <= MAX_WEIGHT) return weight;
  throw badRequest('instance format invalid: The weights range from 0.0 to 10000.0');
}

/** Whether a namespace can be created with this id. Any other text is likely a display name. */
export function isNamespaceId(text: string): boolean {
  return /^[\w-]+$/.test(text);
}
