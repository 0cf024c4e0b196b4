import { randomUUID } from 'node:crypto';
import type { StatusMessage } from './replica-status.js';

/** What the newest status that we believed of a peer had. */
interface Latest {
  /** When we issued the challenge that it quoted. */
  readonly issuedAt: number;
  /** By the peer's clock. */
  readonly time: number;
  readonly receivedAt: number;
}

/** Peers are remembered after they leave the list, since their addresses can return to it. */
const MAX_REMEMBERED_PEERS = 1000;
const NOTHING_YET: Latest = { issuedAt: -Infinity, time: -Infinity, receivedAt: -Infinity };

/**
 * Tells a new status from a recorded or overtaken one. A challenge names this process and a moment of its own clock,
 * so it needs no storage, is useless at any other replica, and orders a peer's messages whatever that peer's clock does.
 */
export class ReplayGuard {
  private readonly prefix = `${randomUUID()}:`;
  private readonly latest = new Map<string, Latest>();
  private lastIssuedAt = -Infinity;

  constructor(
    private readonly expiryMs: number,
    private readonly now: () => number = () => performance.now(),
  ) {}

  newChallenge(): string {
    this.lastIssuedAt = Math.max(this.now(), this.lastIssuedAt + 0.001);
    return `${this.prefix}${this.lastIssuedAt}`;
  }

  /** Whether to believe a signed status. It says yes at most once for each. */
  admit({ address, time, handshake }: StatusMessage, origin: 'request' | 'reply'): boolean {
    const now = this.now();
    const last = this.latest.get(address) ?? NOTHING_YET;
    let { issuedAt } = last;
    if (handshake) {
      issuedAt = handshake.echo.startsWith(this.prefix) ? Number(handshake.echo.slice(this.prefix.length)) : NaN;
      if (!(issuedAt > last.issuedAt && now - issuedAt < this.expiryMs)) return false;
    } else {
      // Version 0.1 has only its clock. If that was set back, we believe the peer's own reply once it has expired.
      const isClockReset = origin === 'reply' && time < last.time && now - last.receivedAt >= this.expiryMs;
      if (time <= last.time && !isClockReset) return false;
    }
    this.latest.delete(address);
    this.latest.set(address, { issuedAt, time, receivedAt: now });
    if (this.latest.size > MAX_REMEMBERED_PEERS) this.latest.delete(this.latest.keys().next().value!);
    return true;
  }
}
