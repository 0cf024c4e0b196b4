import type { ClientContext } from '../../common/client-context.js';
import { hasCode, messageOf } from '../../common/nacos.error.js';
import { addressOf, type Server } from '../../transport/server-list/server.js';
import type { HttpClient } from '../../transport/open-api/http-client.js';
import type { Membership } from './membership.js';
import {
  type Headers,
  LEAVING,
  type MessageKind,
  ReplayGuard,
  type ReplicaStatus,
  StatusCodec,
} from './replica-status.js';
import type { ReplicaSettings } from './replicas.options.js';

export interface ReporterParts {
  readonly settings: ReplicaSettings;
  /** The status route, which is the same on every replica. */
  readonly path: string;
  readonly http: HttpClient;
  readonly timeoutMs: number;
  readonly context: ClientContext;
}

export interface StatusReply {
  readonly status: number;
  readonly headers?: Readonly<Record<string, string>>;
}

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
  private weight: number;

  constructor(
    private readonly parts: ReporterParts,
    /** Its `secure` is the scheme of the peers that name none. */
    readonly self: Server,
    private readonly membership: Membership,
  ) {
    this.codec = new StatusCodec(parts.settings.secret);
    this.guard = new ReplayGuard(parts.settings.expiryMs);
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
    const { detector } = this.membership;
    const peers = this.peers();
    // At the start, or after a stall past the expiry, we know of nobody alive and would claim every key.
    const mustAskFirst = peers.length > 0 && !detector.hasFreshBeat(addressOf(this.self));
    if (mustAskFirst) this.membership.check();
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

  /** The reply has our own status, so one round tells a newcomer who is alive. */
  receive(headers: Headers): StatusReply {
    const message = this.codec.decode(headers, 'request');
    if (typeof message === 'string') return { status: message === 'unsigned' ? UNSIGNED : MALFORMED };
    const status = this.isPeer(message.address) ? ACCEPTED : NOT_A_MEMBER;
    // A replica reports only to its members, so the sender lists us.
    if (status === ACCEPTED && this.guard.accept(message)) this.onPeerStatus(message, true);
    // A rejection has our status too: a newcomer that we do not list yet must not take us for dead.
    return { status, headers: this.encode(message.challenge, status) };
  }

  forget(removed: readonly Server[]): void {
    for (const address of removed.map(addressOf)) {
      this.excludedBy.delete(address);
      this.parts.context.problems.resolve(address, 'replicas');
    }
    this.announceExclusion();
  }

  private ownStatus(): ReplicaStatus {
    const address = addressOf(this.self);
    // While any list leaves us out we serve no key, so the peers must give us none.
    const isMember = this.membership.detector.has(address) && this.excludingPeer() === undefined;
    return { address, weight: isMember ? this.weight : LEAVING };
  }

  private isPeer(address: string): boolean {
    return address !== addressOf(this.self) && this.membership.detector.has(address);
  }

  private onPeerStatus(status: ReplicaStatus, listsUs: boolean): void {
    if (listsUs) this.excludedBy.delete(status.address);
    // A peer with no keys of its own, such as one that has no list yet, takes none of ours.
    else if (status.weight !== LEAVING) this.excludedBy.add(status.address);
    this.membership.detector.record(status);
    this.announceExclusion();
    this.membership.check();
  }

  private peers(): Server[] {
    return this.membership.members.getServers().filter((member) => addressOf(member) !== addressOf(this.self));
  }

  /** A dead peer's word stops counting, unless our list is stale: replicas that we do not know may have replaced it. */
  private excludingPeer(): string | undefined {
    const { settings, context } = this.parts;
    const isListStale = 'service' in settings.members && context.problems.count('connection') > 0;
    return [...this.excludedBy].find((address) => isListStale || this.membership.detector.hasFreshBeat(address));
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
      this.membership.detector.record(this.ownStatus());
      const reason = `This replica owns no key, because the replica ${peer} does not have it among its members.`;
      problems.report(this, { kind: 'replicas', reason });
    }
    return isChange;
  }

  private record(status: ReplicaStatus): void {
    this.membership.detector.record(status);
    this.membership.check();
  }

  private async send(peer: Server, timeoutMs: number): Promise<void> {
    const address = addressOf(peer);
    try {
      const status = await this.exchange(peer, timeoutMs);
      // The exclusion is a problem of its own.
      const isExplained = status === NOT_A_MEMBER && this.wasExcluded;
      if (status === ACCEPTED || isExplained) this.parts.context.problems.resolve(address, 'replicas');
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
    const { http, path } = this.parts;
    const scheme = (peer.secure ?? this.self.secure) ? 'https' : 'http';
    const url = `${scheme}://${addressOf(peer)}${peer.contextPath ?? ''}${path}`;
    // Left alone, axios names a form type, which Fastify refuses when the host has turned Nest's parsers off.
    const headers = { ...this.encode(echo, 'request'), 'Content-Type': 'text/plain' };
    const reply = await http.send({ method: 'POST', url, headers, timeoutMs, maxReplyBytes: MAX_REPLY_BYTES });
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
    if (this.leaving || !this.membership.detector.has(address)) return;
    const reason = `The replica ${address} did not take our report. ${why}`;
    this.parts.context.problems.report(address, { kind: 'replicas', reason });
  }
}
