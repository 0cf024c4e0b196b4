import { BehaviorSubject, type Observable } from 'rxjs';
import type { ClientContext } from '../../common/client-context.js';
import { ServerListManager } from '../../transport/server-list/server-list.manager.js';
import { fixedSource, type ServerSource } from '../../transport/server-list/server-sources.js';
import { addressOf, NO_PORT, type Server } from '../../transport/server-list/server.js';
import { type DetectorRules, FailureDetector } from './failure-detector.js';

/** Who the replicas are and which of them are healthy, as observables. The subclasses say where reports come from. */
export abstract class Membership {
  abstract readonly standalone: boolean;
  abstract readonly self: Server | undefined;
  readonly members: ServerListManager;
  readonly detector: FailureDetector;
  private readonly switchStates = new BehaviorSubject(false);

  readonly healthCheckEnabled$: Observable<boolean> = this.switchStates.asObservable();

  constructor(source: ServerSource, rules: DetectorRules, context: ClientContext) {
    this.detector = new FailureDetector(rules);
    this.members = new ServerListManager(source, context, {
      problemKind: 'replicas',
      isHealthy: (address) => this.detector.isHealthy(address),
    });
    // The first subscriber, so that the detector has followed a new list before anyone else hears of it.
    this.members.servers$.subscribe((servers) => {
      this.detector.setMembers(servers.map(addressOf));
      this.check();
    });
  }

  close(): void {
    this.members.close();
    this.switchStates.complete();
  }

  /** Works out the healthy members anew, and publishes them. */
  check(): void {
    this.detector.check();
    // The pause comes first, so that nobody judges keys that they have only just been given.
    const { enabled } = this.detector.healthCheck;
    if (enabled !== this.switchStates.value) this.switchStates.next(enabled);
    this.members.updateHealthy();
  }
}

const ONLY_MEMBER: Server = Object.freeze({ host: 'localhost', port: NO_PORT });
const NEVER_PAUSED: DetectorRules = { expiryMs: Infinity, stablePeriodMs: -Infinity, threshold: 0 };

/** One member, which owns every key from the start and needs no address. */
export class StandaloneMembership extends Membership {
  readonly standalone = true;
  readonly self = ONLY_MEMBER;

  constructor(context: ClientContext) {
    super(fixedSource([ONLY_MEMBER]), NEVER_PAUSED, context);
    this.members.accept([ONLY_MEMBER]);
    this.detector.record({ address: addressOf(ONLY_MEMBER), weight: 1 });
    this.check();
  }
}
