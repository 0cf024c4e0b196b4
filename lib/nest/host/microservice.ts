import { Server } from 'node:net';
import { finalize, isObservable } from 'rxjs';
import type { Traffic } from '../../registration/traffic.js';

type Handler = (...args: unknown[]) => Promise<unknown>;

/** The part of a `@nestjs/microservices` server that we use. That package is not a dependency. */
export interface Microservice {
  listen(callback: (error?: unknown, ...rest: unknown[]) => void): unknown;
  close(): unknown;
  getHandlers?(): Map<string, Handler>;
  /** TCP. */
  readonly server?: unknown;
  /** gRPC. Neither Nest nor grpc-js has a public way to the port that was bound. */
  readonly grpcClient?: { readonly http2Servers?: Map<Server, unknown> } | null;
}

export interface MicroserviceEvents {
  onListening(): void;
  beforeClose(): Promise<void>;
}

/** Nest has no hook for after a microservice listens, and `app.close()` closes it before any hook. So we wrap both. */
export function watchMicroservice(microservice: Microservice, traffic: Traffic, events: MicroserviceEvents): void {
  const listen = microservice.listen.bind(microservice);
  const close = microservice.close.bind(microservice);
  // It is too late to count its messages, so the drain assumes some.
  if (socketsOf(microservice).length > 0) traffic.hasServed = true;
  microservice.listen = (callback) => {
    // A broker's messages do not come through Nacos, so they are no reason to wait.
    const handlers = microservice.getHandlers?.() ?? new Map<string, Handler>();
    const isDialled = (): boolean => socketsOf(microservice).length > 0;
    for (const [pattern, handler] of handlers) handlers.set(pattern, counted(handler, traffic, isDialled));
    return listen((error, ...rest) => {
      callback(error, ...rest);
      if (!error) events.onListening();
    });
  };
  microservice.close = () => events.beforeClose().then(close);
}

export function socketsOf({ server, grpcClient }: Microservice): Server[] {
  return server instanceof Server ? [server] : [...(grpcClient?.http2Servers?.keys() ?? [])];
}

function counted(handler: Handler, traffic: Traffic, isDialled: () => boolean): Handler {
  const wrapper = async (...args: unknown[]): Promise<unknown> => {
    if (!isDialled()) return handler(...args);
    const end = traffic.beginMessage();
    let result: unknown;
    try {
      result = await handler(...args);
      return isObservable(result) ? result.pipe(finalize(end)) : result;
    } finally {
      if (!isObservable(result)) end();
    }
  };
  // Nest keeps facts about a handler on the function.
  return Object.assign(wrapper, handler);
}
