import type { OnModuleDestroy, OnModuleInit } from '@nestjs/common';
import type { AbstractHttpAdapter, HttpAdapterHost } from '@nestjs/core';
import type { IncomingMessage, Server as HttpServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import type { ClientParts } from '../client/client-parts.js';
import { hasCode, NacosError } from '../common/nacos.error.js';
import { chooseOwnAddress } from '../registration/choose-address.js';
import { serversAt } from '../coordination/replicas/member-source.js';
import type { ClusterMembership } from '../coordination/replicas/cluster-membership.js';
import { NO_PORT, type Server } from '../transport/server-list/server.js';

const NOT_LISTENING = { status: 503, headers: undefined };

/**
 * Ties the replicas to the host's HTTP server. The route is put on the adapter, since a controller would have to be
 * declared before async options are known, and would get the host's prefix, versions, guards and interceptors.
 */
export class ReplicaEndpoint implements OnModuleInit, OnModuleDestroy {
  private adapter?: AbstractHttpAdapter<HttpServer>;

  constructor(
    private readonly membership: ClusterMembership,
    private readonly host: HttpAdapterHost,
    private readonly parts: ClientParts,
  ) {
    // As early as can be: Express asks middleware and catch-all routes in the order that they were added.
    this.addRoute();
  }

  onModuleInit(): Promise<void> {
    return this.parts.context.lifetime.guard(() => {
      // A testing module gets its adapter only after its providers are built.
      const server = this.addRoute()?.getHttpServer();
      if (!server) throw invalid('needs an app that serves HTTP, for the reports of the other replicas');
      if (server.listening) return this.join(server);
      server.prependOnceListener('listening', () => this.joinOrFailListen(server));
    });
  }

  async onModuleDestroy(): Promise<void> {
    await this.membership.reporter?.leave();
  }

  private addRoute(): AbstractHttpAdapter<HttpServer> | undefined {
    const adapter = this.host.httpAdapter as AbstractHttpAdapter<HttpServer> | null | undefined;
    if (!adapter || this.adapter) return this.adapter;
    adapter.post(this.membership.settings.statusPath, (request: IncomingMessage, response: unknown) => {
      const { status, headers = {} } = this.membership.reporter?.receive(request.headers) ?? NOT_LISTENING;
      for (const [name, value] of Object.entries(headers)) adapter.setHeader(response, name, value);
      adapter.reply(response, undefined, status);
    });
    return (this.adapter = adapter);
  }

  /** The port is known only now. `app.listen()` rejects with an error of the server, as it does for a port in use. */
  private joinOrFailListen(server: HttpServer): void {
    try {
      this.join(server);
    } catch (error) {
      server.emit('error', error);
    }
  }

  private join(server: HttpServer): void {
    const { self, tls } = this.membership.settings;
    const bound = server.address();
    if (typeof bound !== 'object' || !bound) throw invalid('needs an app that listens on a TCP port');
    const secure = server instanceof TlsServer || tls !== undefined;
    const { host, port } = self ?? this.registeredAt(bound) ?? { host: bound.address, port: bound.port };
    this.membership.join({ host, port: port === NO_PORT ? bound.port : port, secure }, self ? undefined : bound);
  }

  /** Where this app registers, or would. */
  private registeredAt(bound: AddressInfo): Server | undefined {
    const nacosHosts = this.parts.servers.getServers().map(({ host }) => host);
    try {
      return serversAt(chooseOwnAddress(this.parts.settings.registration, { ...bound, secure: false }, nacosHosts))[0];
    } catch (error) {
      // A machine with no network can still be in a list, as 127.0.0.1.
      if (hasCode(error, 'NO_ADDRESS') && !('service' in this.membership.settings.members)) return undefined;
      throw error;
    }
  }
}

function invalid(problem: string): NacosError {
  return new NacosError('INVALID_OPTIONS', `The option replicas ${problem}.`);
}
