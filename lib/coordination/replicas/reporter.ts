import type { ClientContext } from '../../common/client-context.js';
import { hasCode, messageOf } from '../../common/nacos.error.js';
import { addressOf, type Server } from '../../transport/server-list/server.js';
import type { FailureDetector } from './failure-detector.js';
import { type Headers, LEAVING, type ReplicaStatus } from './replica-status.js';
import {
  ACCEPTED,
  type ExchangeParts,
  NOT_A_MEMBER,
  StatusExchange,
  type StatusOwner,
  type StatusReply,
  UNSIGNED,
} from './status-exchange.js';

export interface ReporterParts extends ExchangeParts {
  readonly timeoutMs: number;
  /** Whether the members come from Nacos, and it cannot be reached. */
  readonly isListStale: () => boolean;
  readonly context: ClientContext;
}

/** What the reporter reads and updates. */
export interface MemberView {
  readonly detector: FailureDetector;
  members(): readonly Server[];
  /** Works out the healthy members anew, and publishes them. */
  check(): void;
}

/** A silent peer must not hold up a shutdown. */
const GOODBYE_TIMEOUT_MS = 1000;
/** Replicas whose lists exclude each other in a circle would otherwise report without a pause. */
const MAX_EXTRA_ROUNDS_A_PERIOD = 4;
const ADVICE_BY_STATUS = new Map([
  [UNSIGNED, 'Check that replicas.secret is the same on both, and that no middleware or proxy alters the request.'],
  [NOT_A_MEMBER, 'Its members may not include this replica yet.'],
  [404, 'Check that it has the replicas option, in a module of the same name.'],
]);

/** Decides what this replica says of itself, tells the peers, and records what they say. */
export class Reporter implements StatusOwner {
  private readonly exchange: StatusExchange;
  /** The peers that have answered that we are no member. They share all keys without us, so we must claim none. */
  private readonly excludedBy = new Set<string>();
  private wasExcluded = false;
  private extraRounds = 0;
  private weight: number;
  private lastTime = 0;

  constructor(
    private readonly parts: ReporterParts,
    readonly self: Server,
    private readonly view: MemberView,
  ) {
    this.exchange = new StatusExchange(parts, this);
    this.weight = parts.settings.weight;
  }

  get leaving(): boolean {
    return this.weight === LEAVING;
  }

  /** Starts the round of a new report period. */
  tick(): void {
    this.extraRounds = 0;
    this.noteExclusion();
    void this.report();
  }

  /** Checks the heartbeats, then reports to every peer at once. It never rejects. */
  async report(): Promise<void> {
    const { detector } = this.view;
    const peers = this.peers();
    // At the start, or after a stall past the expiry, we know of nobody alive and would claim every key.
    const mustAskFirst = peers.length > 0 && !detector.hasFreshBeat(addressOf(this.self));
    if (mustAskFirst) this.view.check();
    else this.record(this.ownStatus());
    if (!detector.has(addressOf(this.self))) return;
    await Promise.all(peers.map((peer) => this.send(peer, this.parts.timeoutMs)));
    // A peer that excluded us may have expired meanwhile.
    this.announceExclusion();
    if (mustAskFirst) this.record(this.ownStatus());
  }

  /** Gives up our keys, and tells the peers, who would otherwise leave them unserved until the expiry. */
  async leave(): Promise<void> {
    this.weight = LEAVING;
    this.record(this.ownStatus());
    await Promise.all(this.peers().map((peer) => this.send(peer, Math.min(GOODBYE_TIMEOUT_MS, this.parts.timeoutMs))));
  }

  receive(headers: Headers): StatusReply {
    return this.exchange.receive(headers);
  }

  forget(removed: readonly Server[]): void {
    for (const address of removed.map(addressOf)) {
      this.excludedBy.delete(address);
      this.parts.context.problems.resolve(address, 'replicas');
    }
    this.announceExclusion();
  }

  ownStatus(): ReplicaStatus {
    this.lastTime = Math.max(this.lastTime + 1, Date.now());
    const address = addressOf(this.self);
    // While any list leaves us out we serve no key, so the peers must give us none.
    const isMember = this.view.detector.has(address) && this.excludingPeer() === undefined;
    return { address, time: this.lastTime, weight: isMember ? this.weight : LEAVING };
  }

  isPeer(address: string): boolean {
    return address !== addressOf(this.self) && this.view.detector.has(address);
  }

  onPeerStatus(status: ReplicaStatus, listsUs: boolean): void {
    if (listsUs) this.excludedBy.delete(status.address);
    // A peer with no keys of its own, such as one that has no list yet, takes none of ours.
    else if (status.weight !== LEAVING) this.excludedBy.add(status.address);
    this.view.detector.record(status);
    this.announceExclusion();
    this.view.check();
  }

  private peers(): Server[] {
    return this.view.members().filter((member) => addressOf(member) !== addressOf(this.self));
  }

  /** A dead peer's word stops counting, unless our list is stale: replicas that we do not know may have replaced it. */
  private excludingPeer(): string | undefined {
    return [...this.excludedBy].find((address) => this.view.detector.hasFreshBeat(address) || this.parts.isListStale());
  }

  /** The peers should not wait a whole period to hear that we gave up our keys, or want them back. */
  private announceExclusion(): void {
    if (this.noteExclusion() && !this.leaving && ++this.extraRounds <= MAX_EXTRA_ROUNDS_A_PERIOD) void this.report();
  }

  /** Gives up our keys if we are excluded, and tells whether that state is a change. */
  private noteExclusion(): boolean {
    const { problems } = this.parts.context;
    const peer = this.excludingPeer();
    const isChange = this.wasExcluded !== (peer !== undefined);
    this.wasExcluded = peer !== undefined;
    if (peer === undefined) {
      problems.resolve(this, 'replicas', 'No other replica leaves this one out any more.');
    } else {
      this.view.detector.record(this.ownStatus());
      const reason = `This replica owns no key, because the replica ${peer} does not have it among its members.`;
      problems.report(this, { kind: 'replicas', reason });
    }
    return isChange;
  }

  private record(status: ReplicaStatus): void {
    this.view.detector.record(status);
    this.view.check();
  }

  private async send(peer: Server, timeoutMs: number): Promise<void> {
    const address = addressOf(peer);
    try {
      const status = await this.exchange.send(peer, timeoutMs);
      // The exclusion is a problem of its own.
      const isExplained = status === NOT_A_MEMBER && this.wasExcluded;
      if (status === ACCEPTED || isExplained) this.parts.context.problems.resolve(address, 'replicas');
      else this.reportFailure(address, `It answered ${status}. ${ADVICE_BY_STATUS.get(status) ?? ''}`.trim());
    } catch (error) {
      if (!hasCode(error, 'CLOSED')) this.reportFailure(address, messageOf(error));
    }
  }

  /** A failed report never counts against the peer's health: only its silence does. */
  private reportFailure(address: string, why: string): void {
    if (this.leaving || !this.view.detector.has(address)) return;
    const reason = `The replica ${address} did not take our report. ${why}`;
    this.parts.context.problems.report(address, { kind: 'replicas', reason });
  }
}
