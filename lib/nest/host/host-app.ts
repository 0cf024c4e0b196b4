import type { HttpAdapterHost } from '@nestjs/core';
import type { Server as HttpServer } from 'node:http';
import { type AddressInfo, isIPv4, type Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import { type Observable, Subject } from 'rxjs';
import type { Log } from '../../common/log.js';
import { drain, type Leaver } from '../../registration/drain.js';
import { type Microservice, socketsOf, watchMicroservice } from './microservice.js';
import { Traffic } from '../../registration/traffic.js';

/** Where the app takes calls. */
export interface Listener {
  readonly address: string;
  readonly port: number;
  readonly secure: boolean;
  /** Set if gRPC is served on another port. */
  readonly grpcPort?: number;
}

export interface Member extends Leaver {
  /** Called when the app has booted, before it listens. A throw fails the start. */
  start(): void;
}

/** The Nest app as registration sees it. There is one for all `NacosModule`s, so that they drain together. */
export class HostApp {
  private readonly members: Member[] = [];
  private readonly microservices: Microservice[] = [];
  private readonly traffic = new Traffic();
  private readonly listening = new Subject<void>();
  private isWatching = false;
  private draining?: Promise<void>;

  /** Fires when the server to register has begun to listen, and for each further one after that. */
  readonly listening$: Observable<void> = this.listening.asObservable();

  constructor(
    private readonly adapterHost: HttpAdapterHost,
    private readonly microservices$: Observable<Microservice>,
    private readonly log: Log,
  ) {}

  get isDraining(): boolean {
    return this.draining !== undefined;
  }

  /** False for a plain application context. */
  get canListen(): boolean {
    return Boolean(this.adapterHost.httpAdapter) || this.microservices.length > 0;
  }

  /** The HTTP server if that listens, else the first microservice with a port. */
  get listener(): Listener | undefined {
    const [main] = bound([this.httpServer, ...this.microservices.flatMap(socketsOf)]);
    if (!main) return undefined;
    const [grpc] = bound(this.microservices.filter(({ grpcClient }) => grpcClient).flatMap(socketsOf));
    return { ...main, grpcPort: grpc?.port === main.port ? undefined : grpc?.port };
  }

  add(member: Member): void {
    this.members.push(member);
  }

  /** Until this is called, the app's servers are left alone. */
  watch(): void {
    if (this.isWatching) return;
    this.isWatching = true;
    if (this.adapterHost.listening) this.traffic.watch(this.httpServer!);
    this.adapterHost.listen$.subscribe(() => {
      this.traffic.watch(this.httpServer!);
      this.listening.next();
    });
    this.microservices$.subscribe((microservice) => {
      this.microservices.push(microservice);
      watchMicroservice(microservice, this.traffic, {
        // A hybrid app is ready only when its HTTP server listens too.
        onListening: () => (!this.adapterHost.httpAdapter || this.adapterHost.listening) && this.listening.next(),
        beforeClose: async () => (this.adapterHost.httpAdapter ? undefined : this.drain()),
      });
    });
  }

  onApplicationBootstrap(): void {
    for (const member of this.members) member.start();
  }

  /** The module of this provider is the first to be torn down. */
  onModuleDestroy(): Promise<void> {
    return this.drain();
  }

  drain(): Promise<void> {
    return (this.draining ??= drain(this.members, this.traffic, this.log));
  }

  private get httpServer(): HttpServer | undefined {
    return this.adapterHost.httpAdapter?.getHttpServer() as HttpServer | undefined;
  }
}

/** Those that listen on a port. Of `localhost`'s two addresses, IPv4 comes first. */
function bound(servers: readonly (Server | undefined)[]): Listener[] {
  const listeners = servers.flatMap((server) => {
    const address = server?.address() as AddressInfo | string | null | undefined;
    return typeof address === 'object' && address ? [{ ...address, secure: server instanceof TlsServer }] : [];
  });
  const hasIPv4Twin = ({ port }: Listener): boolean =>
    listeners.some((one) => one.port === port && isIPv4(one.address));
  return listeners.filter((listener) => isIPv4(listener.address) || !hasIPv4Twin(listener));
}
