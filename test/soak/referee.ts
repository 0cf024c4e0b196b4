import { setTimeout as delay } from 'node:timers/promises';
import { hasCode, isOutage } from '../../lib/common/nacos.error.js';
import type { NacosErrorCode } from '../../lib/index.js';
import type { SoakServer } from './server.js';
import { StoredText } from './stored-text.js';

const RETRY_MS = 200;
/** Shorter than a long poll, whose end would also deliver a lost change. */
export const SETTLE_WITHIN_MS = 25_000;

/** What all features share: the server, the count of revisions, and the list of what went wrong. */
export class Referee {
  /** How often each thing happened. A feature whose count stays at 0 has not been tested. */
  readonly counts: Record<string, number> = {};
  readonly complaints: string[] = [];
  readonly texts: StoredText[] = [];
  /** The latest of all revisions. Each change of anything gets the next one. */
  revision = 0;

  constructor(readonly server: SoakServer) {}

  /** Adds a document to those whose writes must not be lost. */
  follow(name: string, read = () => this.server.contentOf(name)) {
    this.texts.push(new StoredText(this, name, read));
    return this.texts.at(-1)!;
  }

  complain(complaint: string) {
    this.complaints.push(complaint);
  }

  count(event: string) {
    this.counts[event] = (this.counts[event] ?? 0) + 1;
  }

  /** Whether the account had no rights, or its token was voided twice in a row. */
  isRefusal(error: unknown) {
    if (hasCode(error, 'FORBIDDEN')) this.count('refusals');
    return hasCode(error, 'FORBIDDEN');
  }

  /** Throws the error again, unless a fault explains it or it has one of these codes. */
  allow(error: unknown, ...codes: NacosErrorCode[]) {
    if (!this.isRefusal(error) && !isOutage(error) && !codes.some((code) => hasCode(error, code))) throw error;
  }

  /** A refusal is an answer, and leaves it to the app to ask again. `refused` holds `key` meanwhile. */
  async insist<K>(ask: () => Promise<unknown>, refused: Set<K>, key: K) {
    for (;;) {
      try {
        await ask();
        return void refused.delete(key);
      } catch (error) {
        if (!this.isRefusal(error)) throw error;
        refused.add(key);
        await delay(RETRY_MS);
      }
    }
  }
}

/** Gives one line if the two differ. */
export function* difference(subject: string, actual: unknown, expected: unknown) {
  const [has, wants] = [JSON.stringify(actual), JSON.stringify(expected)];
  if (has !== wants) yield `${subject} is ${has}, not ${wants}`;
}
