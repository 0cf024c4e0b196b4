import type { AbstractHttpAdapter, HttpAdapterHost } from '@nestjs/core';
import type { EventEmitter } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { CallContext } from '../../discovery/balancer/call-context.js';

type Next = () => void;

interface Fastify {
  addHook(name: 'onRequest', hook: (request: { raw: IncomingMessage }, reply: unknown, next: Next) => void): void;
}

/**
 * Runs each HTTP request in its own call context, before all the app's middleware. It does nothing unless lanes or
 * propagation are on.
 */
export class ContextHook {
  constructor(
    private readonly context: CallContext,
    adapterHost: HttpAdapterHost,
  ) {
    // It fires at once if the adapter is there. A testing module gets it after its providers are built.
    adapterHost.init$.subscribe(() => this.install(adapterHost.httpAdapter));
  }

  private install(adapter: AbstractHttpAdapter | undefined): void {
    if (!adapter || !this.context.isInUse) return;
    if (adapter.getType() === 'fastify') {
      adapter.getInstance<Fastify>().addHook('onRequest', ({ raw }, _reply, next) => this.enter(raw, next));
    } else {
      adapter.use((request: IncomingMessage, _response: unknown, next: Next) => this.enter(request, next));
    }
  }

  private enter(request: IncomingMessage, next: Next): void {
    // A body arrives in the context of its connection. Parsers such as multer go on from its events.
    const emit: EventEmitter['emit'] = request.emit.bind(request);
    // V8 takes a function literal that is assigned to a member for long-lived, and would keep the whole request with it.
    const emitInContext = (event: string, ...args: unknown[]): boolean =>
      this.context.run(request.headers, () => emit(event, ...args));
    request.emit = emitInContext;
    this.context.run(request.headers, next);
  }
}
