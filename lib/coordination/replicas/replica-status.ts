import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';
import { BoundedMap } from '../../common/bounded-map.js';
import { hideFields } from '../../common/hide-fields.js';

// A report and its reply are three headers with no body, so that the route needs none of the host's parsers:
//
//   nacos-replica-status: unknown#10.0.0.1:3000#01700000000000#4    (site, address, 0 and the sender's time, weight)
//   nacos-replica-signature: HMAC of the status
//   nacos-replica-handshake: CHALLENGE#ECHO#HMAC of four lines: the status, the challenge, the echo, the MessageKind
//
// An HMAC is SHA-256 under the secret, in hex, so the secret itself is never sent. Each message has a new challenge. Its
// status counts only if it echoes a recent challenge of the receiver, so a recorded message is useless and clocks need not
// agree. A report is therefore two requests: the first has an empty echo, and only fetches a challenge.

/** What a replica says of itself. */
export interface ReplicaStatus {
  readonly address: string;
  /** `LEAVING`, or from 1 to `MAX_WEIGHT`. */
  readonly weight: number;
}

export interface StatusMessage extends ReplicaStatus {
  /** For the other side to echo in its next message. */
  readonly challenge: string;
  readonly echo: string;
}

/** A request, or a reply with this HTTP status. It is signed, so that neither can be passed off as another. */
export type MessageKind = 'request' | number;

export type Headers = Readonly<Record<string, string | string[] | undefined>>;

export const LEAVING = 0;
export const MAX_WEIGHT = 10_000;

const STATUS_HEADER = 'nacos-replica-status';
const SIGNATURE_HEADER = 'nacos-replica-signature';
const HANDSHAKE_HEADER = 'nacos-replica-handshake';
/** Nacos counts only the members of this site. */
const SITE = 'unknown';
const STATUS = new RegExp(`^${SITE}#([\\w.:[\\]-]{1,270})#\\d{1,15}#(\\d{1,5})$`);
/** Peers are remembered after they leave the list, since their addresses can return to it. */
const MAX_REMEMBERED_PEERS = 1000;

export class StatusCodec {
  constructor(private readonly secret: string) {
    hideFields(this);
  }

  encode({ address, weight, challenge, echo }: StatusMessage, kind: MessageKind): Record<string, string> {
    const text = [SITE, address, `0${Date.now()}`, weight].join('#');
    return {
      [STATUS_HEADER]: text,
      [SIGNATURE_HEADER]: this.sign(text),
      [HANDSHAKE_HEADER]: [challenge, echo, this.sign(text, challenge, echo, kind)].join('#'),
    };
  }

  decode(headers: Headers, kind: MessageKind): StatusMessage | 'unsigned' | 'malformed' {
    const { [STATUS_HEADER]: text, [SIGNATURE_HEADER]: signature, [HANDSHAKE_HEADER]: handshake } = headers;
    if (typeof text !== 'string' || !isSame(signature, this.sign(text))) return 'unsigned';
    const [challenge = '', echo = ''] = String(handshake).split('#');
    if (!isSame(handshake, [challenge, echo, this.sign(text, challenge, echo, kind)].join('#'))) return 'unsigned';
    const [, address, weight] = STATUS.exec(text) ?? [];
    return address && Number(weight) <= MAX_WEIGHT ? { address, weight: Number(weight), challenge, echo } : 'malformed';
  }

  private sign(...lines: (string | number)[]): string {
    return createHmac('sha256', this.secret).update(lines.join('\n')).digest('hex');
  }
}

function isSame(header: unknown, expected: string): boolean {
  const [given, wanted] = [Buffer.from(typeof header === 'string' ? header : ''), Buffer.from(expected)];
  return given.length === wanted.length && timingSafeEqual(given, wanted);
}

/** A challenge names this process and a moment of its own clock. So it needs no storage, and fits no other replica. */
export class ReplayGuard {
  private readonly prefix = `${randomUUID()}:`;
  /** By peer: when we issued the newest challenge that it has echoed. */
  private readonly echoed = new BoundedMap<string, number>(MAX_REMEMBERED_PEERS);
  private lastIssuedAt = -Infinity;

  constructor(
    private readonly expiryMs: number,
    private readonly now: () => number = () => performance.now(),
  ) {}

  newChallenge(): string {
    this.lastIssuedAt = Math.max(this.now(), this.lastIssuedAt + 0.001);
    return `${this.prefix}${this.lastIssuedAt}`;
  }

  /** Gives `false` for a message that is recorded, or that a later one has overtaken. It accepts each at most once. */
  accept({ address, echo }: StatusMessage): boolean {
    const issuedAt = echo.startsWith(this.prefix) ? Number(echo.slice(this.prefix.length)) : NaN;
    const isNew = issuedAt > (this.echoed.get(address) ?? -Infinity) && this.now() - issuedAt < this.expiryMs;
    if (isNew) this.echoed.set(address, issuedAt);
    return isNew;
  }
}
