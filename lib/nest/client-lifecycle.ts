import type { OnApplicationBootstrap, OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { NacosClient } from '../client/nacos-client.js';
import { type Wrapper, wrappersIn } from './wrappers.js';

const POLL_MS = 250;

/**
 * Closes a client with its app, and also when one of the app's providers fails to build. Under `abortOnError: false`, and
 * in a test, Nest then gives the host no app to close and calls no hook, so our sockets would keep the process alive. Nest
 * has no public event for it.
 */
export class ClientLifecycle implements OnModuleInit, OnApplicationBootstrap, OnApplicationShutdown {
  private readonly stopWatching: () => void;

  constructor(
    readonly client: NacosClient,
    private readonly modules: ModulesContainer,
  ) {
    const { clock, lifetime } = client.parts.context;
    const notStarted = new Set(wrappersIn(modules));
    this.stopWatching = clock.every(POLL_MS, () => this.watchBuilds(notStarted));
    lifetime.own({ close: this.stopWatching });
  }

  /** From here on the host has an app to close, whatever fails. */
  onModuleInit(): void {
    this.stopWatching();
    if (wrappersIn(this.modules).some(hasStarted)) return;
    this.client.parts.context.log.warn(
      'This release of Nest does not show when a provider fails to build. Under abortOnError: false, the connection to ' +
        'Nacos would then keep the process alive. Upgrade nacos-nest.',
    );
  }

  onApplicationBootstrap(): void {
    this.client.metrics.followProvider();
  }

  /** The last hook, so that config and discovery still work in the host's own teardown. */
  onApplicationShutdown(): Promise<void> {
    return this.client.close();
  }

  /** Follows each provider that Nest has begun to build since the last call. */
  private watchBuilds(notStarted: Set<Wrapper>): void {
    for (const wrapper of [...notStarted].filter(hasStarted)) {
      notStarted.delete(wrapper);
      // The failure of a request-scoped provider is that of one request.
      const isPartOfStart = (): boolean => wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
      // Nest resolves this promise with the error.
      void wrapper.settlementSignal!.asPromise().then((error) => error && isPartOfStart() && this.client.close());
    }
  }
}

function hasStarted({ settlementSignal }: Wrapper): boolean {
  return typeof settlementSignal?.asPromise === 'function';
}
