import type { HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import type { Server as HttpServer } from 'node:http';
import { type AddressInfo, isIPv4, type Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import type { Log } from '../../common/log.js';
import { Host, type Listener } from '../../registration/host.js';
import { type Microservice, serversOf, watchMicroservice } from './microservice.js';
import { failTerminusChecks } from './terminus.js';

/** Finds the servers of a Nest app, and ties registration and the drain to its hooks. */
export class NestHost extends Host {
  private readonly microservices: Microservice[] = [];

  hasBegunInit = false;

  constructor(
    private readonly adapterHost: HttpAdapterHost,
    private readonly modules: ModulesContainer,
    log: Log,
  ) {
    super(log);
  }

  /** False for a plain application context. */
  override get canListen(): boolean {
    return Boolean(this.adapterHost.httpAdapter) || this.microservices.length > 0;
  }

  /** The HTTP server if that listens, else the first microservice with a port. */
  override get listener(): Listener | undefined {
    const [main] = listenersOf([this.httpServer, ...this.microservices.flatMap(serversOf)]);
    if (!main) return undefined;
    const [grpc] = listenersOf(this.microservices.filter(({ grpcClient }) => grpcClient).flatMap(serversOf));
    return { ...main, grpcPort: grpc?.port === main.port ? undefined : grpc?.port };
  }

  protected override watchServers(): void {
    if (this.adapterHost.listening) this.traffic.watch(this.httpServer!);
    this.adapterHost.listen$.subscribe(() => {
      this.traffic.watch(this.httpServer!);
      this.listening.next();
    });
    // Early releases of Nest 11 have no such registry.
    this.modules.getRpcTargetRegistry?.<Microservice>().subscribe((microservice) => {
      this.microservices.push(microservice);
      watchMicroservice(microservice, this.traffic, {
        onListening: () => {
          // A hybrid app is ready only when its HTTP server listens too.
          if (!this.adapterHost.httpAdapter || this.adapterHost.listening) this.listening.next();
        },
        beforeClose: async () => (this.adapterHost.httpAdapter ? undefined : this.drainForClose()),
      });
    });
  }

  /** Called when the app has booted, before it listens. */
  start(): void {
    for (const registrar of this.registrars) registrar.start();
  }

  protected override onDrainStart(): void {
    failTerminusChecks(this.modules);
  }

  private get httpServer(): HttpServer | undefined {
    return this.adapterHost.httpAdapter?.getHttpServer() as HttpServer | undefined;
  }
}

/** The servers that listen on a port. Where a port is bound for both IPv4 and IPv6, only IPv4 is given. */
function listenersOf(servers: readonly (Server | undefined)[]): Listener[] {
  const listeners = servers.flatMap((server) => {
    const address = server?.address() as AddressInfo | string | null | undefined;
    return typeof address === 'object' && address ? [{ ...address, secure: server instanceof TlsServer }] : [];
  });
  const hasIPv4Twin = ({ port }: Listener): boolean =>
    listeners.some((one) => one.port === port && isIPv4(one.address));
  return listeners.filter((listener) => isIPv4(listener.address) || !hasIPv4Twin(listener));
}
