import type { ClientContext } from '../../common/client-context.js';
import { hasCode, messageOf } from '../../common/nacos.error.js';
import type { ServerListChange } from '../../transport/server-list/server-list.manager.js';
import { addressOf, type Server } from '../../transport/server-list/server.js';
import { HttpClient } from '../../transport/open-api/http-client.js';
import {
  type Headers,
  LEAVING,
  type MessageKind,
  ReplayGuard,
  type ReplicaStatus,
  StatusCodec,
} from './replica-status.js';
import type { ReplicaManager } from './replica.manager.js';
import type { ReplicaSettings } from './replicas.options.js';

const ACCEPTED = 204;
const MALFORMED = 400;
const UNSIGNED = 401;
const NOT_A_MEMBER = 403;
const MAX_REPLY_BYTES = 1024 * 1024;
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
export class Reporter {
  private readonly codec: StatusCodec;
  private readonly guard: ReplayGuard;
  /** The peers that have answered that we are no member. They share all keys without us, so we must claim none. */
  private readonly excludedBy = new Set<string>();
  private wasExcluded = false;
  private extraRounds = 0;
  private ticksUnlisted = 0;
  private weight: number;
  private readonly address: string;
  /** Not the client for Nacos, whose CA and client certificate are not meant for the peers. */
  private readonly http: HttpClient;

  constructor(
    private readonly settings: ReplicaSettings,
    private readonly manager: ReplicaManager,
    /** Where the list of members comes from. */
    private readonly origin: string,
    private readonly context: ClientContext,
  ) {
    this.address = addressOf(manager.self!);
    this.http = context.lifetime.own(new HttpClient(settings.tls));
    this.codec = new StatusCodec(settings.secret);
    this.guard = new ReplayGuard(settings.expiryMs);
    this.weight = settings.weight;
    manager.members.changes$.subscribe((change) => this.onMembersChanged(change));
  }

  get leaving(): boolean {
    return this.weight === LEAVING;
  }

  /** Starts the round of a new report period. It does not wait, so that a silent peer never delays the next round. */
  tick(): void {
    if (this.leaving) return;
    this.extraRounds = 0;
    this.noteExclusion();
    void this.report();
    this.ticksUnlisted = this.manager.detector.has(this.address) ? 0 : this.ticksUnlisted + 1;
    // Not at the first tick: registering takes a moment, and a drain comes before the close.
    if (this.ticksUnlisted < 2) return;
    const reason = `This replica, ${this.address}, is not in the list from ${this.origin}. It owns no key.`;
    this.context.problems.report(this.manager, { kind: 'replicas', reason });
  }

  /** Gives up our keys, and tells the peers, who would otherwise leave them unserved until the expiry. */
  async leave(): Promise<void> {
    if (this.leaving) return;
    this.weight = LEAVING;
    this.recordOwnStatus();
    await Promise.all(
      this.peers().map((peer) => this.send(peer, Math.min(GOODBYE_TIMEOUT_MS, this.settings.timeoutMs))),
    );
  }

  /** The reply has our own status, so one round tells a newcomer who is alive. */
  receive(headers: Headers): { status: number; headers?: Record<string, string> } {
    const message = this.codec.decode(headers, 'request');
    if (typeof message === 'string') return { status: message === 'unsigned' ? UNSIGNED : MALFORMED };
    const status = this.isPeer(message.address) ? ACCEPTED : NOT_A_MEMBER;
    // A replica reports only to its members, so the sender lists us.
    if (status === ACCEPTED && this.guard.accept(message)) this.onPeerStatus(message, true);
    // A rejection has our status too: a newcomer that we do not list yet must not take us for dead.
    return { status, headers: this.encode(message.challenge, status) };
  }

  /** Checks the heartbeats, then reports to every peer at once. It never rejects. */
  private async report(): Promise<void> {
    const { detector } = this.manager;
    const peers = this.peers();
    // At the start, or after a stall past the expiry, we know of nobody alive and would claim every key.
    const mustAskFirst = peers.length > 0 && !detector.hasFreshBeat(this.address);
    if (mustAskFirst) this.manager.check();
    else this.recordOwnStatus();
    if (!detector.has(this.address)) return;
    await Promise.all(peers.map((peer) => this.send(peer, this.settings.timeoutMs)));
    // A peer that excluded us may have expired meanwhile.
    this.announceExclusion();
    if (mustAskFirst) this.recordOwnStatus();
  }

  private onMembersChanged({ added, removed }: ServerListChange): void {
    for (const address of removed.map(addressOf)) {
      this.excludedBy.delete(address);
      this.context.problems.resolve(address, 'replicas');
    }
    this.announceExclusion();
    if (added.length > 0) void this.report();
    if (this.manager.detector.has(this.address)) this.context.problems.resolve(this.manager, 'replicas');
  }

