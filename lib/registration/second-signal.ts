import { afterSocketPoll } from '../common/waiting.js';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** One Ctrl-C or `systemctl stop` can arrive twice: directly, and passed on by npm or the Nest CLI. */
const DUPLICATE_MS = 250;

/** Notices a signal that comes during the drain, after the one that began it. Nest ignores such signals. */
export class SecondSignal {
  private readonly controller = new AbortController();
  /** While it is set, a signal counts as a duplicate of the first. */
  private duplicateTimer?: NodeJS.Timeout;

  readonly received: AbortSignal = this.controller.signal;

  constructor() {
    // Where the app has no handler, the signal ends the process, and a handler of ours would prevent that.
    for (const signal of STOP_SIGNALS)
      if (process.listenerCount(signal) > 0) process.prependListener(signal, this.onSignal);
    this.restart();
  }

  /** Treats the signals that arrive now as the first one. The drain may have begun earlier, with no signal. */
  restart(): void {
    clearTimeout(this.duplicateTimer);
    const timer = setTimeout(() => {
      // After a stall, a duplicate may be waiting unread.
      void afterSocketPoll().then(() => {
        if (this.duplicateTimer === timer) this.duplicateTimer = undefined;
      });
    }, DUPLICATE_MS);
    this.duplicateTimer = timer.unref();
  }

  close(): void {
    clearTimeout(this.duplicateTimer);
    for (const signal of STOP_SIGNALS) process.removeListener(signal, this.onSignal);
  }

  /** If this signal makes Nest close the app, `restart()` is called before the check. */
  private readonly onSignal = (): void => {
    setImmediate(() => {
      if (!this.duplicateTimer) this.controller.abort();
    });
  };
}
