import { detached } from './detached.js';
import { type Deferred, deferred } from './waiting.js';

/** Work that runs once at a time. All requests that come during a run share the one run that follows it. */
export class CoalescedTask {
  private next?: Deferred<void>;
  isRunning = false;

  constructor(private readonly work: () => void | Promise<void>) {}

  /** Whether a request has come since the present run began, so that its result may be out of date. */
  get isOutdated(): boolean {
    return this.next !== undefined;
  }

  /** Starts at once if nothing runs. Gives the outcome of a run that began after this call. */
  run(): Promise<void> {
    const { promise } = (this.next ??= deferred());
    if (!this.isRunning) void detached(() => this.runWhileRequested());
    return promise;
  }

  private async runWhileRequested(): Promise<void> {
    this.isRunning = true;
    for (let outcome = this.next; outcome; outcome = this.next) {
      this.next = undefined;
      try {
        await this.work();
        outcome.resolve();
      } catch (error) {
        outcome.reject(error);
      }
    }
    this.isRunning = false;
  }
}
