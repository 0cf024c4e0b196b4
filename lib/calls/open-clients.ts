import type { BalancerRegistry } from '../discovery/balancer/balancer-registry.js';
import type { NamingService } from '../discovery/naming.service.js';

/** What a client that Nest builds without injection needs of a `NacosModule`. */
export interface OpenClient {
  /** The module's name, if it has one. */
  readonly name: string | undefined;
  readonly naming: NamingService;
  readonly balancers: BalancerRegistry;
  readonly servesGrpc: boolean;
}

/** For the whole process, because grpc-js and `ClientsModule.register` know nothing of the app that they are in. */
const openClients = new Set<OpenClient>();

export function announceClient(client: OpenClient): { close(): void } {
  openClients.add(client);
  return { close: () => openClients.delete(client) };
}

/** Of those that match, the newest. */
export function findClient(matches: (client: OpenClient) => boolean): OpenClient | undefined {
  return [...openClients].findLast(matches);
}
