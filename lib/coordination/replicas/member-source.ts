import { quote } from '../../common/log.js';
import { hostOf, type Instance } from '../../transport/protocol/instance.js';
import { clusterConfSource, fixedSource, type ServerSource } from '../../transport/server-list/server-sources.js';
import { addressOf, NO_PORT, parseServers, type Server, withDefaultPort } from '../../transport/server-list/server.js';
import type { MemberSettings } from './replicas.options.js';

/** Gives the members in the order that ownership counts them in, with this app's port where they name none. */
export class MemberSource implements ServerSource {
  ownPort: number = NO_PORT;
  /** For members from a service: the list that it last gave. */
  instances: readonly Instance[] = [];
  private readonly origin: ServerSource;

  constructor(members: MemberSettings) {
    if ('addresses' in members) this.origin = { ...fixedSource(members.addresses), description: 'replicas.members' };
    else if ('confFile' in members) this.origin = clusterConfSource(members.confFile, NO_PORT);
    else {
      const read = (): Promise<Server[]> => Promise.resolve(this.instances.flatMap(serversAt));
      this.origin = { description: `the service ${quote(members.service)}`, read };
    }
  }

  get description(): string {
    return this.origin.description;
  }

  async read(signal: AbortSignal): Promise<readonly Server[]> {
    return arrange(await this.origin.read(signal), this.ownPort);
  }
}

/** By UTF-16 code unit, as in Nacos: a locale's order could differ between replicas. */
export function arrange(members: readonly Server[], ownPort: number): Server[] {
  return withDefaultPort(members, ownPort).sort((a, b) => (addressOf(a) < addressOf(b) ? -1 : 1));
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
