import type { ClientContext } from '../../common/client-context.js';
import { NacosError } from '../../common/nacos.error.js';
import type { ConfigChange } from '../config.types.js';
import { changesBetween } from '../values/changes.js';
import type { ConfigValues } from '../values/config-values.js';
import type { LiveValues } from './live-values.js';
import { safeMessageOf, UserTask } from './user-code.js';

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
 * each call gets the difference between the values of the last call that succeeded and the current ones.
 */
export class ChangeHandler extends UserTask {
  /** The values that the method knows. */
  private delivered: ConfigValues | undefined;

  constructor(
    private readonly spec: ChangeHandlerSpec,
    private readonly live: LiveValues,
    { problems, lifetime }: ClientContext,
    /** What the object's constructor saw, so that an edit since then is not lost. */
    initial: ConfigValues,
  ) {
    super(spec.name, problems);
    this.delivered = spec.immediate ? undefined : initial;
    lifetime.own(this);
  }

  /** Resolves when the first call, if there is one, has ended. It never rejects. */
  start(): Promise<void> {
    this.live.replaced$.subscribe(() => void this.run());
    return this.run();
  }

  protected describeFailure(): string {
    return `${this.name} failed ${this.delivered ? 'on a config change' : 'at the start'}.`;
  }

  protected async catchUp(): Promise<void> {
    const { prefix, call } = this.spec;
    const [before, after] = [this.delivered, this.live.values];
    if (before === after) return;
    const changes = changesBetween(before, after, prefix);
    try {
      if (!before || changes.length > 0) await call(changes);
    } catch (error) {
      throw new NacosError('CREATE_FAILED', safeMessageOf(error, [before ?? after, after, this.live.values]));
    }
    this.delivered = after;
  }
}
