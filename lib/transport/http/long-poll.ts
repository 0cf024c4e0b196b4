import { hasCode, type NacosError, toNacosError } from '../../common/nacos.error.js';
import { type Deferred, deferred, pause } from '../../common/waiting.js';
import { type DocumentKey, documentId } from '../protocol/document.js';
import type { ListenEntry } from '../transport.js';
import { HELD_AT_LEAST_MS, type ListenerApi } from './listener.api.js';

export interface LongPollParts {
  readonly api: ListenerApi;
  readonly onChanged: (key: DocumentKey) => void;
  /** A poll has failed and stopped, with nobody waiting in `confirm`. */
  readonly onStopped: (namespace: string) => void;
}

/** After a change, the time given to read it and listen again, which saves sending all keys twice. */
const RELISTEN_WAIT_MS = 100;
const MAX_CONFIRM_MS = 5000;

/**
 * Keeps one long poll open for some documents of one namespace. It stops at a failure and has no retry of its own: its
 * owner listens again, as it does when a gRPC listen fails.
 */
export class LongPoll {
  private readonly entries = new Map<string, ListenEntry>();
  /** Reported as changed, and so left out until their new MD5 is known. */
  private readonly reported = new Set<string>();
  private round?: AbortController;
  /** How long the last request took to fail. It is set until the server accepts one. */
  private failedAfterMs?: number;
  private confirmation?: Deferred<void>;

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
    const isChange = this.reported.delete(id) || this.entries.get(id)?.md5 !== entry.md5;
    this.entries.set(id, entry);
    if (isChange) this.restart();
  }

  delete(key: DocumentKey): void {
    this.reported.delete(documentId(key));
    if (this.entries.delete(documentId(key))) this.restart();
  }

  /** After a failure, polls again and gives the outcome. A poll that works is not waited for. */
  async confirm(): Promise<void> {
    if (this.failedAfterMs === undefined) return;
    const { promise } = (this.confirmation ??= deferred());
    if (!this.round) void this.run();
    return promise;
  }

  /** A held poll cannot take more keys, so a new one replaces it. */
  restart(): void {
    if (this.round) this.round.abort();
    else if (this.failedAfterMs === undefined) void this.run();
  }

  close(): void {
    this.entries.clear();
    this.reported.clear();
    this.round?.abort();
  }

  private async run(): Promise<void> {
    while (this.entries.size > this.reported.size) {
      this.round = new AbortController();
      const { signal } = this.round;
      // Lets a burst of listens become one request.
      await new Promise(setImmediate);
      if (signal.aborted) continue;
      const startedAt = performance.now();
      try {
        if (await this.poll(signal)) await pause(RELISTEN_WAIT_MS, signal);
      } catch (error) {
        if (signal.aborted) continue;
        this.round = undefined;
        return this.onFailure(toNacosError(error), performance.now() - startedAt);
      }
    }
    this.round = undefined;
    this.onAccepted();
  }

  /** Gives whether anything has changed. */
  private async poll(signal: AbortSignal): Promise<boolean> {
    const entries = [...this.entries].filter(([id]) => !this.reported.has(id)).map(([, entry]) => entry);
    let timer: NodeJS.Timeout | undefined;
    // A held poll has no reply, so it counts as accepted once it has outlived the last failure.
    const onSent = (): void => {
      clearTimeout(timer);
      if (this.failedAfterMs === undefined) return;
      timer = setTimeout(() => this.onAccepted(), Math.min(MAX_CONFIRM_MS, HELD_AT_LEAST_MS + 2 * this.failedAfterMs));
    };
    const keys = await this.parts.api.poll(this.namespace, entries, signal, onSent).finally(() => clearTimeout(timer));
    this.onAccepted();
    const changed = keys.filter((key) => this.has(key));
    for (const key of changed) {
      this.reported.add(documentId(key));
      this.parts.onChanged(key);
    }
    return changed.length > 0;
  }

  private onAccepted(): void {
    this.confirmation?.resolve();
    this.confirmation = this.failedAfterMs = undefined;
  }

  private onFailure(error: NacosError, afterMs: number): void {
    const { confirmation } = this;
    this.confirmation = undefined;
    this.failedAfterMs = afterMs;
    if (confirmation) confirmation.reject(error);
    else if (!hasCode(error, 'CLOSED')) this.parts.onStopped(this.namespace);
  }
}
