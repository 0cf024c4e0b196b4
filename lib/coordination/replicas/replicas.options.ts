import { availableParallelism } from 'node:os';
import * as v from 'valibot';
import {
  absolutePath,
  accepting,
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
import { tlsSection } from '../../transport/connection.options.js';
import { MAX_WEIGHT } from './replica-status.js';

export type MemberSettings =
  | { readonly addresses: readonly Server[] }
  | { readonly confFile: string }
  | { readonly service: string; readonly group?: string };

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
  if ('confFile' in input) return section({ confFile: v.pipe(text, v.transform(absolutePath)) });
  if (!('service' in input)) return v.never('must be addresses, { confFile } or { service }');
  return section({ service: checkedText((name) => nameProblem('service', name)), group: v.optional(groupSchema) });
});

export const adWeightsSchema = v.pipe(
  v.record(v.pipe(v.string(), parsed(parseMemberKey)), integerIn(-MAX_WEIGHT, MAX_WEIGHT), 'must be an object'),
  v.transform((weights) => new Map(Object.entries(weights))),
);

export const replicasSchema = section({
  /**
   * All replicas, this one included: their addresses, a `cluster.conf` file, or a service that they register as.
   * An address with no port has this app's port.
   */
  members: accepting<string | readonly string[] | { confFile: string } | { service: string; group?: string }>()(
    members,
  ),
  // A line end comes from a secret file made with echo, and would set this replica apart from the others.
  /** The same on every replica. It signs the reports. */
  secret: v.pipe(secret, text),
  /** This replica as `members` spells it: `host` or `host:port`. Default: where it registers, or would. */
  self: v.optional(v.pipe(text, parsed(parseOne))),
  /** How long a silent replica keeps its keys. At least three report periods, which is the default: 45,000. */
  expiryMs: v.optional(periodMs),
  /** How long `healthCheckEnabled$` stays `false` after the healthy list changes. Default: 60,000. */
  stablePeriodMs: v.optional(durationMs, 60_000),
  /** The share of healthy replicas must be above this for that pause to end. Default: 0.7. */
  threshold: v.optional(v.pipe(numberIn(0, 1), v.notValue(1, 'must be below 1, or no pause would ever end')), 0.7),
  /** From 1 to 10,000. As in Nacos, more weight gives no more keys. Default: half the CPU count. */
  weight: v.optional(integerIn(1, MAX_WEIGHT), () => Math.max(1, Math.floor(availableParallelism() / 2))),
  /** Added to the weight of the replica at each `host:port`. One whose sum is 0 or less owns no key. */
  adWeights: v.optional(adWeightsSchema, {}),
  /** For replicas that serve HTTPS with a private CA, or want a client certificate. */
  tls: v.optional(accepting<Omit<TlsOptions, 'grpc' | 'http'>>()(tlsSection)),
});

export interface ReplicaOptions extends v.InferInput<typeof replicasSchema> {}

export interface ReplicaSettings extends v.InferOutput<typeof replicasSchema> {
  readonly expiryMs: number;
  /** The limit of one report. */
  readonly timeoutMs: number;
  /** The route of the reports, which is the same on every replica. */
  readonly statusPath: string;
  /** How often `confFile` is read, if there is one. */
  readonly refreshMs?: number;
}

/** Express ignores letter case in paths, and the names of modules do not. */
export function buildStatusPath(name: string | undefined): string {
  const suffix = name === undefined ? '' : `-${name.replace(/[A-Z]/g, (letter) => `~${letter.toLowerCase()}`)}`;
  return `/nacos-nest/replicas${suffix}/status`;
}
