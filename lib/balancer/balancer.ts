import { NacosError } from '../common/nacos.error.js';
import type { Instance } from '../protocol/instance.js';
import type { Selection } from './selection.js';
import type { CallOutcome, ServicePool } from './service-pool.js';

/** Chooses among the current instances of one service. Get it from `NamingService.balancer`. */
export class Balancer {
  private selection?: Selection;
  /** @internal */
  readonly pool: ServicePool;

  /** @internal */
  constructor(
    selection: Selection,
    private readonly release: () => void,
  ) {
    this.selection = selection;
    this.pool = selection.pool;
  }

  /** Throws `NO_INSTANCE` if none matches. `key` is for a strategy of your own. */
  pick(key?: string): Instance {
    return this.open().pick(key);
  }

  /** For a retry: an instance at none of these addresses, if there is one. */
  pickAnother(tried: readonly Instance[], key?: string): Instance | undefined {
    return this.open().pickAnother(tried, key);
  }

  /** Counts a call as in flight until you give its outcome. This feeds `least-in-flight` and ejection. */
  track(instance: Instance): (outcome: CallOutcome) => void {
    return this.pool.track(instance);
  }

  /** Lets the service go. Needed only where names or filters keep changing: equal balancers share their state. */
  close(): void {
    if (this.selection) this.release();
    this.selection = undefined;
  }

  private open(): Selection {
    if (!this.selection) throw new NacosError('CLOSED', 'The balancer is closed.');
    return this.selection;
  }
}
