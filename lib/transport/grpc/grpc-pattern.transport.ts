import { Subject } from 'rxjs';
import { getOrCreate } from '../../common/get-or-create.js';
import { quote } from '../../common/log.js';
import { isOutage, NacosError } from '../../common/nacos.error.js';
import { type Deferred, deferred } from '../../common/waiting.js';
import {
  END_OF_FIRST_LIST,
  FUZZY_WATCH,
  FuzzyWatchError,
  isMatch,
  parsePatternId,
  type PatternKind,
} from '../protocol/fuzzy-watch.js';
import { signConfigOverGrpc, signNamingOverGrpc } from '../auth/signing.js';
import { waitForAnswer } from '../idle-timeout.js';
import type { Link } from '../link/link.js';
import { type PatternTransport, TooManyMatchesError } from '../transport.js';
import type { GrpcNode, GrpcSession } from './grpc-session.js';
import type { CheckedPush, PatternChange } from '../protocol/replies.js';
import { explainGlobalPermission } from '../transport.error.js';

/** One pattern on one session. */
interface PatternState {
  readonly session: GrpcSession;
  readonly keys: Set<string>;
  /** Resolves when the server has sent all names that matched at the start. */
  readonly firstList: Deferred<true>;
  hasFirstList: boolean;
}

/** Nacos holds back the first list of services for 1.5 s. */
const FIRST_LIST_DELAY_MS = 3000;
const LIMIT_ERRORS = Object.values(FuzzyWatchError);

export class GrpcPatternTransport implements PatternTransport {
  private readonly sessions = new WeakMap<GrpcSession, Map<string, PatternState>>();
  private readonly wire: (typeof FUZZY_WATCH)[PatternKind];

  readonly changed$ = new Subject<string>();
  /** As the Java client does. */
  readonly refreshMs = 180_000;

  constructor(
    private readonly kind: PatternKind,
    readonly connection: Link<GrpcSession>,
  ) {
    this.wire = FUZZY_WATCH[kind];
  }

  onPush(push: CheckedPush, session: GrpcSession): void {
    if (push.type === this.wire.syncPush) {
      const { groupKeyPattern, syncType, contexts } = push.body;
      const watch = this.getWatches(session).get(groupKeyPattern);
      if (watch) this.apply(groupKeyPattern, watch, contexts);
      if (!watch || syncType !== END_OF_FIRST_LIST) return;
      watch.hasFirstList = true;
      watch.firstList.resolve(true);
    }
    if (push.type !== this.wire.changePush) return;
    // A change names no pattern.
    const name = this.wire.parseKey(push.body.key);
    for (const [pattern, watch] of this.getWatches(session)) {
      if (isMatch(name, parsePatternId(pattern))) this.apply(pattern, watch, [push.body]);
    }
  }

  /** Only the reply to this request tells that a pattern has grown to the server's limit. */
  async sync(pattern: string): Promise<string[]> {
    const { keys, firstList, session } = await this.connection
      .call(`${this.kind}.watchPattern`, (node) => this.sendWatch(node, pattern))
      .catch(explainGlobalPermission);
    const timeoutMs = session.network.settings.requestTimeoutMs + FIRST_LIST_DELAY_MS;
    if (!(await waitForAnswer(firstList.promise, timeoutMs, session.ended)))
      throw new NacosError('UNAVAILABLE', 'Nacos has not sent all names that match.');
    return Array.from(keys, (key) => this.wire.parseKey(key).name).filter(Boolean);
  }

  async unwatch(pattern: string): Promise<void> {
    const { session: current } = this.connection;
    if (!current || !this.getWatches(current).delete(pattern)) return;
    const fields = { watchType: 'CANCEL_WATCH', receivedGroupKeys: [], initializing: false };
    await this.connection.call(`${this.kind}.unwatchPattern`, (node) => this.send(node, pattern, fields));
  }

  private async sendWatch(node: GrpcNode, pattern: string): Promise<PatternState> {
    await node.traits.require('fuzzyWatch');
    const { session } = node;
    const watches = this.getWatches(session);
    const known = watches.get(pattern);
    const watch = known ?? { session, keys: new Set<string>(), firstList: deferred<true>(), hasFirstList: false };
    // Before the request, because a push can overtake the reply.
    watches.set(pattern, watch);
    // The server sends the differences from these keys. `initializing` asks for a last push that ends them.
    const fields = { watchType: 'WATCH', receivedGroupKeys: [...watch.keys], initializing: !watch.hasFirstList };
    const { errorCode } = await this.send(node, pattern, fields).catch((error: unknown) => {
      // A rejected watch needs no cancelling, which would be rejected too.
      if (!known && !isOutage(error)) watches.delete(pattern);
      throw error;
    });
    if (errorCode === FuzzyWatchError.tooManyMatches) throw tooManyMatches(this.kind, pattern);
    if (errorCode === FuzzyWatchError.tooManyPatterns) throw tooManyPatterns(this.kind, pattern);
    return watch;
  }

  /** Without `receivedGroupKeys`, even empty, a naming watch stays silent. */
  private send({ session, credentials }: GrpcNode, pattern: string, fields: object): Promise<{ errorCode?: number }> {
    const { namespace, group } = parsePatternId(pattern);
    const isConfig = this.kind === 'config';
    const headers = isConfig ? signConfigOverGrpc(credentials, namespace, group) : signNamingOverGrpc(credentials);
    const body = { ...fields, groupKeyPattern: pattern, ...(!isConfig && { namespace }) };
    return session.request(this.wire.request, body, headers, LIMIT_ERRORS);
  }

  /** Pushes can come in the wrong order. The `sync` that follows each change has the server correct that. */
  private apply(pattern: string, { keys }: PatternState, changes: readonly PatternChange[]): void {
    for (const { key, type } of changes) {
      if (type === this.wire.removed) keys.delete(key);
      else keys.add(key);
    }
    if (changes.length > 0) this.changed$.next(pattern);
  }

  private getWatches(session: GrpcSession): Map<string, PatternState> {
    return getOrCreate(this.sessions, session, () => new Map());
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
