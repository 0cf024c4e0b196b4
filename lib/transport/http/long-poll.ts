import { unescape } from 'node:querystring';
import { Backoff } from '../../common/backoff.js';
import { closedError, hasCode } from '../../common/nacos.error.js';
import type { Trouble } from '../../common/trouble.js';
import { pause } from '../../common/waiting.js';
import { type DocumentKey, documentId } from '../../protocol/document.js';
import { tenantOf } from '../../protocol/names.js';
import { signConfig } from '../auth/signing.js';
import type { RequestRunner } from '../link/request-runner.js';
import type { ListenEntry } from '../transport.js';
import type { HttpSession } from './http-session.js';
import type { OpenApi } from '../open-api/open-api.js';

export interface LongPollParts {
  readonly runner: RequestRunner<HttpSession>;
  readonly api: OpenApi;
  readonly onChanged: (key: DocumentKey) => void;
  readonly trouble: Trouble;
}

const HOLD_MS = 30_000;
const FIELD_END = '\u0002';
const KEY_END = '\u0001';
/** After a change, the time given to read it and listen again, which saves sending all keys twice. */
const RELISTEN_WAIT_MS = 100;
/** An empty reply sooner than this was not held, and polling again at once would spin. */
const HELD_AT_LEAST_MS = 250;

/** Keeps one long poll open for some documents of one namespace. */
export class LongPoll {
  private readonly entries = new Map<string, ListenEntry>();
  /** Reported as changed, and so left out until their new MD5 is known. */
  private readonly resting = new Set<string>();
  private readonly backoff = new Backoff();
  private round?: AbortController;

  constructor(
    readonly namespace: string,
    private readonly parts: LongPollParts,
  ) {}

  get size(): number {
    return this.entries.size;
  }

  has(key: DocumentKey): boolean {
    return this.entries.has(documentId(key));
  }

  set(entry: ListenEntry): void {
    const id = documentId(entry.key);
    const isNews = this.resting.delete(id) || this.entries.get(id)?.md5 !== entry.md5;
    this.entries.set(id, entry);
    if (isNews) this.restart();
  }

  delete(key: DocumentKey): void {
    this.resting.delete(documentId(key));
    if (this.entries.delete(documentId(key))) this.restart();
  }

  /** A held poll cannot take more keys, so it gives way to a new one. */
  restart(): void {
    if (this.round) this.round.abort();
    else void this.run();
  }

  close(): void {
    this.entries.clear();
    this.resting.clear();
    this.round?.abort();
  }

  private async run(): Promise<void> {
    while (this.entries.size > this.resting.size) {
      this.round = new AbortController();
      const { signal } = this.round;
      // Lets a burst of listens become one request.
      await new Promise(setImmediate);
      if (signal.aborted) continue;
      try {
        await pause(await this.poll(signal), signal);
      } catch (error) {
        if (signal.aborted) continue;
        if (hasCode(error, 'CLOSED')) break;
        this.parts.trouble.report(error);
        await pause(this.backoff.nextPauseMs(), signal);
      }
    }
    this.round = undefined;
  }

  /** Gives the time to wait before the next. */
  private async poll(signal: AbortSignal): Promise<number> {
    const startedAt = performance.now();
    const changed = parseReply(await this.send(signal), this.namespace).filter((key) => this.has(key));
    if (changed.length === 0 && performance.now() - startedAt < HELD_AT_LEAST_MS) return this.backoff.nextPauseMs();
    this.backoff.reset();
    for (const key of changed) {
      this.resting.add(documentId(key));
      this.parts.onChanged(key);
    }
    return changed.length > 0 ? RELISTEN_WAIT_MS : 0;
  }

  private async send(signal: AbortSignal): Promise<string> {
    const tenant = tenantOf(this.namespace);
    const lines = [...this.entries]
      .filter(([id]) => !this.resting.has(id))
      .map(([, { key, md5 }]) => [key.dataId, key.group, md5, ...(tenant ? [tenant] : [])].join(FIELD_END) + KEY_END);
    const reply = await this.parts.runner.callUntimed((session, credentials) =>
      this.parts.api
        .send(session, credentials, {
          method: 'POST',
          path: '/v1/cs/configs/listener',
          // The server checks the permission against this, not against the keys.
          query: { tenant: tenant || undefined },
          form: { 'Listening-Configs': lines.join('') },
          headers: {
            'Long-Pulling-Timeout': String(HOLD_MS),
            ...(credentials.keys && signConfig(credentials.keys, tenant, '')),
          },
          timeoutMs: 1.5 * HOLD_MS,
          signal,
        })
        // Our own restart says nothing about the server.
        .catch((error: unknown) => Promise.reject(signal.aborted ? closedError() : error)),
    );
    return reply.text;
  }
}

function parseReply(text: string, namespace: string): DocumentKey[] {
  return unescape(text.trim())
    .split(KEY_END)
    .map((line) => line.split(FIELD_END))
    .flatMap(([dataId, group]) => (dataId && group ? [{ dataId, group, namespace }] : []));
}
