import * as v from 'valibot';
import { NacosError } from '../common/nacos.error.js';
import { checkInput, section } from '../common/option-schemas.js';
import { checkInstance, metadataSchema, weightSchema } from '../discovery/instance-rules.js';
import type { NewInstance } from '../discovery/naming.options.js';
import { GRPC_PORT_KEY, type Instance } from '../transport/protocol/instance.js';
import { chooseAddress, type ChosenAddress } from './choose-address.js';
import type { BoundAddress } from './host.js';
import type { InstanceChanges, RegistrationSettings } from './registration.options.js';

export interface OwnAddress extends ChosenAddress {
  readonly port: number;
}

export function chooseOwnAddress(
  settings: RegistrationSettings,
  bound: BoundAddress | undefined,
  nacosHosts: string[],
): OwnAddress {
  const port = settings.port ?? bound?.port;
  if (port === undefined) {
    const advice = 'Register after listen(), or set naming.register.port or NACOS_REGISTER_PORT.';
    throw new NacosError('NO_ADDRESS', `The app listens on no port. ${advice}`);
  }
  return { ...chooseAddress(settings, { boundTo: bound?.address, nacosHosts }), port };
}

export function describeInstance(
  { ip, port }: Pick<OwnAddress, 'ip' | 'port'>,
  { cluster, ephemeral }: RegistrationSettings,
  bound: BoundAddress | undefined,
  { weight, metadata: given }: InstanceChanges,
): Instance {
  const metadata = { secure: bound?.secure || undefined, [GRPC_PORT_KEY]: bound?.grpcPort, ...given };
  return checkInstance({ ip, port, weight, ephemeral, metadata: metadata as NewInstance['metadata'] }, cluster);
}

const changesSchema = section({ weight: v.optional(weightSchema), metadata: v.optional(metadataSchema) });

export function mergeChanges(before: InstanceChanges, changes: InstanceChanges): InstanceChanges {
  const { weight = before.weight } = checkInput(changesSchema, changes, 'The update');
  // The check of the whole drops what is `undefined`.
  return checkInput(changesSchema, { weight, metadata: { ...before.metadata, ...changes.metadata } }, 'The update');
}
