import { createHmac, timingSafeEqual } from 'node:crypto';

/** What a replica says of itself. */
export interface ReplicaStatus {
  readonly address: string;
  /** The sender's clock. It only orders one sender's reports, so clocks need not agree. */
  readonly time: number;
  /** `LEAVING`, or from 1 to `MAX_WEIGHT`. */
  readonly weight: number;
}

/** Shows that a status is recent: only a message written after a challenge can quote it. */
export interface Handshake {
  /** For the other side to quote in its next message. */
  readonly challenge: string;
  /** The other side's challenge. Empty in the first request of a report. */
  readonly echo: string;
}

export interface StatusMessage extends ReplicaStatus {
  /** Version 0.1 sends none. */
  readonly handshake?: Handshake;
}

/** A request, or a reply with this HTTP status. It is signed, so that neither can be passed off as another. */
export type MessageKind = 'request' | number;

export type Headers = Readonly<Record<string, string | string[] | undefined>>;

export const LEAVING = 0;
export const MAX_WEIGHT = 10_000;

// Headers and no body, so that the route needs none of the host's parsers.
const STATUS_HEADER = 'nacos-replica-status';
const SIGNATURE_HEADER = 'nacos-replica-signature';
const HANDSHAKE_HEADER = 'nacos-replica-handshake';
/** Nacos counts only the members of this site. */
const SITE = 'unknown';
const STATUS = new RegExp(`^${SITE}#([\\w.:[\\]-]{1,270})#(\\d{1,15})#(\\d{1,5})$`);
const HANDSHAKE = /^([^#]*)#([^#]*)#([^#]*)$/;

/**
 * Writes and reads `site#ip:port#time#weight`. It is signed, so the secret itself reaches no listed address.
 * A leading zero in the time says that a handshake belongs to the status, so that nobody can strip the handshake off.
 * Version 0.1 reads the same number and ignores the extra header.
 */
export class StatusCodec {
  readonly #secret: string;

  constructor(secret: string) {
    this.#secret = secret;
  }

  encode({ address, time, weight }: ReplicaStatus, handshake: Handshake, kind: MessageKind): Record<string, string> {
    const text = [SITE, address, `0${time}`, weight].join('#');
    const { challenge, echo } = handshake;
    return {
      [STATUS_HEADER]: text,
      [SIGNATURE_HEADER]: this.sign(text),
      [HANDSHAKE_HEADER]: [challenge, echo, this.sign(text, challenge, echo, kind)].join('#'),
    };
  }

  decode(headers: Headers, kind: MessageKind): StatusMessage | 'unsigned' | 'malformed' {
    const { [STATUS_HEADER]: text, [SIGNATURE_HEADER]: signature } = headers;
    if (typeof text !== 'string' || !isSame(signature, this.sign(text))) return 'unsigned';
    const [, address, time = '', weight] = STATUS.exec(text) ?? [];
    if (!address || Number(weight) > MAX_WEIGHT) return 'malformed';
    const status = { address, time: Number(time), weight: Number(weight) };
    if (!/^0\d/.test(time)) return status;
    const [, challenge = '', echo = '', given] = HANDSHAKE.exec(String(headers[HANDSHAKE_HEADER])) ?? [];
    return isSame(given, this.sign(text, challenge, echo, kind))
      ? { ...status, handshake: { challenge, echo } }
      : 'unsigned';
  }

  private sign(...lines: (string | number)[]): string {
    return createHmac('sha256', this.#secret).update(lines.join('\n')).digest('hex');
  }
}

function isSame(signature: unknown, expected: string): boolean {
  const given = Buffer.from(typeof signature === 'string' ? signature : '');
  return given.length === expected.length && timingSafeEqual(given, Buffer.from(expected));
}
