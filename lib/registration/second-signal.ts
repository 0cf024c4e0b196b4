import { afterSocketPoll } from '../common/waiting.js';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** One Ctrl-C or `systemctl stop` can arrive twice: directly, and passed on by npm or the Nest CLI. */
const DUPLICATE_MS = 250;

/** Notices a signal that comes during the drain, after the one that began it. Nest ignores such signals. */
export class SecondSignal {
  private readonly controller = new AbortController();
  /** Set while a signal would still be taken for the first. */
  private quietTimer?: NodeJS.Timeout;

  readonly received: AbortSignal = this.controller.signal;

  constructor() {
    // Where the app has no handler, the signal ends the process, and a handler of ours would prevent that.
    for (const signal of STOP_SIGNALS)
      if (process.listenerCount(signal) > 0) process.prependListener(signal, this.hear);
    this.restart();
  }

  /** Takes the signals of this moment for the first. The drain may have begun earlier, with no signal. */
  restart(): void {
    clearTimeout(this.quietTimer);
    const timer = setTimeout(() => {
      // After a stall, a duplicate may be waiting unread.
      void afterSocketPoll().then(() => this.quietTimer === timer && (this.quietTimer = undefined));
    }, DUPLICATE_MS);
    this.quietTimer = timer.unref();
  }

  close(): void {
    clearTimeout(this.quietTimer);
    for (const signal of STOP_SIGNALS) process.removeListener(signal, this.hear);
  }

  /** If this signal makes Nest close the app, `restart()` is called before the check. */
  private readonly hear = (): void => void setImmediate(() => this.quietTimer ?? this.controller.abort());
}
