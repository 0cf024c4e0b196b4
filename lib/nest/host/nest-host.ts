import { type BeforeApplicationShutdown, Global, Inject, Logger, Module } from '@nestjs/common';
import { HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import type { Server as HttpServer } from 'node:http';
import { type AddressInfo, isIPv4, type Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import type { BoundAddress } from '../../registration/choose-address.js';
import { Host } from '../../registration/host.js';
import { findMicroservices, findServers, type Microservice, watchMicroservice } from './microservice.js';

/** Finds the servers of a Nest app, and ties registration and the drain to its hooks. */
export class NestHost extends Host implements BeforeApplicationShutdown {
  private readonly microservices: Microservice[] = [];

  hasBegunInit = false;

  constructor(
    @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
  ) {
    super(new Logger('Nacos'));
  }

  /** False for a plain application context. */
  override get canListen(): boolean {
    return Boolean(this.adapterHost.httpAdapter) || this.microservices.length > 0;
  }

  /** The HTTP server if that listens, else the first microservice with a port. */
  override get boundAddress(): BoundAddress | undefined {
    const [main] = findBoundAddresses([this.httpServer, ...this.microservices.flatMap(findServers)]);
    if (!main) return undefined;
    const [grpc] = findBoundAddresses(this.microservices.filter(({ grpcClient }) => grpcClient).flatMap(findServers));
    return { ...main, grpcPort: grpc?.port === main.port ? undefined : grpc?.port };
  }

  protected override watchServers(): void {
    if (this.adapterHost.listening) this.traffic.watch(this.httpServer!);
    this.adapterHost.listen$.subscribe(() => {
      this.traffic.watch(this.httpServer!);
      this.listening.next();
    });
    findMicroservices(this.modules, this.log).subscribe((microservice) => {
      this.microservices.push(microservice);
      watchMicroservice(microservice, this.traffic, {
        onListening: () => {
          // A hybrid app is ready only when its HTTP server listens too.
          if (!this.adapterHost.httpAdapter || this.adapterHost.listening) this.listening.next();
        },
        beforeClose: async () => (this.adapterHost.httpAdapter ? undefined : this.shutDown()),
      });
    });
  }

  /** Called when the app has booted, before it listens. */
  start(): void {
    for (const registration of this.registrations) registration.start();
  }

  beforeApplicationShutdown(): void {
    this.closeConnections();
  }

  private get httpServer(): HttpServer | undefined {
    return this.adapterHost.httpAdapter?.getHttpServer() as HttpServer | undefined;
  }
}

/** Static, so that an app has one however many `NacosModule`s import it. Global, so that its teardown hook runs late. */
@Global()
@Module({ providers: [NestHost], exports: [NestHost] })
export class NacosHostModule {}

/** The servers that listen on a port. Where a port is bound for both IPv4 and IPv6, only IPv4 is given. */
function findBoundAddresses(servers: readonly (Server | undefined)[]): BoundAddress[] {
  const addresses = servers.flatMap((server) => {
    const address = server?.address() as AddressInfo | string | null | undefined;
    return typeof address === 'object' && address ? [{ ...address, secure: server instanceof TlsServer }] : [];
  });
  const hasIPv4Twin = ({ port }: BoundAddress): boolean =>
    addresses.some((one) => one.port === port && isIPv4(one.address));
  return addresses.filter((bound) => isIPv4(bound.address) || !hasIPv4Twin(bound));
}
