import type { AddressInfo } from 'node:net';
import os from 'node:os';
import { quote } from '../../common/log.js';
import { isLoopback } from '../../common/loopback.js';
import { NacosError } from '../../common/nacos.error.js';
import { sortedBy } from '../../common/sorted-by.js';
import { describeServers } from '../../transport/server-list/server-list.manager.js';
import { hostOf, type Instance } from '../../transport/protocol/instance.js';
import { clusterConfSource, fixedSource, type ServerSource } from '../../transport/server-list/server-sources.js';
import { addressOf, NO_PORT, parseServers, type Server, withDefaultPort } from '../../transport/server-list/server.js';
import type { MemberSettings } from './replicas.options.js';

/** For members from a service, it reads the list that `getInstances` gives. */
export function createMemberSource(members: MemberSettings, getInstances: () => readonly Instance[]): ServerSource {
  if ('addresses' in members) return { ...fixedSource(members.addresses), description: 'replicas.members' };
  if ('confFile' in members) return clusterConfSource(members.confFile, NO_PORT);
  const read = (): Promise<Server[]> => Promise.resolve(getInstances().flatMap(serversAt));
  return { description: `the service ${quote(members.service)}`, read };
}

/** The order that ownership counts the members in, as in Nacos. Those that name no port get this app's. */
export function arrange(members: readonly Server[], ownPort: number): Server[] {
  return sortedBy(withDefaultPort(members, ownPort), addressOf);
}

/** None for an address that is no address: anyone may register any text, and one such must not block the list. */
export function serversAt({ ip, port }: Pick<Instance, 'ip' | 'port'>): Server[] {
  try {
    const servers = parseServers(addressOf({ host: hostOf({ ip }), port }));
    return servers.length === 1 && servers[0]?.port === port && !ip.includes('/') ? servers : [];
  } catch {
    return [];
  }
}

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
  const everywhere = address === '0.0.0.0' || address === '::';
  if (host === address) return true;
  if (host === 'localhost') return everywhere || isLoopback(address);
  // A StatefulSet's pod `orders-0` is listed as `orders-0.orders.shop.svc`.
  if (`${host}.`.startsWith(`${os.hostname().toLowerCase()}.`)) return !isLoopback(address);
  return (
    everywhere && Object.values(os.networkInterfaces()).some((list) => list?.some((each) => each.address === host))
  );
}
