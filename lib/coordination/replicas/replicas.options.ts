import { availableParallelism } from 'node:os';
import * as v from 'valibot';
import {
  checkedText,
  durationMs,
  integerIn,
  numberIn,
  parsed,
  periodMs,
  secret,
  section,
  text,
  textOrList,
} from '../../common/option-schemas.js';
import { groupSchema } from '../../discovery/instance-rules.js';
import { nameProblem } from '../../transport/protocol/names.js';
import { addressOf, NO_PORT, parseServers, type Server } from '../../transport/server-list/server.js';
import type { TlsOptions } from '../../transport/connection.settings.js';
import { MAX_WEIGHT } from './replica-status.js';

export interface ReplicaOptions {
  /**
   * All replicas, this one included: their addresses, a `cluster.conf` file, or a service that they register as.
   * An address with no port has this app's port.
   */
  members: string | readonly string[] | { confFile: string } | { service: string; group?: string };
  /** The same on every replica. It signs the reports. */
  secret: string;
  /** This replica as `members` spells it: `host` or `host:port`. Default: where it registers, or would. */
  self?: string;
  /** How long a silent replica keeps its keys. At least three report periods, which is the default: 45,000. */
  expiryMs?: number;
  /** How long `healthCheckEnabled$` stays `false` after the healthy list changes. Default: 60,000. */
  stablePeriodMs?: number;
  /** The share of healthy replicas must be above this for that pause to end. Default: 0.7. */
  threshold?: number;
  /** From 1 to 10,000. As in Nacos, more weight gives no more keys. Default: half the CPU count. */
  weight?: number;
  /** Added to the weight of the replica at each `host:port`. One whose sum is 0 or less owns no key. */
  adWeights?: Readonly<Record<string, number>>;
  /** For replicas that serve HTTPS with a private CA, or want a client certificate. */
  tls?: Omit<TlsOptions, 'grpc' | 'http'>;
}

export type MemberSettings =
  | { readonly addresses: readonly Server[] }
  | { readonly confFile: string }
  | { readonly service: string; readonly group?: string };

export interface ReplicaSettings extends Readonly<
  Required<Pick<ReplicaOptions, 'secret' | 'expiryMs' | 'stablePeriodMs' | 'threshold' | 'weight'>>
> {
  readonly members: MemberSettings;
  readonly self?: Server;
  readonly adWeights: ReadonlyMap<string, number>;
  readonly tls?: TlsOptions;
  /** How often `confFile` is read, if there is one. */
  readonly refreshMs?: number;
}

function parseOne(input: string): Server {
  const [server, another] = parseServers(input, NO_PORT);
  if (!server || another) throw new Error('it must be one address');
  return server;
}

function parseMemberKey(input: string): string {
  const server = parseOne(input);
  if (server.port === NO_PORT) throw new Error('it must be host:port');
  return addressOf(server);
}

const addresses = v.pipe(
  textOrList,
  parsed((input) => parseServers(input, NO_PORT)),
  v.minLength(1, 'has no address'),
  v.transform((list) => ({ addresses: list })),
);

const members = v.lazy((input): v.GenericSchema<unknown, MemberSettings> => {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) return addresses;
  if ('confFile' in input) return section({ confFile: text });
  if (!('service' in input)) return v.never('must be addresses, { confFile } or { service }');
  return section({ service: checkedText((name) => nameProblem('service', name)), group: v.optional(groupSchema) });
});

export const adWeightsSchema = v.pipe(
  v.record(v.pipe(v.string(), parsed(parseMemberKey)), integerIn(-MAX_WEIGHT, MAX_WEIGHT), 'must be an object'),
  v.transform((weights) => new Map(Object.entries(weights))),
);

export const replicaEntries = {
  members,
  // A line end comes from a secret file made with echo, and would set this replica apart from the others.
  secret: v.pipe(secret, text),
  self: v.optional(v.pipe(text, parsed(parseOne))),
  expiryMs: v.optional(periodMs),
  stablePeriodMs: v.optional(durationMs, 60_000),
  threshold: v.optional(v.pipe(numberIn(0, 1), v.notValue(1, 'must be below 1, or no pause would ever end')), 0.7),
  weight: v.optional(integerIn(1, MAX_WEIGHT), () => Math.max(1, Math.floor(availableParallelism() / 2))),
  adWeights: v.optional(adWeightsSchema, {}),
};
