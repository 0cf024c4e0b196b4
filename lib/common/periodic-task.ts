import { hasCode, messageOf } from './nacos.error.js';
import type { ProblemRegistry } from './problems.js';

/** Work to repeat at a fixed period. A tick is skipped while the last one is still running. */
export class PeriodicTask {
  private timer?: NodeJS.Timeout;
  private isRunning = false;

  constructor(
    private readonly problems: ProblemRegistry,
    /** Starts the sentence "… failed". */
    private readonly description: string,
    private readonly work: () => unknown,
  ) {}

  /** Ticks on a timer of its own, which does not keep the process alive. It does nothing if it has started already. */
  start(periodMs: number): this {
    this.timer ??= setInterval(() => void this.tick(), periodMs).unref();
    return this;
  }

  /** It never rejects: a failure is a problem until a tick succeeds. */
  async tick(): Promise<void> {
    if (this.isRunning) return;
    this.isRunning = true;
    try {
      await this.work();
      this.problems.resolve(this, 'job');
    } catch (error) {
      // The connection reports its own outages.
      if (hasCode(error, 'UNAVAILABLE', 'CLOSED')) return;
      const reason = `${this.description} failed, and will be tried again: ${messageOf(error)}`;
      this.problems.report(this, { kind: 'job', reason });
    } finally {
      this.isRunning = false;
    }
  }

  /** It may be started again. */
  close(): void {
    clearInterval(this.timer);
    this.timer = undefined;
    this.problems.resolve(this, 'job');
  }
}
