import type { AddressInfo } from 'node:net';
import os from 'node:os';
import { isLoopback } from '../../common/loopback.js';
import { NacosError } from '../../common/nacos.error.js';
import { describeServers } from '../../transport/server-list/server-list.manager.js';
import { addressOf, type Server } from '../../transport/server-list/server.js';

const WILDCARDS = new Set(['0.0.0.0', '::']);

/**
 * The member that is this process: the one at `own`, else the only one at our port whose host names this machine.
 * Without `bound`, only the first will do. Names are never resolved, so that every replica has the same list.
 */
export function findOwnMember(members: readonly Server[], own: Server, bound?: AddressInfo): Server {
  const exact = members.find((member) => addressOf(member) === addressOf(own));
  if (exact) return exact;
  const [local, another] = members.filter(({ host, port }) => bound && port === own.port && reaches(host, bound));
  if (local && !another) return local;
  throw new NacosError(
    'INVALID_OPTIONS',
    `This replica is ${addressOf(own)}, which is not among the members ${describeServers(members)}. ` +
      'Add it, or set replicas.self to the member that it is.',
  );
}

function reaches(host: string, { address }: AddressInfo): boolean {
  const everywhere = WILDCARDS.has(address);
  if (host === address) return true;
  if (host === 'localhost') return everywhere || isLoopback(address);
  // A StatefulSet's pod `orders-0` is listed as `orders-0.orders.shop.svc`.
  if (`${host}.`.startsWith(`${os.hostname().toLowerCase()}.`)) return !isLoopback(address);
  return (
    everywhere && Object.values(os.networkInterfaces()).some((list) => list?.some((each) => each.address === host))
  );
}
