import { createHmac, timingSafeEqual } from 'node:crypto';

/** What a replica says of itself. */
export interface ReplicaStatus {
  readonly address: string;
  /** The sender's clock. It only orders one sender's reports, so clocks need not agree. */
  readonly time: number;
  /** `LEAVING`, or from 1 to `MAX_WEIGHT`. */
  readonly weight: number;
}

export type Headers = Readonly<Record<string, string | string[] | undefined>>;

export const LEAVING = 0;
export const MAX_WEIGHT = 10_000;

// Headers and no body, so that the route needs none of the host's parsers.
const STATUS_HEADER = 'nacos-replica-status';
const SIGNATURE_HEADER = 'nacos-replica-signature';
/** Nacos counts only the members of this site. */
const SITE = 'unknown';
const STATUS = new RegExp(`^${SITE}#([\\w.:[\\]-]{1,270})#(\\d{1,15})#(\\d{1,5})$`);

/** Writes and reads `site#ip:port#time#weight`. It is signed, so the secret itself reaches no listed address. */
export class StatusCodec {
  readonly #secret: string;

  constructor(secret: string) {
    this.#secret = secret;
  }

  encode({ address, time, weight }: ReplicaStatus): Record<string, string> {
    const text = [SITE, address, time, weight].join('#');
    return { [STATUS_HEADER]: text, [SIGNATURE_HEADER]: this.sign(text) };
  }

  decode(headers: Headers): ReplicaStatus | 'unsigned' | 'malformed' {
    const { [STATUS_HEADER]: text, [SIGNATURE_HEADER]: signature } = headers;
    if (typeof text !== 'string' || typeof signature !== 'string') return 'unsigned';
    const [given, expected] = [Buffer.from(signature), Buffer.from(this.sign(text))];
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) return 'unsigned';
    const [, address, time, weight] = STATUS.exec(text) ?? [];
    if (!address || Number(weight) > MAX_WEIGHT) return 'malformed';
    return { address, time: Number(time), weight: Number(weight) };
  }

  private sign(text: string): string {
    return createHmac('sha256', this.#secret).update(text).digest('hex');
  }
}
