import { BehaviorSubject, filter, firstValueFrom, map, merge, type Observable, Subject, switchMap, timer } from 'rxjs';
import { Backoff } from '../../common/backoff.js';
import type { Connection, ConnectionState } from '../../common/connection.js';
import { detached } from '../../common/detached.js';
import { closedError, hasCode, isOutage, messageOf, NacosError } from '../../common/nacos.error.js';
import { pause, repeat } from '../../common/waiting.js';
import type { Authenticator } from '../auth/authenticator.js';
import type { NodeRequest } from '../open-api/node-client.js';
import { addressOf, type Server } from '../server-list/server.js';
import { type Network, Session } from './session.js';
import { firstToAnswer, orderServers } from './dialing.js';
import { FlapDetector, LagDetector, STABLE_AFTER_MS } from './link-health.js';
import { explainExpiry, type ServerNode } from '../connection.settings.js';
import { isKind } from '../transport.error.js';
import type { RequestRecord } from '../transport.js';

interface LinkParts<S extends Session> extends Network, Pick<Connection, 'name' | 'roles'> {
  readonly createSession: (node: ServerNode) => S;
  readonly auth: Authenticator;
  /** What to try when no server answers. */
  readonly advice: string;
  /** Finds out whether a node answers, and tells the list. */
  readonly probe: (server: Server) => void;
  readonly requests$: Subject<RequestRecord>;
}

/** After a move the old session lives this long, so that our instances are on the new one before they leave the old. */
const HANDOVER_MS = 1000;
const MAX_TRIES = 3;
const REPEAT_THROTTLED_FOR_MS = 10_000;
const FAILURES_BEFORE_MOVING = 3;
const MAX_REASONS_SHOWN = 5;

/** Keeps one session open to some node of the list, and runs requests on it. */
export class Link<S extends Session> implements Connection {
  private readonly states = new BehaviorSubject<ConnectionState>(Object.freeze({ state: 'idle', since: new Date() }));
  private readonly opened = new Subject<S>();
  private readonly closing = new AbortController();
  private readonly flapping = new FlapDetector();
  private readonly lag: LagDetector;
  /** What the link carries, for the log. */
  private readonly purpose: string;
  private activeSince = 0;
  private previous?: S;
  private isMoving = false;
  private hasRecentReply = false;
  private failuresInARow = 0;

  readonly name: string;
  readonly roles: readonly string[];
  session?: S;
  sessionCount = 0;
  readonly state$: Observable<ConnectionState> = this.states.asObservable();
  readonly opened$: Observable<void> = this.opened.pipe(map(() => undefined));

  constructor(readonly parts: LinkParts<S>) {
    this.name = parts.name;
    this.roles = parts.roles;
    this.purpose = parts.roles.join(' and ');
    this.lag = new LagDetector(parts.context.problems, parts.settings.requestTimeoutMs);
    parts.servers.changes$.subscribe(() => this.leaveIfUnlisted());
  }

  get state(): ConnectionState {
    return this.states.value;
  }

  /** Sends a request with credentials, and records how it went. It is `repeatable` if sending it twice is safe. */
  async call<T>(operation: string, request: NodeRequest<S, T>, { repeatable = true } = {}): Promise<T> {
    const startedAt = performance.now();
    let outcome = 'ok';
    const send = (session: S): Promise<T> => {
      // The server has not run a throttled request, so it is safe to repeat any.
      const patience = { forMs: REPEAT_THROTTLED_FOR_MS, signal: session.ended, onError: isKind('throttled') };
      const reply = repeat(() => this.parts.auth.run(session, request), patience);
      return this.lag.watch(reply, session.server);
    };
    try {
      return await this.use(send, repeatable);
    } catch (error) {
      outcome = error instanceof NacosError ? error.code : 'error';
      throw error;
    } finally {
      this.parts.requests$.next({ operation, outcome, durationMs: performance.now() - startedAt });
    }
  }

  /** The server holds it on purpose, so its duration says nothing, and is neither watched nor recorded. */
  longPoll<T>(request: NodeRequest<S, T>): Promise<T> {
    return this.use((session) => this.parts.auth.run(session, request), true);
  }

