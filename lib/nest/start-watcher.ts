import type { ModulesContainer } from '@nestjs/core';
import type { Log } from '../common/log.js';
import { type Wrapper, wrappersIn } from './wrappers.js';

/**
 * Notices that one of the app's providers has failed to build. Under `abortOnError: false`, and in a test, Nest then gives
 * the host no app to close and calls no hook, so our sockets would keep the process alive. Nest has no public event for it.
 */
export class StartWatcher {
  private readonly notStarted: Set<Wrapper>;

  constructor(
    private readonly modules: ModulesContainer,
    private readonly onFailure: () => void,
  ) {
    this.notStarted = new Set(wrappersIn(modules));
  }

  /** Call it once the providers are built. By then, Nest must have left a signal on some of them. */
  check(log: Log): void {
    if (wrappersIn(this.modules).some(({ settlementSignal }) => typeof settlementSignal?.asPromise === 'function'))
      return;
    log.warn(
      'This release of Nest does not show when a provider fails to build. Under abortOnError: false, the connection to ' +
        'Nacos would then keep the process alive. Upgrade nacos-nest.',
    );
  }

  /** Follows each provider that Nest has begun to build since the last call. */
  poll(): void {
    for (const wrapper of this.notStarted) {
      if (!wrapper.settlementSignal?.asPromise) continue;
      this.notStarted.delete(wrapper);
      // The failure of a request-scoped provider is that of one request.
      const isPartOfStart = (): boolean => wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
      // Nest resolves this promise with the error.
      void wrapper.settlementSignal.asPromise().then((error) => error && isPartOfStart() && this.onFailure());
    }
  }
}
