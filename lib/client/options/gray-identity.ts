import type { GrayIdentity } from '../../transport/protocol/gray.js';
import { hostOf } from '../../transport/protocol/instance.js';
import { type AddressOptions, chooseAddress, ipProblem } from '../../registration/choose-address.js';
import type { Environment } from './environment.js';

/** Operators pick a beta's addresses from the list of instances, so `clientIp` follows the address to register. */
export function findGrayIdentity(given: GrayIdentity, register: AddressOptions, env: Environment): GrayIdentity {
  const ip = given.clientIp ?? addressToRegister(register) ?? addressIn(env);
  return { clientIp: ip && hostOf({ ip }), tag: given.tag, labels: given.labels };
}

function addressToRegister(register: AddressOptions): string | undefined {
  if (!(register.networkInterface ?? register.subnet)) return register.ip;
  try {
    return chooseAddress(register).ip;
  } catch {
    // The registration reports that there is no such address.
    return undefined;
  }
}

/** The variable describes the host, so it also counts for a further module and for the command, which do not register. */
function addressIn(env: Environment): string | undefined {
  const ip = env.NACOS_REGISTER_IP?.trim();
  return ip && ipProblem(ip) === undefined ? ip : undefined;
}
