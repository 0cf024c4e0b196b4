import * as v from 'valibot';
import { NacosError } from '../common/nacos.error.js';
import { checkedText, checkInput, flag, numberIn, port, section } from '../common/option-schemas.js';
import { type Instance, toInstance } from '../transport/protocol/instance.js';
import { nameProblem } from '../transport/protocol/names.js';

export const groupSchema = checkedText((name) => nameProblem('group', name));
export const clusterSchema = checkedText((name) => nameProblem('cluster', name));
export const weightSchema = numberIn(0, 10_000);

export const plainObject = v.custom<Record<string, unknown>>(
  (input) => typeof input === 'object' && input !== null && !Array.isArray(input),
  'must be an object',
);

type MetadataInput = Readonly<Record<string, string | number | boolean | undefined>>;

const METADATA_TYPES = new Set(['string', 'number', 'boolean', 'undefined']);

/** Gives text for each value, and drops those that are `undefined`. */
export const metadataSchema: v.GenericSchema<MetadataInput, Record<string, string>> = v.pipe(
  plainObject as v.GenericSchema<MetadataInput>,
  v.check(
    (metadata) => Object.values(metadata).every((value) => METADATA_TYPES.has(typeof value)),
    'must have only text, numbers and booleans as values',
  ),
  v.transform((metadata) => {
    const copy = { ...metadata } as Record<string, string>;
    for (const key in copy) {
      if (copy[key] === undefined) delete copy[key];
      else copy[key] = String(copy[key]);
    }
    return copy;
  }),
);

const instanceSchema = section({
  ip: checkedText((ip) => nameProblem('ip', ip)),
  port,
  /** Default: `naming.group`. */
  group: v.optional(groupSchema),
  /** When registering, the default is `naming.cluster`, else `DEFAULT`. When deregistering, it is any cluster. */
  clusterName: v.optional(clusterSchema),
  /** `false` makes the instance outlive this app. Default: `true`. */
  ephemeral: v.optional(flag),
  /** From 0 to 10,000. Default: 1. */
  weight: v.optional(weightSchema),
  /** Default: `true`. */
  healthy: v.optional(flag),
  /** `false` hides it from lookups. Default: `true`. */
  enabled: v.optional(flag),
  /** By default Nacos takes 1,024 characters over all keys and values. Numbers and booleans become text. */
  metadata: v.optional(metadataSchema),
});

export interface NewInstance extends v.InferInput<typeof instanceSchema> {}

export interface InstanceAddress extends Pick<NewInstance, 'ip' | 'port' | 'group' | 'clusterName' | 'ephemeral'> {}

export interface InstanceFilter {
  /** Only instances of these clusters. Default: all. */
  clusters?: readonly string[];
  /** Only instances that have each of these entries. A key with `undefined` asks for those that lack the key. */
  metadata?: Readonly<Record<string, string | undefined>>;
}

/** It takes a whole instance too. */
export function checkAddress(input: InstanceAddress): v.InferOutput<typeof instanceSchema> {
  return checkInput(instanceSchema, input, (path) => `The instance${path && `'s ${path}`}`);
}

export function checkInstance(input: NewInstance, defaultCluster?: string): Instance {
  const checked = checkAddress(input);
  checked.clusterName ??= defaultCluster;
  return toInstance(checked);
}

export function checkList<T>(instances: readonly T[]): readonly T[] {
  if (!Array.isArray(instances)) throw new NacosError('INVALID_ARGUMENT', 'The instances must be an array.');
  return instances as readonly T[];
}

export function isAt({ ip, port, clusterName }: Instance, address: InstanceAddress): boolean {
  return ip === address.ip && port === address.port && clusterName === (address.clusterName ?? clusterName);
}

/** Whether callers may use it. */
export function takesCalls({ healthy, enabled, weight }: Instance): boolean {
  return healthy && enabled && weight > 0;
}

export function matching(instances: readonly Instance[], { clusters, metadata }: InstanceFilter): readonly Instance[] {
  const labels = Object.entries(metadata ?? {});
  if (!clusters?.length && labels.length === 0) return instances;
  // A copy, since V8 filters a frozen array three times more slowly.
  return Object.freeze(
    [...instances].filter(
      (instance) =>
        (!clusters?.length || clusters.includes(instance.clusterName)) &&
        labels.every(([key, value]) => instance.metadata[key] === (value ?? undefined)),
    ),
  );
}

/** The same text only for filters that match the same instances. `JSON.stringify` would take most of a lookup's time. */
export function buildFilterKey({ clusters, metadata }: InstanceFilter): string {
  let key = clusters ? JSON.stringify(clusters) : '';
  for (const name in metadata) {
    const value = metadata[name];
    key += `${name.length}:${name}${typeof value === 'string' ? `${value.length}:${value}` : value == null};`;
  }
  return key;
}
