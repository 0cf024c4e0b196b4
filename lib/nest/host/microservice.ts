import type { ModulesContainer } from '@nestjs/core';
import { Server } from 'node:net';
import { EMPTY, filter, finalize, isObservable, type Observable } from 'rxjs';
import type { Log } from '../../common/log.js';
import type { Traffic } from '../../registration/traffic.js';

type Handler = (...args: unknown[]) => Promise<unknown>;

const NEEDED_METHODS = ['listen', 'close', 'getHandlers'] as const;
const GRPC_HEALTH_PATTERN = /"service":"(?:grpc\.health\.v1\.)?Health"/;

/** The part of a `@nestjs/microservices` server that we use. That package is not a dependency. */
export interface Microservice {
  listen(callback: (error?: unknown, ...rest: unknown[]) => void): unknown;
  close(): unknown;
  getHandlers(): Map<string, Handler>;
  /** TCP. */
  readonly server?: unknown;
  /** gRPC. Neither Nest nor grpc-js has a public way to the port that was bound. */
  readonly grpcClient?: { readonly http2Servers?: Map<Server, unknown> } | null;
}

export interface MicroserviceEvents {
  onListening(): void;
  beforeClose(): Promise<void>;
}

/** Gives each microservice of the app, now and later. It logs an error for what this release of Nest does not let us see. */
export function findMicroservices(modules: ModulesContainer, log: Log): Observable<Microservice> {
  const advice = 'so it can neither register by itself nor drain. Use Nest 11.2 or later, and the newest nacos-nest.';
  if (typeof modules.getRpcTargetRegistry !== 'function') {
    log.error(`This release of Nest does not list a microservice, ${advice}`);
    return EMPTY;
  }
  const isWatchable = (microservice: Microservice): boolean => {
    const missing = NEEDED_METHODS.find((name) => typeof microservice[name] !== 'function');
    if (missing) log.error(`The server of a microservice has no ${missing}(), ${advice}`);
    return !missing;
  };
  return modules.getRpcTargetRegistry<Microservice>().pipe(filter(isWatchable));
}

/** Nest has no hook for after a microservice listens, and `app.close()` closes it before any hook. So we wrap both. */
export function watchMicroservice(microservice: Microservice, traffic: Traffic, events: MicroserviceEvents): void {
  const listen = microservice.listen.bind(microservice);
  const close = microservice.close.bind(microservice);
  // It listens already, so it is too late to count its messages.
  if (findServers(microservice).length > 0) traffic.noteCall();
  microservice.listen = (callback) => {
    countMessages(microservice, traffic);
    return listen((error, ...rest) => {
      callback(error, ...rest);
      if (!error) events.onListening();
    });
  };
  microservice.close = () => events.beforeClose().then(close);
}

export function findServers({ server, grpcClient }: Microservice): Server[] {
  return server instanceof Server ? [server] : [...(grpcClient?.http2Servers?.keys() ?? [])];
}

/**
 * Wraps the handlers. A global interceptor would miss messages: Nest gives none to the microservices of a hybrid app, and
 * runs it only after the guards.
 */
function countMessages(microservice: Microservice, traffic: Traffic): void {
  const handlers = microservice.getHandlers();
  for (const [pattern, handler] of handlers) {
    if (GRPC_HEALTH_PATTERN.test(pattern) || traffic.isProbeRoute(pattern)) continue;
    const counted: Handler = async (...args) => {
      // A broker has no port here. Its messages do not come through Nacos, so they are no reason to wait.
      const end = findServers(microservice).length > 0 && traffic.beginMessage();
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
    handlers.set(pattern, Object.assign(counted, handler));
  }
}
