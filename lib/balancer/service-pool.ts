import { Subject, type Subscription } from 'rxjs';
import type { Log } from '../common/log.js';
import { closedError } from '../common/nacos.error.js';
import { authorityOf, type Instance } from '../protocol/instance.js';
import type { ServiceDirectory } from '../naming/service-directory.js';
import type { BalancingOptions } from './balancer.options.js';

/** `ignored` is for a call that says nothing of the instance, such as a cancelled one. */
export type CallOutcome = 'ok' | 'failed' | 'ignored';

/** What our own calls have shown of one address. */
interface Standing {
  inFlight: number;
  failuresInARow: number;
  ejectionsInARow: number;
  /** Set while the address is left out. A timer, so that a pick never reads the clock. */
  comeback?: NodeJS.Timeout;
}

const MAX_DOUBLINGS = 3;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** The instances of one service and how our calls to them fare, shared by all its balancers. */
export class ServicePool {
  private listed?: readonly Instance[];
  private byAddress = new Map<string, Standing>();
  private byInstance = new Map<Instance, Standing>();
  private readonly following: Subscription;

  /** Fires when the instances to choose from may have changed. */
  readonly changed$ = new Subject<void>();

  constructor(
    readonly id: string,
    private readonly directory: ServiceDirectory,
    private readonly settings: Required<BalancingOptions>,
    private readonly log: Log,
  ) {
    this.following = directory.follow(id).subscribe(({ instances }) => this.accept(instances));
  }

  get isLoaded(): boolean {
    return this.listed !== undefined;
  }

  get instances(): readonly Instance[] {
    if (this.following.closed) throw closedError();
    return this.listed ?? [];
  }

  /** Waits for the first list. Unlike following, it fails when Nacos refuses or is down with no copy here. */
  async load(): Promise<void> {
    const { instances } = await this.directory.lookUp(this.id, false);
    if (!this.listed) this.accept(instances);
  }

  readonly inFlightAt = (instance: Instance): number => this.standingOf(instance)?.inFlight ?? 0;

  isEjected(instance: Instance): boolean {
    return this.standingOf(instance)?.comeback !== undefined;
  }

  track(instance: Instance): (outcome: CallOutcome) => void {
    let standing = this.standingOf(instance);
    if (standing) standing.inFlight++;
    const ejectionAtStart = standing?.comeback;
    return (outcome) => {
      if (!standing) return;
      standing.inFlight--;
      // A call from before the instance was left out is old news.
      const isNews = !standing.comeback || standing.comeback === ejectionAtStart;
      if (isNews && outcome === 'ok') this.pardon(standing);
      if (isNews && outcome === 'failed') this.blame(instance, standing);
      standing = undefined;
    };
  }

  close(): void {
    this.following.unsubscribe();
    this.accept([]);
  }

  private standingOf(instance: Instance): Standing | undefined {
    return this.byInstance.get(instance) ?? this.byAddress.get(authorityOf(instance));
  }

  private accept(instances: readonly Instance[]): void {
    if (instances === this.listed) return;
    const before = this.byAddress;
    this.listed = instances;
    this.byAddress = new Map();
    this.byInstance = new Map();
    for (const instance of instances) {
      const address = authorityOf(instance);
      const known = this.byAddress.get(address) ?? before.get(address);
      const standing = known ?? { inFlight: 0, failuresInARow: 0, ejectionsInARow: 0 };
      this.byAddress.set(address, standing);
      this.byInstance.set(instance, standing);
    }
    for (const [address, { comeback }] of before) if (!this.byAddress.has(address)) clearTimeout(comeback);
    this.changed$.next();
  }

  private pardon(standing: Standing): void {
    standing.failuresInARow = standing.ejectionsInARow = 0;
    if (standing.comeback) this.readmit(standing);
  }

  private blame(instance: Instance, standing: Standing): void {
    const { ejectAfterFailures, ejectionMs } = this.settings;
    if (ejectAfterFailures === 0 || ++standing.failuresInARow < ejectAfterFailures) return;
    if (standing.comeback || this.standingOf(instance) !== standing) return;
    const forMs = Math.min(MAX_TIMER_MS, ejectionMs * 2 ** Math.min(standing.ejectionsInARow++, MAX_DOUBLINGS));
    const failed = `${standing.failuresInARow} calls in a row to ${this.id} at ${authorityOf(instance)} failed`;
    const message = `${failed}. It gets none for ${forMs / 1000} s, unless no other instance can.`;
    if (standing.ejectionsInARow === 1) this.log.warn(message);
    else this.log.debug(message);
    standing.comeback = setTimeout(() => this.readmit(standing), forMs).unref();
    this.changed$.next();
  }

  private readmit(standing: Standing): void {
    clearTimeout(standing.comeback);
    standing.comeback = undefined;
    this.changed$.next();
  }
}
