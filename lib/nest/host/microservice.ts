import { Server } from 'node:net';
import { finalize, isObservable } from 'rxjs';
import type { Traffic } from '../../registration/traffic.js';

type Handler = (...args: unknown[]) => Promise<unknown>;

/** The gRPC health service, and a TCP pattern such as `health` or `{ cmd: 'ping' }`. */
const HEALTH_PATTERN = /"service":"(?:grpc\.health\.v1\.)?Health"|^(?:\{"cmd":")?(?:health|ping)(?:"\})?$/;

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
  // It listens already, so it is too late to count its messages.
  if (serversOf(microservice).length > 0) traffic.assumeServed();
  microservice.listen = (callback) => {
    countMessages(microservice, traffic);
    return listen((error, ...rest) => {
      callback(error, ...rest);
      if (!error) events.onListening();
    });
  };
  microservice.close = () => events.beforeClose().then(close);
}

export function serversOf({ server, grpcClient }: Microservice): Server[] {
  return server instanceof Server ? [server] : [...(grpcClient?.http2Servers?.keys() ?? [])];
}

/**
 * Wraps the handlers. A global interceptor would miss messages: Nest gives none to the microservices of a hybrid app, and
 * runs it only after the guards.
 */
function countMessages(microservice: Microservice, traffic: Traffic): void {
  const handlers = microservice.getHandlers?.() ?? new Map<string, Handler>();
  for (const [pattern, handler] of handlers) {
    const isHealthCheck = HEALTH_PATTERN.test(pattern);
    // A broker has no port here. Its messages do not come through Nacos, so they are no reason to wait.
    const begin = (): (() => void) | undefined =>
      serversOf(microservice).length > 0 ? traffic.beginMessage(isHealthCheck) : undefined;
    handlers.set(pattern, counted(handler, begin));
  }
}

function counted(handler: Handler, begin: () => (() => void) | undefined): Handler {
  const wrapper = async (...args: unknown[]): Promise<unknown> => {
    const end = begin();
    if (!end) return handler(...args);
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