  /** Checks the session, unless a request has succeeded since the last call. */
  async checkHealth(): Promise<void> {
    const isQuiet = !this.hasRecentReply;
    this.hasRecentReply = false;
    if (isQuiet && this.session) await this.lag.watch(this.session.check(true), this.session.server);
    if (!this.flapping.isFlapping || !this.session || performance.now() - this.activeSince < STABLE_AFTER_MS) return;
    this.flapping.reset();
    this.parts.context.log.log(`The connection to Nacos at ${this.state.server} holds again, for ${this.purpose}.`);
  }

  /** Changes to another node, or to `wanted`, and keeps the present session if none answers. */
  async move(why: string, wanted?: (server: Server) => boolean): Promise<void> {
    const old = this.session;
    if (!old || this.isMoving) return;
    this.isMoving = true;
    const rank = (server: Server): number =>
      wanted?.(server) ? 0 : addressOf(server) === addressOf(old.server) ? 2 : 1;
    this.parts.http.hosts.avoid(old.server);
    const session = await this.dial(rank).catch(() => undefined);
    this.isMoving = false;
    if (!session) return;
    if (this.session !== old) return session.end('not needed');
    this.parts.context.log.log(`Moving ${this.purpose} to Nacos at ${addressOf(session.server)}: ${why}.`);
    this.previous?.end('replaced');
    this.previous = old;
    this.activate(session);
    await pause(HANDOVER_MS, this.closing.signal);
    old.end('replaced');
  }

  close(): void {
    if (this.closing.signal.aborted) return;
    this.closing.abort();
    const sessions = [this.session, this.previous];
    this.session = undefined;
    for (const session of sessions) session?.end('the app closed');
    this.setState({ state: 'closed' });
    this.states.complete();
    this.opened.complete();
  }

  /** Runs a request, and again on the next session if this one is lost. */
  private async use<T>(request: (session: S) => Promise<T>, repeatable: boolean): Promise<T> {
    for (let tries = 1; ; tries++) {
      if (this.closing.signal.aborted) throw closedError();
      if (this.state.state === 'idle') void detached(() => this.connect());
      const session = this.session ?? (await this.waitForSession());
      try {
        const result = await request(session);
        this.hasRecentReply = true;
        this.parts.servers.setHealthy(session.server, true);
        this.failuresInARow = 0;
        return result;
      } catch (error) {
        if (this.closing.signal.aborted) throw closedError();
        const lost = isOutage(error) && (await this.isLostAfter(error, session));
        if (!lost || !repeatable || tries === MAX_TRIES) throw error;
      }
    }
  }

  /** A request times out only after every node has been tried once, which the state `disconnected` shows. */
  private async waitForSession(): Promise<S> {
    const overdue$ = timer(this.parts.settings.requestTimeoutMs).pipe(switchMap(() => this.states));
    const timedOut$ = overdue$.pipe(filter(({ state }) => state === 'disconnected'));
    const closed$ = this.states.pipe(filter(({ state }) => state === 'closed'));
    const outcome = await firstValueFrom(merge(this.opened, timedOut$, closed$));
    if (outcome instanceof Session) return outcome;
    throw outcome.state === 'closed' ? closedError() : new NacosError('UNAVAILABLE', outcome.reason!);
  }

  private async isLostAfter(error: NacosError, session: S): Promise<boolean> {
    if (session !== this.session) return true;
    const hasAlternative =
      this.parts.servers.getServers().length > 1 || this.parts.http.hosts.hasSeveralNodes(session.server);
    if (hasAlternative && ++this.failuresInARow >= FAILURES_BEFORE_MOVING) {
      this.failuresInARow = 0;
      void this.move(`requests to ${addressOf(session.server)} keep failing`);
    }
    if (!hasCode(error, 'UNAVAILABLE')) return false;
    const checked = session.check(false);
    // With one node there is nowhere else to send the request, so the caller does not wait for the check.
    if (hasAlternative) await checked;
    return session !== this.session;
  }

