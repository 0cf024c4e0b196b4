import { afterSocketPoll, deferred, onAbort } from '../common/waiting.js';

const STEPS = 6;

/**
 * The timeout of a request. It measures how long the server has been silent, so two things do not use it up:
 *
 * - A slow transfer. The count starts again whenever `progress`, a counter that starts at 0, has grown.
 * - A stall of our own event loop. Time is counted in steps, and a late step still counts as one.
 */
export class IdleTimeout {
  private readonly timer: NodeJS.Timeout;
  private lastProgress = 0;
  private idleSteps = 0;
  private stopped = false;

  constructor(
    timeoutMs: number,
    private readonly onTimeout: () => void,
    private readonly progress: () => number = () => 0,
  ) {
    this.timer = setInterval(() => this.step(), Math.ceil(timeoutMs / STEPS));
  }

  stop(): void {
    this.stopped = true;
    clearInterval(this.timer);
  }

  private step(): void {
    if (this.hasProgressed() || ++this.idleSteps < STEPS) return;
    // The reply may be in the socket already: Node runs timers before it reads.
    void afterSocketPoll().then(() => {
      if (this.stopped || this.hasProgressed()) return;
      this.stop();
      this.onTimeout();
    });
  }

  private hasProgressed(): boolean {
    const progress = this.progress();
    if (progress === this.lastProgress) return false;
    this.lastProgress = progress;
    this.idleSteps = 0;
    return true;
  }
}

/** Gives the answer, or `undefined` once the time is up or the signal aborts. */
export function waitForAnswer<T>(answer: Promise<T>, timeoutMs: number, signal: AbortSignal): Promise<T | undefined> {
  const { promise: givenUp, resolve: giveUp } = deferred<undefined>();
  const timeout = new IdleTimeout(timeoutMs, () => giveUp(undefined));
  const stopListening = onAbort(signal, () => giveUp(undefined));
  return Promise.race([answer, givenUp]).finally(() => {
    timeout.stop();
    stopListening();
  });
}
