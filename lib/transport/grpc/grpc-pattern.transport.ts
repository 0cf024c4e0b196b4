import { type Observable, Subject } from 'rxjs';
import type { Connection } from '../../common/connection.js';
import { quote } from '../../common/log.js';
import { isOutage, NacosError } from '../../common/nacos.error.js';
import { type Deferred, deferred, withTimeout } from '../../common/waiting.js';
import {
  FUZZY_WATCH,
  type FuzzyWatchChange,
  FuzzyWatchError,
  type FuzzyWatchRequest,
  type FuzzyWatchSync,
  isMatch,
  parsePatternId,
  type PatternKind,
  SyncType,
} from '../protocol/fuzzy-watch.js';
import type { WireReply } from '../protocol/messages.js';
import { tenantOf } from '../protocol/names.js';
import type { AccessCredentials } from '../auth/authenticator.js';
import { signConfig, signNaming } from '../auth/signing.js';
import type { ConnectionSettings } from '../connection.settings.js';
import type { RequestRunner } from '../link/request-runner.js';
import { type PatternTransport, TooManyMatchesError } from '../optional-features.js';
import type { GrpcSession, Push } from './grpc-session.js';
import { explainGlobalPermission } from './global-permission.js';

/** One pattern on one session. */
interface Watch {
  readonly keys: Set<string>;
  /** Resolves when the server has sent all names that matched at the start. */
  readonly firstList: Deferred<void>;
  hasFirstList: boolean;
}

/** Nacos holds back the first list of services for 1.5 s. */
const FIRST_LIST_DELAY_MS = 3000;
const LIMIT_ERRORS = Object.values(FuzzyWatchError);

export class GrpcPatternTransport implements PatternTransport {
  private readonly changed = new Subject<string>();
  private readonly sessions = new WeakMap<GrpcSession, Map<string, Watch>>();
  private readonly wire: (typeof FUZZY_WATCH)[PatternKind];

  readonly changed$: Observable<string> = this.changed.asObservable();
  /** As the Java client does. */
  readonly refreshMs = 180_000;

  constructor(
    private readonly kind: PatternKind,
    private readonly runner: RequestRunner<GrpcSession>,
    private readonly settings: ConnectionSettings,
  ) {
    this.wire = FUZZY_WATCH[kind];
  }

  get connection(): Connection {
    return this.runner.link;
  }

  onPush(push: Push, session: GrpcSession): void {
    if (push.type === this.wire.syncPush) this.onSync(push.body, session);
    if (push.type !== this.wire.changePush) return;
    // A change names no pattern.
    const name = this.wire.parseKey(push.body[this.wire.keyField] ?? '');
    for (const [pattern, watch] of this.watchesOf(session)) {
      if (isMatch(name, parsePatternId(pattern))) this.apply(pattern, watch, [push.body]);
    }
  }

  /** Only the reply to this request tells that a pattern has grown to the server's limit. */
  async sync(pattern: string): Promise<string[]> {
    const { session, watch } = await this.runner
      .call(`${this.kind}.watchPattern`, (current, credentials) => this.sendWatch(current, credentials, pattern))
      .catch(explainGlobalPermission);
    if (!watch.hasFirstList) await this.waitForFirstList(session, watch);
    return Array.from(watch.keys, (key) => this.wire.parseKey(key).name);
  }

  async unwatch(pattern: string): Promise<void> {
    const { session: current } = this.runner.link;
    if (!current || !this.watchesOf(current).delete(pattern)) return;
    await this.runner.call(`${this.kind}.unwatchPattern`, (session, credentials) =>
      this.send(session, credentials, pattern, {
        watchType: 'CANCEL_WATCH',
        receivedGroupKeys: [],
        initializing: false,
      }),
    );
  }

