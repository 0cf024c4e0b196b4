import type { ModulesContainer } from '@nestjs/core';
import type { ClientContext } from '../common/client-context.js';
import { PeriodicTask } from '../common/periodic-task.js';
import { type Wrapper, wrappersIn } from './wrappers.js';

const POLL_MS = 250;

/**
 * Notices that one of the app's providers has failed to build. Under `abortOnError: false`, and in a test, Nest then gives
 * the host no app to close and calls no hook, so our sockets would keep the process alive. Nest has no public event for it.
 */
export class StartWatcher {
  private readonly notStarted: Set<Wrapper>;
  private readonly task: PeriodicTask;
  private readonly stopTimer: () => void;

  constructor(
    private readonly modules: ModulesContainer,
    private readonly context: ClientContext,
    private readonly onFailure: () => void,
  ) {
    this.notStarted = new Set(wrappersIn(modules));
    this.task = new PeriodicTask(context.problems, 'Watching the start', () => this.poll());
    this.stopTimer = context.clock.every(POLL_MS, () => void this.task.tick());
  }

  close(): void {
    this.stopTimer();
    this.task.close();
  }

  /** Call it once the providers are built. By then, Nest must have left a signal on some of them. */
  checkSupport(): void {
    if (wrappersIn(this.modules).some(({ settlementSignal }) => typeof settlementSignal?.asPromise === 'function'))
      return;
    this.context.log.warn(
      'This release of Nest does not show when a provider fails to build. Under abortOnError: false, the connection to ' +
        'Nacos would then keep the process alive. Upgrade nacos-nest.',
    );
  }

  /** Follows each provider that Nest has begun to build since the last call. */
  private poll(): void {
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
