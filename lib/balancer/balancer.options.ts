import * as v from 'valibot';
import { NacosError } from '../common/nacos.error.js';
import { describeIssues, integerIn, listOf, periodMs, section } from '../common/option-schemas.js';
import type { Instance } from '../protocol/instance.js';
import { clusterSchema, groupSchema, metadataSchema } from '../naming/instance-rules.js';
import type { InstanceFilter, ServiceOptions } from '../naming/naming.options.js';

/** Chooses one instance. `key` is whatever the caller gave to `pick`. */
export type Picker = (key?: string) => Instance;

/** Called whenever the instances to choose from have changed. The list is never empty. */
export type CustomStrategy = (instances: readonly Instance[], inFlightAt: (instance: Instance) => number) => Picker;

const BUILT_IN = ['weighted-random', 'round-robin', 'least-in-flight'] as const;

export type BalancingStrategy = (typeof BUILT_IN)[number] | CustomStrategy;

export interface BalancingOptions {
  /** Default: `weighted-random`. */
  strategy?: BalancingStrategy;
  /** How many failed calls in a row leave an instance out. 0 leaves none out. Default: 3. */
  ejectAfterFailures?: number;
  /** How long it stays out. This doubles, up to eightfold, while it fails again on its return. Default: 10,000. */
  ejectionMs?: number;
}

export interface BalancerOptions extends ServiceOptions, InstanceFilter {
  /** Default: `naming.balancing.strategy`. */
  strategy?: BalancingStrategy;
}

const strategySchema = v.custom<BalancingStrategy>(
  (input) => typeof input === 'function' || BUILT_IN.some((name) => name === input),
  `must be ${BUILT_IN.join(', ')} or a function`,
);

export const balancingSchema = section({
  strategy: v.optional(strategySchema, 'weighted-random'),
  ejectAfterFailures: v.optional(integerIn(0, 1_000_000), 3),
  ejectionMs: v.optional(periodMs, 10_000),
});

export const balancerEntries = {
  group: v.optional(groupSchema),
  clusters: v.optional(listOf(clusterSchema)),
  metadata: v.optional(metadataSchema),
  strategy: v.optional(strategySchema),
};

export const balancerSchema = section(balancerEntries);

/** Strict, because a misspelt filter would send calls to the wrong version. */
export function checkOptions<T>(schema: v.GenericSchema<unknown, T>, given: unknown, subject: string): T {
  const result = v.safeParse(schema, given);
  if (result.success) return result.output;
  const subjectOf = (path: string): string => `${subject}${path && ` ${path}`}`;
  throw new NacosError('INVALID_ARGUMENT', describeIssues(result.issues, subjectOf));
}