  private async connect(lossReason?: string, firstPauseMs = 0): Promise<void> {
    const { purpose } = this;
    const { log, problems } = this.parts.context;
    const { signal } = this.closing;
    const backoff = new Backoff();
    this.setState({ state: 'connecting', reason: lossReason });
    if (firstPauseMs > 0) await pause(firstPauseMs, signal);
    while (!signal.aborted) {
      try {
        const session = await this.dial();
        log[this.flapping.isFlapping ? 'debug' : 'log'](
          `Connected to Nacos at ${addressOf(session.server)} for ${purpose}.`,
        );
        return this.activate(session);
      } catch (error) {
        if (signal.aborted) return;
        const reason = this.explain(error);
        const logAgain = this.state.state !== 'disconnected';
        const level = this.flapping.isFlapping ? 'debug' : 'warn';
        problems.report(this, { kind: 'connection', reason, level, logAgain, note: `Still trying, for ${purpose}.` });
        this.setState({ state: 'disconnected', reason });
      }
      await pause(backoff.nextPauseMs(), signal);
    }
  }

  /** Opens a session on the first node that answers. Servers of a lower `rank` are tried first. */
  private async dial(rank?: (server: Server) => number): Promise<S> {
    const { servers, http, createSession, settings } = this.parts;
    await settings.tls?.renew?.(0);
    const { signal } = this.closing;
    const open = async (node: ServerNode, own: AbortSignal): Promise<S> => createSession(node).start(own);
    const attempt = (server: Server, own: AbortSignal): Promise<S> =>
      http.hosts.firstNodeToAnswer(server, open, own, settings.requestTimeoutMs).catch((error: unknown) => {
        if (!own.aborted) servers.setHealthy(server, false);
        throw error;
      });
    const { result: session } = await firstToAnswer(orderServers(servers, rank), attempt, signal);
    if (signal.aborted) session.end('the app closed');
    if (session.ended.aborted) throw new NacosError('UNAVAILABLE', 'Nacos closed the connection as soon as it opened.');
    return session;
  }

  private activate(session: S): void {
    this.session = session;
    this.activeSince = performance.now();
    this.sessionCount++;
    this.parts.context.problems.resolve(this, 'connection');
    this.failuresInARow = 0;
    session.ended.addEventListener('abort', () => this.onEnded(session));
    this.parts.servers.setHealthy(session.server, true);
    this.setState({ state: 'connected', server: addressOf(session.server) });
    this.opened.next(session);
    this.leaveIfUnlisted();
  }

  private onEnded(session: S): void {
    if (session !== this.session) return;
    this.session = undefined;
    this.parts.http.hosts.avoid(session.server);
    const reason = `Lost Nacos at ${addressOf(session.server)}: ${String(session.ended.reason)}.`;
    const wasFlapping = this.flapping.isFlapping;
    const pauseMs = this.flapping.sessionEnded(performance.now() - this.activeSince);
    const { isFlapping } = this.flapping;
    const silence = isFlapping ? ' Each connection ends at once, so the log is quiet until one holds.' : '';
    const level = wasFlapping && isFlapping ? 'debug' : 'warn';
    const note = `Reconnecting for ${this.purpose}.${silence}`;
    this.parts.context.problems.report(this, { kind: 'connection', reason, level, note });
    // The reconnection may go to another node, so only a probe tells whether this one is down.
    if (this.parts.servers.getServers().length > 1) this.parts.probe(session.server);
    void detached(() => this.connect(reason, pauseMs));
  }

  /** A move fails while no other node answers, so the reporter job calls this again. */
  leaveIfUnlisted(): void {
    const address = this.session && addressOf(this.session.server);
    if (address && !this.parts.servers.getServers().some((server) => addressOf(server) === address)) {
      void this.move(`${address} left the server list`);
    }
  }

  private explain(error: unknown): string {
    const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
    const isCertificate = errors.some(isKind('bad-certificate'));
    const advice = explainExpiry(this.parts.settings.tls) ?? (isCertificate ? '' : this.parts.advice);
    return [...errors.map(messageOf).sort().slice(0, MAX_REASONS_SHOWN), advice].join(' ').trim();
  }

  private setState(next: Omit<ConnectionState, 'since'>): void {
    const before = this.state;
    if (next.state === before.state && next.server === before.server && next.reason === before.reason) return;
    const stillDown = next.state === 'disconnected';
    this.states.next(Object.freeze({ ...next, since: stillDown ? before.since : new Date() }));
  }
}
