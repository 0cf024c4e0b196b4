import type { Log } from '../../common/log.js';
import { messageOf } from '../../common/nacos.error.js';
import type { ConfigChange } from '../config.types.js';
import { redact } from '../redact.js';
import { changesBetween } from '../values/changes.js';
import type { ConfigValues } from '../values/config-values.js';
import type { LiveValues } from './live-values.js';

const STUCK_AFTER_MS = 10_000;

/**
 * Calls one user's method with the changes below a prefix, one call at a time. Nothing queues up behind a slow call: the
 * next one gets the difference from the values that the method last heard of.
 */
export class ChangeHandler {
  private calledAt?: number;
  private reportedStuck = false;
  private stopped = false;

  constructor(
    /** Such as `PoolService.resize`. */
    private readonly name: string,
    private readonly prefix: string,
    private readonly method: (changes: readonly ConfigChange[]) => unknown,
    private readonly live: LiveValues,
    private heardOf: ConfigValues,
    private readonly log: Log,
  ) {}

  start(): void {
    this.live.stepped$.subscribe({ next: () => this.wake(), complete: () => (this.stopped = true) });
    this.wake();
  }

  private wake(): void {
    if (this.calledAt === undefined) return void this.catchUp();
    if (this.reportedStuck || performance.now() - this.calledAt < STUCK_AFTER_MS) return;
    this.reportedStuck = true;
    this.log.warn(`${this.name} has not finished with an earlier config change, and hears of no other until it does.`);
  }

  private async catchUp(): Promise<void> {
    while (this.heardOf !== this.live.values && !this.stopped) {
      const changes = changesBetween(this.heardOf, this.live.values, this.prefix);
      this.heardOf = this.live.values;
      if (changes.length === 0) continue;
      this.calledAt = performance.now();
      this.reportedStuck = false;
      try {
        await this.method(changes);
      } catch (error) {
        const values = changes.flatMap(({ oldValue = '', newValue = '' }) => [oldValue, newValue].map(String));
        this.log.error(`${this.name} failed on a config change: ${redact(messageOf(error), values)}`);
      }
    }
    this.calledAt = undefined;
  }
}
