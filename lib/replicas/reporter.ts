import type { ClientContext } from '../common/client-context.js';
import { hasCode, messageOf } from '../common/nacos.error.js';
import { addressOf, type Server } from '../server-list/server.js';
import type { HttpClient } from '../transport/open-api/http-client.js';
import type { Membership } from './membership.js';
import { type Headers, LEAVING, type ReplicaStatus, StatusCodec } from './replica-status.js';
import type { ReplicaSettings } from './replicas.options.js';

export interface ReporterParts {
  readonly settings: ReplicaSettings;
  /** The status route, which is the same on every replica. */
  readonly path: string;
  readonly timeoutMs: number;
  readonly http: HttpClient;
  readonly context: ClientContext;
}

export interface StatusReply {
  readonly status: number;
  readonly headers?: Readonly<Record<string, string>>;
}

/** A silent peer must not hold up a shutdown. */
const GOODBYE_TIMEOUT_MS = 1000;
const MAX_REPLY_BYTES = 1024 * 1024;
const [ACCEPTED, MALFORMED, UNSIGNED, NOT_A_MEMBER] = [204, 400, 401, 403];
const REFUSALS = new Map([
  [UNSIGNED, 'Check that replicas.secret is the same on both, and that no middleware guards the route.'],
  [NOT_A_MEMBER, 'Its members may not include this replica yet.'],
  [404, 'Check that it has the replicas option, in a module of the same name.'],
]);

/** Exchanges statuses with the peers. A reply carries the peer's own, so one round tells a newcomer who is alive. */
export class Reporter {
  private readonly codec: StatusCodec;
  private readonly failing = new Set<string>();
  private weight: number;
  private lastTime = 0;

  constructor(
    private readonly parts: ReporterParts,
    /** Its `secure` is the scheme of the peers that name none. */
    readonly self: Server,
    private readonly membership: Membership,
    private readonly onRecorded: () => void,
  ) {
    this.codec = new StatusCodec(parts.settings.secret);
    this.weight = parts.settings.weight;
  }

  get leaving(): boolean {
    return this.weight === LEAVING;
  }

  /** Checks the heartbeats, then reports to every peer at once. It never rejects. */
  async report(members: readonly Server[]): Promise<void> {
    const own = addressOf(this.self);
    const peers = members.filter((member) => addressOf(member) !== own);
    // At the start, or after a stall past the expiry, we know of nobody alive and would claim every key.
    const mustAskFirst = peers.length > 0 && !this.membership.hasFreshBeat(own);
    if (mustAskFirst) this.onRecorded();
    else this.record(this.ownStatus());
    if (!this.membership.has(own)) return;
    await Promise.all(peers.map((peer) => this.send(peer, this.parts.timeoutMs)));
    if (mustAskFirst) this.record(this.ownStatus());
  }

  /** Gives up our keys, and tells the peers, who would otherwise leave them unserved until the expiry. */
  async leave(members: readonly Server[]): Promise<void> {
    this.weight = LEAVING;
    this.record(this.ownStatus());
    const peers = members.filter((member) => addressOf(member) !== addressOf(this.self));
    await Promise.all(peers.map((peer) => this.send(peer, Math.min(GOODBYE_TIMEOUT_MS, this.parts.timeoutMs))));
  }

  receive(headers: Headers): StatusReply {
    const status = this.codec.decode(headers);
    if (typeof status === 'string') return { status: status === 'unsigned' ? UNSIGNED : MALFORMED };
    // Also with a refusal: a newcomer that we do not list yet must not take us for dead.
    return { status: this.accept(status) ? ACCEPTED : NOT_A_MEMBER, headers: this.codec.encode(this.ownStatus()) };
  }

  forget(removed: readonly Server[]): void {
    for (const member of removed) this.failing.delete(addressOf(member));
  }

  private accept(status: ReplicaStatus): boolean {
    const isPeer = status.address !== addressOf(this.self) && this.membership.has(status.address);
    if (isPeer) this.record(status);
    return isPeer;
  }

  private record(status: ReplicaStatus): void {
    this.membership.record(status);
    this.onRecorded();
  }

  private ownStatus(): ReplicaStatus {
    this.lastTime = Math.max(this.lastTime + 1, Date.now());
    const address = addressOf(this.self);
    // While our own list leaves us out we serve no key, so the peers must give us none.
    return { address, time: this.lastTime, weight: this.membership.has(address) ? this.weight : LEAVING };
  }

  private async send(peer: Server, timeoutMs: number): Promise<void> {
    const { http, path } = this.parts;
    const address = addressOf(peer);
    const url = `${(peer.secure ?? this.self.secure) ? 'https' : 'http'}://${address}${peer.contextPath ?? ''}${path}`;
    // Left alone, axios names a form type, which Fastify refuses when the host has turned Nest's parsers off.
    const headers = { ...this.codec.encode(this.ownStatus()), 'Content-Type': 'text/plain' };
    try {
      const reply = await http.send({ method: 'POST', url, headers, timeoutMs, maxReplyBytes: MAX_REPLY_BYTES });
      const status = this.codec.decode(reply.headers);
      if (typeof status !== 'string') this.accept(status);
      if (reply.status === ACCEPTED) this.failing.delete(address);
      else this.complain(address, `It answered ${reply.status}. ${REFUSALS.get(reply.status) ?? ''}`.trim());
    } catch (error) {
      if (!hasCode(error, 'CLOSED')) this.complain(address, messageOf(error));
    }
  }

  /** Once for each run of failures. They never count against the peer: only its silence does. */
  private complain(address: string, why: string): void {
    if (this.leaving || this.failing.has(address) || !this.membership.has(address)) return;
    this.failing.add(address);
    this.parts.context.log.warn(`The replica ${address} did not take our report. ${why}`);
  }
}
