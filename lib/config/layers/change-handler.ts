import { CoalescedTask } from '../../common/coalesced-task.js';
import type { ProblemRegistry } from '../../common/problems.js';
import type { ConfigChange } from '../config.types.js';
import { changesBetween } from '../values/changes.js';
import type { ConfigValues } from '../values/config-values.js';
import { namesOf } from '../values/key-path.js';
import type { LiveValues } from './live-values.js';
import { callUserCode, safeMessageOf } from './user-code.js';

export interface ChangeHandlerSpec {
  /** Such as `PoolService.resize`. */
  readonly name: string;
  readonly prefix: string;
  /** The first call is made at the start, with every value as `added`. */
  readonly immediate: boolean;
  readonly call: (changes: readonly ConfigChange[]) => unknown;
}

/**
 * Calls one user's method with the changes below a prefix, one call at a time. Edits do not queue up behind a slow call:
 * the next call gets the difference between the values of the last call and the current ones.
 */
export class ChangeHandler {
  private readonly delivery = new CoalescedTask(() => this.deliver());
  /** The values that the method knows. */
  private delivered: ConfigValues | undefined;
  private isStopped = false;

  constructor(
    private readonly spec: ChangeHandlerSpec,
    private readonly live: LiveValues,
    private readonly problems: ProblemRegistry,
    /** What the object's constructor saw, so that an edit since then is not lost. */
    initial: ConfigValues,
  ) {
    this.delivered = spec.immediate ? undefined : initial;
  }

  /** Resolves when the first call, if there is one, has ended. It never rejects. */
  start(): Promise<void> {
    this.live.replaced$.subscribe({ next: () => void this.delivery.run(), complete: () => (this.isStopped = true) });
    return this.delivery.run();
  }

  private async deliver(): Promise<void> {
    const { name, prefix, call } = this.spec;
    const [before, after] = [this.delivered, this.live.values];
    if (this.isStopped || before === after) return;
    this.delivered = after;
    const changes = before ? changesBetween(before, after, prefix) : allAsAdded(after, prefix);
    if (before && changes.length === 0) return;
    try {
      await callUserCode(name, this.problems, () => call(changes));
      this.problems.resolve(this, 'handler', `${name} works again.`);
    } catch (error) {
      this.problems.report(this, {
        kind: 'handler',
        reason: `${name} failed ${before ? 'on a config change' : 'at the start'}.`,
        note: safeMessageOf(error, [before ?? after, after, this.live.values]),
        level: 'error',
        logAgain: true,
      });
    }
  }
}

function allAsAdded(values: ConfigValues, prefix: string): readonly ConfigChange[] {
  const changes: ConfigChange[] = [];
  values.root.find(namesOf(prefix))?.forEachScalar((scalar, key) => {
    const newValue = values.outputAt(namesOf(key)) ?? values.placeholders.tryResolve(scalar)?.value;
    if (newValue !== undefined) changes.push(Object.freeze({ key, type: 'added', oldValue: undefined, newValue }));
  }, prefix);
  return Object.freeze(changes);
}
