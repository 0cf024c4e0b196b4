import { ClientProxy, type ReadPacket } from '@nestjs/microservices';
import * as v from 'valibot';
import { deadlineEntries, type OptionsFrom } from '../../discovery/balancer/call.options.js';
import { findClient, type OpenClient } from '../open-clients.js';
import { routingEntries, type RoutingOptions } from '../routing.options.js';
import { getOrCreate } from '../../common/get-or-create.js';
import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import { checkInput, text } from '../../common/option-schemas.js';
import type { NamingService } from '../../discovery/naming.service.js';
import { authorityOf, hostOf, type Instance } from '../../transport/protocol/instance.js';
import { type OnReply, TcpCall, TcpConnection, type TcpOptions } from './tcp-call.js';

const noAddress = v.optional(v.never('must be left out: the address comes from Nacos'));
const { key: _key, ...routing } = routingEntries;

const ownEntries = {
  service: text,
  /** Until the first reply. 0 means none. Default: `naming.calls.timeoutMs`. */
  timeoutMs: deadlineEntries.timeoutMs,
  /** Whether a message may be handled twice: for all, or by its pattern. Default: `false`. */
  idempotent: v.optional(v.union([v.boolean(), v.function()], 'must be true, false or a function')),
  /** The name of the `NacosModule` to use, if it has one. */
  module: v.optional(text),
};

const optionsSchema = v.object({ ...routing, ...ownEntries, host: noAddress, port: noAddress }, 'is required');

/** With the options of Nest's TCP client, such as `tlsOptions` and `serializer`, apart from the address. */
export interface NacosClientTcpOptions
  extends
    Omit<RoutingOptions, 'idempotent' | 'key'>,
    Omit<TcpOptions, 'host' | 'port'>,
    OptionsFrom<typeof ownEntries> {
  /** The module's `NamingService`. Needed only where one process runs several apps on different Nacos servers. */
  naming?: NamingService;
}

/** A `ClientProxy` for a TCP microservice that Nacos knows: `{ customClass: NacosClientTcp, options: { service } }`. */
export class NacosClientTcp extends ClientProxy {
  private readonly connections = new Map<string, TcpConnection>();
  private readonly routing: RoutingOptions & { service: string; timeoutMs?: number };

  constructor(private readonly options: NacosClientTcpOptions) {
    super();
    const checked = checkInput(optionsSchema, options ?? {}, 'The NacosClientTcp option', 'INVALID_OPTIONS');
    this.routing = { ...checked, idempotent: undefined };
  }

  /** There is nothing to wait for: each message opens the connection that it needs. */
  async connect(): Promise<void> {}

  close(): void {
    for (const connection of this.connections.values()) connection.close();
  }

  unwrap<T>(): T {
    throw new NacosError('NOT_SUPPORTED', 'NacosClientTcp has a socket for each instance, so there is none to unwrap.');
  }

  protected publish(packet: ReadPacket, onReply: OnReply): () => void {
    const call = this.start(packet, onReply);
    call.result.catch((err: unknown) => onReply({ err }));
    return () => call.unsubscribe();
  }

  protected async dispatchEvent<T>(packet: ReadPacket): Promise<T> {
    await this.start(packet).result;
    return undefined as T;
  }

  private start(packet: ReadPacket, onReply?: OnReply): TcpCall {
    const { idempotent = false } = this.options;
    const { service } = this.routing;
    const client = this.findClient();
    const isIdempotent = typeof idempotent === 'function' ? Boolean(idempotent(packet.pattern)) : idempotent;
    const plan = {
      service,
      operation: onReply ? 'send' : 'emit',
      options: this.routing,
      isIdempotent,
      isOneWay: !onReply,
    };
    const selection = client.naming.select(service, this.routing);
    const connectionTo = (instance: Instance): TcpConnection => this.connectionTo(instance, client);
    return new TcpCall(selection, plan, this.normalizePattern(packet.pattern), packet, connectionTo, onReply).start();
  }

  private findClient(): OpenClient {
    const { module, naming } = this.options;
    const client = findClient((one) => (naming ? naming.usesBalancers(one.balancers) : one.name === module));
    if (client) return client;
    const which = module === undefined ? '' : ` named ${quote(module)}`;
    throw new NacosError('CLOSED', `NacosClientTcp finds no open NacosModule${which}.`);
  }

  private connectionTo(instance: Instance, { balancers }: OpenClient): TcpConnection {
    const address = authorityOf(instance);
    return getOrCreate(this.connections, address, () => {
      const options = { ...this.options, host: hostOf(instance), port: instance.port };
      const forget = (): unknown => this.connections.get(address) === connection && this.connections.delete(address);
      const connection: TcpConnection = new TcpConnection(options, balancers.settings.calls, forget);
      return connection;
    });
  }
}