  private async sendWatch(
    session: GrpcSession,
    credentials: AccessCredentials,
    pattern: string,
  ): Promise<{ session: GrpcSession; watch: Watch }> {
    session.requireAbility('fuzzyWatch');
    const watches = this.watchesOf(session);
    const known = watches.get(pattern);
    const watch = known ?? { keys: new Set<string>(), firstList: deferred(), hasFirstList: false };
    // Before the request, because a push can overtake the reply.
    watches.set(pattern, watch);
    const { errorCode } = await this.send(session, credentials, pattern, {
      watchType: 'WATCH',
      receivedGroupKeys: [...watch.keys],
      initializing: !watch.hasFirstList,
    }).catch((error: unknown) => {
      // A rejected watch needs no cancelling, which would be rejected too.
      if (!known && !isOutage(error)) watches.delete(pattern);
      throw error;
    });
    if (errorCode === FuzzyWatchError.tooManyMatches) throw tooManyMatches(this.kind, pattern);
    if (errorCode === FuzzyWatchError.tooManyPatterns) throw tooManyPatterns(this.kind, pattern);
    return { session, watch };
  }

  private send(
    session: GrpcSession,
    { accessToken, keys }: AccessCredentials,
    groupKeyPattern: string,
    fields: Omit<FuzzyWatchRequest, 'groupKeyPattern'>,
  ): Promise<WireReply> {
    const { namespace, group } = parsePatternId(groupKeyPattern);
    const isConfig = this.kind === 'config';
    const headers = {
      ...(accessToken && { accessToken }),
      ...(keys && (isConfig ? signConfig(keys, tenantOf(namespace), group) : signNaming(keys))),
    };
    const body = { ...fields, groupKeyPattern, ...(!isConfig && { namespace }) };
    return session.request(this.wire.request, body, headers, LIMIT_ERRORS);
  }

  private async waitForFirstList({ ended }: GrpcSession, watch: Watch): Promise<void> {
    const stop = (): void => watch.firstList.resolve();
    ended.addEventListener('abort', stop);
    const timeoutMs = this.settings.requestTimeoutMs + FIRST_LIST_DELAY_MS;
    if (!ended.aborted) await withTimeout(watch.firstList.promise, timeoutMs, () => undefined);
    ended.removeEventListener('abort', stop);
    if (!watch.hasFirstList) throw new NacosError('UNAVAILABLE', 'Nacos has not sent all names that match.');
  }

  private onSync({ groupKeyPattern, syncType, contexts }: FuzzyWatchSync, session: GrpcSession): void {
    const watch = this.watchesOf(session).get(groupKeyPattern);
    if (!watch) return;
    this.apply(groupKeyPattern, watch, contexts ?? []);
    if (syncType !== SyncType.finish) return;
    watch.hasFirstList = true;
    watch.firstList.resolve();
  }

  /** Pushes can come in the wrong order. The `sync` that follows each change has the server correct that. */
  private apply(pattern: string, { keys }: Watch, changes: readonly FuzzyWatchChange[]): void {
    for (const change of changes) {
      const key = change[this.wire.keyField] ?? '';
      if ((change.changedType ?? change.changeType) === this.wire.removed) keys.delete(key);
      else keys.add(key);
    }
    if (changes.length > 0) this.changed.next(pattern);
  }

  private watchesOf(session: GrpcSession): Map<string, Watch> {
    if (!this.sessions.has(session)) this.sessions.set(session, new Map());
    return this.sessions.get(session)!;
  }
}

function tooManyMatches(kind: PatternKind, pattern: string): NacosError {
  const [things, setting] = kind === 'config' ? ['documents', 'config'] : ['services', 'service'];
  return new TooManyMatchesError(
    `The pattern ${quote(parsePatternId(pattern).name)} matches as many ${things} as Nacos follows for one pattern. Use a ` +
      `narrower pattern, or raise nacos.${kind}.fuzzy.watch.max.pattern.match.${setting}.count (default 500) on the server.`,
  );
}

function tooManyPatterns(kind: PatternKind, pattern: string): NacosError {
  return new NacosError(
    'LIMIT_EXCEEDED',
    `Nacos has no room for the pattern ${quote(parsePatternId(pattern).name)}: all clients of a node share one limit. Use ` +
      `fewer different patterns, or raise nacos.${kind}.fuzzy.watch.max.pattern.count (default 20) on the server.`,
  );
}
