import { addressOf, type Server } from '../../transport/server-list/server.js';
import type { HttpClient } from '../../transport/open-api/http-client.js';
import { ReplayGuard } from './replay-guard.js';
import { type Headers, type MessageKind, type ReplicaStatus, StatusCodec } from './replica-status.js';
import type { ReplicaSettings } from './replicas.options.js';

export interface ExchangeParts {
  readonly settings: ReplicaSettings;
  /** The status route, which is the same on every replica. */
  readonly path: string;
  readonly http: HttpClient;
}

/** This replica's side of an exchange. */
export interface StatusOwner {
  /** Its `secure` is the scheme of the peers that name none. */
  readonly self: Server;
  ownStatus(): ReplicaStatus;
  isPeer(address: string): boolean;
  /** Gets each signed, recent status of a peer once. `listsUs`: that peer has this replica among its members. */
  onPeerStatus(status: ReplicaStatus, listsUs: boolean): void;
}

export interface StatusReply {
  readonly status: number;
  readonly headers?: Readonly<Record<string, string>>;
}

export const ACCEPTED = 204;
export const UNSIGNED = 401;
export const NOT_A_MEMBER = 403;
const MALFORMED = 400;
const MAX_REPLY_BYTES = 1024 * 1024;

/** Both ends of the status route. A reply carries the peer's own status, so one round tells a newcomer who is alive. */
export class StatusExchange {
  private readonly codec: StatusCodec;
  private readonly guard: ReplayGuard;

  constructor(
    private readonly parts: ExchangeParts,
    private readonly owner: StatusOwner,
  ) {
    this.codec = new StatusCodec(parts.settings.secret);
    this.guard = new ReplayGuard(parts.settings.expiryMs);
  }

  /** Gives the peer's HTTP status. The first request fetches a challenge, and the second answers it. */
  async send(peer: Server, timeoutMs: number): Promise<number> {
    const deadline = performance.now() + timeoutMs;
    const { status, challenge } = await this.post(peer, '', timeoutMs);
    // Version 0.1 gives no challenge, and has believed the first request.
    if (status !== ACCEPTED || challenge === undefined) return status;
    return (await this.post(peer, challenge, Math.max(1, Math.ceil(deadline - performance.now())))).status;
  }

  receive(headers: Headers): StatusReply {
    const message = this.codec.decode(headers, 'request');
    if (typeof message === 'string') return { status: message === 'unsigned' ? UNSIGNED : MALFORMED };
    const status = this.owner.isPeer(message.address) ? ACCEPTED : NOT_A_MEMBER;
    // A replica reports only to its members, so the sender lists us.
    if (status === ACCEPTED && this.guard.admit(message, 'request')) this.owner.onPeerStatus(message, true);
    // A rejection has our status too: a newcomer that we do not list yet must not take us for dead.
    return { status, headers: this.encode(message.handshake?.challenge ?? '', status) };
  }

  private async post(peer: Server, echo: string, timeoutMs: number): Promise<{ status: number; challenge?: string }> {
    const { http, path } = this.parts;
    const scheme = (peer.secure ?? this.owner.self.secure) ? 'https' : 'http';
    const url = `${scheme}://${addressOf(peer)}${peer.contextPath ?? ''}${path}`;
    // Left alone, axios names a form type, which Fastify refuses when the host has turned Nest's parsers off.
    const headers = { ...this.encode(echo, 'request'), 'Content-Type': 'text/plain' };
    const reply = await http.send({ method: 'POST', url, headers, timeoutMs, maxReplyBytes: MAX_REPLY_BYTES });
    const message = this.codec.decode(reply.headers, reply.status);
    if (typeof message === 'string') return { status: reply.status };
    if (this.owner.isPeer(message.address) && this.guard.admit(message, 'reply')) {
      this.owner.onPeerStatus(message, reply.status !== NOT_A_MEMBER);
    }
    return { status: reply.status, challenge: message.handshake?.challenge };
  }

  private encode(echo: string, kind: MessageKind): Record<string, string> {
    return this.codec.encode(this.owner.ownStatus(), { challenge: this.guard.newChallenge(), echo }, kind);
  }
}
