import * as v from 'valibot';
import { NacosError } from '../common/nacos.error.js';
import {
  callback,
  checkedText,
  checkInput,
  flag,
  MAX_TIMER_MS,
  port,
  section,
  text,
} from '../common/option-schemas.js';
import { metadataSchema, weightSchema } from '../discovery/instance-rules.js';
import { nameProblem } from '../transport/protocol/names.js';
import { ipProblem, parseSubnet } from './choose-address.js';

/** `true` means ready. A throw means not yet. */
export type ReadinessCheck = () => boolean | Promise<boolean>;

const changesSchema = section({
  /** From 0 to 10,000. Default: 1. */
  weight: v.optional(weightSchema),
  /** By default Nacos takes 1,024 characters in all. In an update, `undefined` removes a key. */
  metadata: v.optional(metadataSchema),
});

const registerSection = v.pipe(
  section({
    /** Default: `appName`. */
    serviceName: v.optional(checkedText((name) => nameProblem('service', name))),
    /** The address or host name that callers dial. Default: the one the app is bound to, else the likeliest interface's. */
    ip: v.optional(checkedText(ipProblem)),
    /** Takes the address from this interface, such as `eth1`. */
    networkInterface: v.optional(text),
    /** Takes an address in this range, such as `10.1.0.0/16`. */
    subnet: v.optional(checkedText((cidr) => (parseSubnet(cidr) ? undefined : 'must be a range such as 10.1.0.0/16'))),
    /** For a port that is mapped on the way in. Default: the port that the app listens on. */
    port: v.optional(port),
    ...changesSchema.entries,
    /** `false` leaves the instance listed, as unhealthy, after a crash. Default: `true`. */
    ephemeral: v.optional(flag),
    /** Asked once the app listens, and again until it says yes. */
    ready: v.optional(callback<ReadinessCheck>()),
    /** `false` waits for `NacosRegistration.register()`. Default: `true`. */
    auto: v.optional(flag),
  }),
  v.check(
    ({ ip, networkInterface, subnet }) => !ip || !(networkInterface ?? subnet),
    'takes ip, or networkInterface and subnet, but not both',
  ),
);

export const registerSchema = v.lazy((input) => (typeof input === 'object' ? registerSection : flag));

export interface InstanceChanges extends v.InferInput<typeof changesSchema> {}

export interface RegisterOptions extends v.InferInput<typeof registerSection> {}

export interface RegistrationSettings extends Readonly<Omit<RegisterOptions, 'auto'>> {
  /**
   * `auto` registers when the app listens. `manual` and `unset` wait for `register()`, but `unset` leaves the app's servers
   * alone until then. With `off`, `register()` does nothing.
   */
  readonly mode: 'auto' | 'manual' | 'unset' | 'off';
  readonly group: string;
  readonly cluster?: string;
  readonly drainMs: number;
  readonly drainTimeoutMs: number;
  readonly probes: readonly string[];
  readonly workersMs: number;
}

type NamingInput = Pick<RegistrationSettings, 'group' | 'cluster' | 'probes'> &
  Partial<Pick<RegistrationSettings, 'drainMs' | 'drainTimeoutMs'>> & { readonly register?: boolean | RegisterOptions };

/** An app whose callers leave at once then tears down inside Docker's default stop timeout of 10 s. */
const DRAIN_MS = 8000;
/** Inside the default grace period of Kubernetes, which is 30 s. */
const DRAIN_TIMEOUT_MS = 25_000;
const DRAIN_SHARE_OF_TIMEOUT = 0.4;
const TIMEOUT_AFTER_DRAIN_MS = 15_000;

export function resolveRegistration(
  naming: NamingInput,
  appName: string | undefined,
  workersMs: number,
): RegistrationSettings {
  const { register, group, cluster, probes } = naming;
  const { auto = true, serviceName = appName, ...rest } = typeof register === 'object' ? register : {};
  const modeIfOn = auto ? 'auto' : 'manual';
  const mode = register === undefined ? 'unset' : register ? modeIfOn : 'off';
  if (mode === 'auto' && !serviceName) throw missingServiceName();

  // Whichever of the two is not given follows the other.
  const { drainMs = Math.min(DRAIN_MS, (naming.drainTimeoutMs ?? Infinity) * DRAIN_SHARE_OF_TIMEOUT) } = naming;
  const defaultTimeoutMs = Math.max(DRAIN_TIMEOUT_MS, drainMs + TIMEOUT_AFTER_DRAIN_MS);
  const { drainTimeoutMs = Math.min(MAX_TIMER_MS, defaultTimeoutMs) } = naming;
  if (drainMs > drainTimeoutMs) {
    const message = `The option naming.drainTimeoutMs must be at least naming.drainMs or NACOS_DRAIN_MS (${drainMs}).`;
    throw new NacosError('INVALID_OPTIONS', message);
  }
  return { ...rest, mode, serviceName, group, cluster, drainMs, drainTimeoutMs, probes, workersMs };
}

export function mergeChanges(before: InstanceChanges, changes: InstanceChanges): InstanceChanges {
  const { weight = before.weight } = checkInput(changesSchema, changes, 'The update');
  // The check of the whole drops what is `undefined`.
  return checkInput(changesSchema, { weight, metadata: { ...before.metadata, ...changes.metadata } }, 'The update');
}

export function missingServiceName(): NacosError {
  const message = 'Registering needs a name. Set appName, NACOS_APP_NAME or naming.register.serviceName.';
  return new NacosError('INVALID_OPTIONS', message);
}
