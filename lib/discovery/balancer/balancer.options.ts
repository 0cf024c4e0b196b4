import * as v from 'valibot';
import { integerIn, listOf, periodMs, section } from '../../common/option-schemas.js';
import { clusterSchema, groupSchema, plainObject } from '../instance-rules.js';
import type { InstanceFilter, ServiceOptions } from '../naming.options.js';
import type { CallSettings, LaneOptions } from './call.options.js';
import { type BalancingStrategy, STRATEGIES } from './strategies.js';

export interface BalancingOptions extends v.InferInput<typeof balancingSchema> {}

export interface BalancerOptions extends ServiceOptions, InstanceFilter {
  /** Default: `naming.balancing.strategy`. */
  strategy?: BalancingStrategy;
}

export interface BalancerSettings {
  /** This app's own cluster, if it names one. */
  readonly cluster?: string;
  readonly lanes?: LaneOptions;
  readonly balancing: Required<BalancingOptions>;
  readonly calls: CallSettings;
}

const strategySchema = v.custom<BalancingStrategy>(
  (input) => typeof input === 'function' || Object.keys(STRATEGIES).some((name) => name === input),
  `must be ${Object.keys(STRATEGIES).join(', ')} or a function`,
);

/** A key with no value stays in the filter: it asks for instances that lack the key. */
const metadataFilterSchema = v.pipe(
  plainObject,
  v.transform((metadata) => Object.entries(metadata)),
  v.everyItem(
    ([, value]) => value == null || ['string', 'number', 'boolean'].includes(typeof value),
    'must have only text, numbers and booleans as values',
  ),
  v.transform((entries) =>
    Object.fromEntries(entries.map(([key, value]) => [key, (value as string | number | undefined)?.toString()])),
  ),
);

export const balancingSchema = section({
  /** Default: `weighted-random`. */
  strategy: v.optional(strategySchema, 'weighted-random'),
  /** How many failed calls in a row eject an instance. 0 ejects none. Default: 3. */
  ejectAfterFailures: v.optional(integerIn(0, 1_000_000), 3),
  /** How long it stays out. This doubles, up to eightfold, while it fails again on its return. Default: 10,000. */
  ejectionMs: v.optional(periodMs, 10_000),
});

export const balancerEntries = {
  group: v.optional(groupSchema),
  clusters: v.optional(listOf(clusterSchema)),
  metadata: v.optional(metadataFilterSchema),
  strategy: v.optional(strategySchema),
};

/** Strict, because a misspelt filter would send calls to the wrong version. */
export const balancerSchema = section(balancerEntries);