  private ownStatus(): ReplicaStatus {
    const { address } = this;
    // While any list leaves us out we serve no key, so the peers must give us none.
    const isMember = this.manager.detector.has(address) && this.excludingPeer() === undefined;
    return { address, weight: isMember ? this.weight : LEAVING };
  }

  private isPeer(address: string): boolean {
    return address !== this.address && this.manager.detector.has(address);
  }

  private onPeerStatus(status: ReplicaStatus, listsUs: boolean): void {
    if (listsUs) this.excludedBy.delete(status.address);
    // A peer with no keys of its own, such as one that has no list yet, takes none of ours.
    else if (status.weight !== LEAVING) this.excludedBy.add(status.address);
    this.manager.detector.record(status);
    this.announceExclusion();
    this.manager.check();
  }

  private peers(): Server[] {
    return this.manager.members.getServers().filter((member) => addressOf(member) !== this.address);
  }

  /** A dead peer's word stops counting, unless our list is stale: replicas that we do not know may have replaced it. */
  private excludingPeer(): string | undefined {
    const isListStale = 'service' in this.settings.members && this.context.problems.count('connection') > 0;
    return [...this.excludedBy].find((address) => isListStale || this.manager.detector.hasFreshBeat(address));
  }

  /** The peers should not wait a whole period to hear that we gave up our keys, or want them back. */
  private announceExclusion(): void {
    if (this.noteExclusion() && !this.leaving && ++this.extraRounds <= MAX_EXTRA_ROUNDS_A_PERIOD) void this.report();
  }

  /** Gives up our keys if we are excluded, and tells whether that state is a change. */
  private noteExclusion(): boolean {
    const { problems } = this.context;
    const peer = this.excludingPeer();
    const isChange = this.wasExcluded !== (peer !== undefined);
    this.wasExcluded = peer !== undefined;
    if (peer === undefined) {
      problems.resolve(this, 'replicas', 'No other replica leaves this one out any more.');
    } else {
      this.manager.detector.record(this.ownStatus());
      const reason = `This replica owns no key, because the replica ${peer} does not have it among its members.`;
      problems.report(this, { kind: 'replicas', reason });
    }
    return isChange;
  }

  private recordOwnStatus(): void {
    this.manager.detector.record(this.ownStatus());
    this.manager.check();
  }

  private async send(peer: Server, timeoutMs: number): Promise<void> {
    const address = addressOf(peer);
    try {
      const status = await this.exchange(peer, timeoutMs);
      // The exclusion is a problem of its own.
      const isExplained = status === NOT_A_MEMBER && this.wasExcluded;
      if (status === ACCEPTED || isExplained) this.context.problems.resolve(address, 'replicas');
      else this.reportFailure(address, `It answered ${status}. ${ADVICE_BY_STATUS.get(status) ?? ''}`.trim());
    } catch (error) {
      if (!hasCode(error, 'CLOSED')) this.reportFailure(address, messageOf(error));
    }
  }

  /** Gives the peer's HTTP status. The first request fetches a challenge, and the second answers it. */
  private async exchange(peer: Server, timeoutMs: number): Promise<number> {
    const deadline = performance.now() + timeoutMs;
    const { status, challenge } = await this.post(peer, '', timeoutMs);
    if (status !== ACCEPTED) return status;
    if (challenge === undefined) throw new Error(`Its reply has no valid handshake. ${ADVICE_BY_STATUS.get(UNSIGNED)}`);
    return (await this.post(peer, challenge, Math.max(1, Math.ceil(deadline - performance.now())))).status;
  }

  private async post(peer: Server, echo: string, timeoutMs: number): Promise<{ status: number; challenge?: string }> {
    const scheme = (peer.secure ?? this.manager.self!.secure) ? 'https' : 'http';
    const url = `${scheme}://${addressOf(peer)}${peer.contextPath ?? ''}${this.settings.statusPath}`;
    // Left alone, axios names a form type, which Fastify refuses when the host has turned Nest's parsers off.
    const headers = { ...this.encode(echo, 'request'), 'Content-Type': 'text/plain' };
    const reply = await this.http.send({ method: 'POST', url, headers, timeoutMs, maxReplyBytes: MAX_REPLY_BYTES });
    const message = this.codec.decode(reply.headers, reply.status);
    if (typeof message === 'string') return { status: reply.status };
    if (this.isPeer(message.address) && this.guard.accept(message)) {
      this.onPeerStatus(message, reply.status !== NOT_A_MEMBER);
    }
    return { status: reply.status, challenge: message.challenge };
  }

  private encode(echo: string, kind: MessageKind): Record<string, string> {
    return this.codec.encode({ ...this.ownStatus(), challenge: this.guard.newChallenge(), echo }, kind);
  }

  /** A failed report never counts against the peer's health: only its silence does. */
  private reportFailure(address: string, why: string): void {
    if (this.leaving || !this.manager.detector.has(address)) return;
    const reason = `The replica ${address} did not take our report. ${why}`;
    this.context.problems.report(address, { kind: 'replicas', reason });
  }
}
