import * as v from 'valibot';
import { NacosError } from '../common/nacos.error.js';
import { checkedText, checkInput, flag, numberIn, port, section } from '../common/option-schemas.js';
import { type Instance, toInstance } from '../transport/protocol/instance.js';
import { nameProblem } from '../transport/protocol/names.js';
import type { InstanceAddress, InstanceFilter, NewInstance } from './naming.options.js';
import type { AddressFilter } from './registry/instance-writes.js';

const ipSchema = checkedText((ip) => nameProblem('ip', ip));
export const groupSchema = checkedText((name) => nameProblem('group', name));
export const clusterSchema = checkedText((name) => nameProblem('cluster', name));
export const weightSchema = numberIn(0, 10_000);

export const plainObject = v.custom<Record<string, unknown>>(
  (input) => typeof input === 'object' && input !== null && !Array.isArray(input),
  'must be an object',
);

export const metadataSchema: v.GenericSchema<unknown, Record<string, string>> = v.pipe(
  plainObject,
  v.transform((metadata) => Object.entries(metadata).filter(([, value]) => value !== undefined)),
  v.everyItem(
    ([, value]) => ['string', 'number', 'boolean'].includes(typeof value),
    'must have only text, numbers and booleans as values',
  ),
  v.transform((entries) => entries.map(([key, value]): [string, string] => [key, String(value)])),
  v.transform((entries) => Object.fromEntries(entries)),
);

const instanceSchema = section({
  ip: ipSchema,
  port,
  group: v.optional(groupSchema),
  clusterName: v.optional(clusterSchema),
  ephemeral: v.optional(flag),
  weight: v.optional(weightSchema),
  healthy: v.optional(flag),
  enabled: v.optional(flag),
  metadata: v.optional(metadataSchema),
});

export function checkInstance(input: NewInstance | InstanceAddress, defaultCluster?: string): Instance {
  const checked = checkInput(instanceSchema, input, (path) => `The instance${path && `'s ${path}`}`);
  return toInstance({ ...checked, clusterName: checked.clusterName ?? defaultCluster });
}

export function checkAddress(input: InstanceAddress): AddressFilter {
  const { ip, port: checkedPort, clusterName } = checkInstance(input);
  return { ip, port: checkedPort, clusterName: input.clusterName === undefined ? undefined : clusterName };
}

export function checkList<T>(instances: readonly T[]): readonly T[] {
  if (!Array.isArray(instances)) throw new NacosError('INVALID_ARGUMENT', 'The instances must be an array.');
  return instances as readonly T[];
}

/** It leaves out those of weight 0. */
export function withHealth(instances: readonly Instance[], healthy: boolean): readonly Instance[] {
  // A copy, since V8 filters a frozen array three times more slowly.
  return Object.freeze([...instances].filter((instance) => instance.healthy === healthy && instance.weight > 0));
}

/** Whether callers may use it. */
export function takesCalls({ healthy, enabled, weight }: Instance): boolean {
  return healthy && enabled && weight > 0;
}

export function matching(instances: readonly Instance[], { clusters, metadata }: InstanceFilter): readonly Instance[] {
  const labels = Object.entries(metadata ?? {});
  if (!clusters?.length && labels.length === 0) return instances;
  return Object.freeze(
    [...instances].filter(
      (instance) =>
        (!clusters?.length || clusters.includes(instance.clusterName)) &&
        labels.every(([key, value]) => instance.metadata[key] === (value ?? undefined)),
    ),
  );
}

/** The same text only for filters that match the same instances. */
export function buildFilterKey({ clusters, metadata }: InstanceFilter): string {
  return clusters || metadata ? JSON.stringify([clusters, Object.entries(metadata ?? {})]) : '';
}
