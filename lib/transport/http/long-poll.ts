import { unescape } from 'node:querystring';
import type { Subject } from 'rxjs';
import { closedError, hasCode, NacosError, toNacosError } from '../../common/nacos.error.js';
import { type Deferred, deferred, pause } from '../../common/waiting.js';
import type { Link } from '../link/link.js';
import type { Session } from '../link/session.js';
import { configHeaders } from '../open-api/config.api.js';
import type { HttpReply } from '../open-api/http-client.js';
import type { ApiRequest, NodeClient } from '../open-api/node-client.js';
import { documentId, type DocumentKey } from '../protocol/document.js';
import { tenantOf } from '../protocol/names.js';
import { kindOf } from '../transport.error.js';
import type { ListenEntry } from '../transport.js';

interface PollEvents {
  readonly changed$: Subject<DocumentKey>;
  /** A poll has failed and stopped, with nobody waiting in `confirm`. */
  readonly listensLost$: Subject<string>;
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
    private readonly api: ListenerApi,
    private readonly events: PollEvents,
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
    const keys = await this.api.poll(entries, signal, onSent).finally(() => clearTimeout(timer));
    this.onAccepted();
    const changed = keys.filter((key) => this.has(key));
    for (const key of changed) {
      this.reported.add(documentId(key));
      this.events.changed$.next(key);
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
    else if (!hasCode(error, 'CLOSED')) this.events.listensLost$.next(this.namespace);
  }
}

/** A poll that ends sooner than this with no change was not held, and polling again at once would spin. */
const HELD_AT_LEAST_MS = 250;
const HOLD_MS = 30_000;
/** Nacos holds a poll for 10 s however little we ask for, so we end a shorter one ourselves. */
const SERVER_MIN_HOLD_MS = 10_500;
const SHARE_OF_PROXY_LIMIT = 0.75;
/** What proxies answer when their own timeout ends a request. 524 is Cloudflare's. */
const TIMEOUT_STATUSES = [408, 504, 524];
const BAD_GATEWAY = 502;
const FIELD_END = '\u0002';
const KEY_END = '\u0001';

/** Sends single long polls, and keeps them short enough for a proxy on the way. */
export class ListenerApi {
  private holdMs = HOLD_MS;
  /** How long the last polls of this session had lasted when their connections broke. */
  private breaksMs: number[] = [];

  constructor(private readonly connection: Link<Session>) {
    // What ended the polls may have been an outage, and the next node may have no proxy.
    connection.opened$.subscribe(() => {
      this.holdMs = HOLD_MS;
      this.breaksMs = [];
    });
  }

  /** Gives the documents that differ from their entries, which share a namespace: none, if the poll was held to its end. */
  async poll(entries: readonly ListenEntry[], signal: AbortSignal, onSent: () => void): Promise<DocumentKey[]> {
    let sentAt = Infinity;
    const heldMs = (): number => performance.now() - sentAt;
    const wasHeld = (): boolean => heldMs() >= HELD_AT_LEAST_MS;
    const accept = ({ status }: HttpReply): boolean => [...TIMEOUT_STATUSES, BAD_GATEWAY].includes(status) && wasHeld();
    const reply = await this.connection
      .longPoll((node) => {
        sentAt = performance.now();
        onSent();
        return this.send(node, { ...buildRequest(node, entries, this.holdMs), accept }, signal);
      })
      .catch((error: unknown) => {
        if (kindOf(error) !== 'connection-reset' || !wasHeld()) throw error;
        this.onBreak(heldMs());
      });
    if (reply?.status === BAD_GATEWAY) this.onBreak(heldMs());
    else if (reply && reply.status !== 200) this.fitInto(heldMs());
    const changed = reply?.status === 200 ? findChangedKeys(reply.text, entries) : [];
    if (changed.length > 0 || wasHeld()) return changed;
    throw new NacosError('SERVER_ERROR', 'The server, or a proxy before it, ends each long poll at once.');
  }

  /** Gives nothing if we had to end the poll before a proxy would. */
  private async send(node: NodeClient, request: ApiRequest, signal: AbortSignal): Promise<HttpReply | void> {
    const end = new AbortController();
    const timer = this.holdMs < SERVER_MIN_HOLD_MS ? setTimeout(() => end.abort(), this.holdMs) : undefined;
    try {
      return await node.send({ ...request, signals: [signal, end.signal] });
    } catch (error) {
      // When we end a poll ourselves, that says nothing about the server.
      if (signal.aborted) throw closedError();
      if (!end.signal.aborted) throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** One broken connection may be a restart. Three after about the same time are a proxy's timeout. */
  private onBreak(afterMs: number): void {
    this.breaksMs = [...this.breaksMs.slice(-2), afterMs];
    const shortestMs = Math.min(...this.breaksMs);
    if (this.breaksMs.length === 3 && Math.max(...this.breaksMs) < 1.25 * shortestMs) this.fitInto(shortestMs);
  }

  private fitInto(limitMs: number): void {
    const fittingMs = Math.round(limitMs * SHARE_OF_PROXY_LIMIT);
    this.holdMs = Math.min(this.holdMs, Math.max(fittingMs, 1.2 * HELD_AT_LEAST_MS));
    const seconds = (ms: number): string => `${Number((ms / 1000).toFixed(1))} s`;
    this.connection.parts.context.problems.warnOnce(
      `A proxy before Nacos ends long polls after ${seconds(limitMs)}, so they now last ${seconds(this.holdMs)}. ` +
        'No edit is missed. To save requests, let the proxy wait for 45 s.',
      'short long polls',
    );
  }
}

function buildRequest(node: NodeClient, entries: readonly ListenEntry[], holdMs: number): ApiRequest {
  const { namespace } = entries[0]!.key;
  const tenant = tenantOf(namespace);
  const lines = entries.map(({ key, md5 }) => [key.dataId, key.group, md5].concat(tenant || []).join(FIELD_END));
  return {
    method: 'POST',
    path: '/v1/cs/configs/listener',
    // The server checks the permission against this, not against the keys.
    query: { tenant: tenant || undefined },
    form: { 'Listening-Configs': lines.join(KEY_END) + KEY_END },
    headers: {
      'Long-Pulling-Timeout': String(holdMs),
      // Encoded, because a header holds only Latin-1.
      'Client-AppName': node.settings.appName && encodeURIComponent(node.settings.appName),
      ...configHeaders(node, namespace),
    },
    timeoutMs: 1.5 * HOLD_MS,
    // A second try inside the client would hide from us when a proxy closes the connection.
    repeatable: false,
  };
}

function findChangedKeys(text: string, entries: readonly ListenEntry[]): DocumentKey[] {
  const lines = unescape(text.trim()).split(KEY_END);
  const changed = new Set(lines.map((line) => line.split(FIELD_END, 2).join(FIELD_END)));
  return entries.map(({ key }) => key).filter(({ dataId, group }) => changed.has(dataId + FIELD_END + group));
}
