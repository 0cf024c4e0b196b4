import type { InferOutput } from 'valibot';
import { NacosError } from '../../common/nacos.error.js';
import { type Deferred, deferred, pause, repeat } from '../../common/waiting.js';
import { toGrayLabels } from '../protocol/gray.js';
import type { Payload } from '../protocol/payload.codec.js';
import { CLIENT_VERSION, type ConnectionSettings, type ServerNode } from '../connection.settings.js';
import { beingWritten, secretsIn, STILL_STARTING, translateRefusal } from '../transport.error.js';
import { IdleTimeout } from '../idle-timeout.js';
import { Session } from '../link/session.js';
import { getNamingSetupMs } from '../server-versions.js';
import { GrpcChannel } from './grpc-channel.js';
import {
  type ConnectionSetup,
  getReplyType,
  type RequestBody,
  type RequestType,
  WireError,
} from '../protocol/messages.js';
import { type CheckedPush, outcomeSchema, parsePush, parseReply, REPLY_SCHEMAS } from '../protocol/replies.js';

type ReplyOutcome = InferOutput<typeof outcomeSchema>;
type QueryType = keyof typeof REPLY_SCHEMAS;

export interface GrpcSessionParts {
  readonly settings: ConnectionSettings;
  /** The server keeps instances and subscriptions only for a connection labelled `naming`. */
  readonly module: 'config' | 'naming';
  readonly onPush: (push: CheckedPush, session: GrpcSession) => void;
}

/** Nacos ends a connection at the third PING with no reply of its own in between. */
const MAX_PINGS_IN_A_ROW = 2;
/** Nacos probes and then ejects a client that has sent no request for 20 s. A PING is no request. */
const MAX_MS_WITHOUT_REQUEST = 12_500;

/** One registered connection: the handshake, requests, and pushes with their acks. */
export class GrpcSession extends Session {
  private established = false;
  private lastReplyAt = 0;
  private pingsInARow = 0;

  private constructor(
    server: ServerNode,
    private readonly channel: GrpcChannel,
    private readonly parts: GrpcSessionParts,
  ) {
    super(server);
    this.ended.addEventListener('abort', () => channel.close({ why: String(this.ended.reason) }));
    channel.onClosed = (why) => this.end(why);
  }

  static async open(server: ServerNode, parts: GrpcSessionParts, signal: AbortSignal): Promise<GrpcSession> {
    return new GrpcSession(server, new GrpcChannel(server, parts.settings), parts).start(signal);
  }

  /** Resolves if the node has started and answers. It registers no connection, and leaves nothing open. */
  static async probe(server: ServerNode, settings: ConnectionSettings, signal: AbortSignal): Promise<void> {
    const channel = new GrpcChannel(server, settings);
    const close = (): void => channel.close({ why: 'not needed' });
    signal.addEventListener('abort', close);
    try {
      signal.throwIfAborted();
      const { type } = await channel.call({ type: 'ServerCheckRequest', body: {} });
      if (type !== 'ServerCheckResponse') throw channel.failure(STILL_STARTING);
    } finally {
      signal.removeEventListener('abort', close);
      close();
    }
  }

  override keepAlive(): Promise<void> {
    // A PING that crossed a reply on the wire would make our count lower than the server's.
    const needsRequest = this.channel.isBusy || performance.now() - this.lastReplyAt > MAX_MS_WITHOUT_REQUEST;
    if (needsRequest || this.pingsInARow >= MAX_PINGS_IN_A_ROW) return this.ping();
    this.pingsInARow++;
    return this.channel.ping();
  }

  async ping(): Promise<void> {
    // A node that limits its load has answered too.
    await this.request('HealthCheckRequest', {}, {}, [WireError.rateLimited]);
  }

  /** A request whose reply has more than its outcome. */
  async query<T extends QueryType>(
    type: T,
    body: RequestBody<T>,
    headers?: Record<string, string>,
    expectedErrors?: readonly number[],
  ): Promise<InferOutput<(typeof REPLY_SCHEMAS)[T]>> {
    const { fields } = await this.request(type, body, headers, expectedErrors);
    return parseReply<InferOutput<(typeof REPLY_SCHEMAS)[T]>>(REPLY_SCHEMAS[type], fields);
  }

  /** A failure whose code is among `expectedErrors` is given back, for the caller to decide. */
  async request<T extends RequestType>(
    type: T,
    body: RequestBody<T>,
    headers: Record<string, string> = {},
    expectedErrors: readonly number[] = [],
  ): Promise<{ errorCode?: number; fields: unknown }> {
    const reply = await this.channel.call({ type, body, headers });
    this.lastReplyAt = performance.now();
    this.pingsInARow = 0;
    const outcome = parseReply(outcomeSchema, reply.body);
    const { resultCode, errorCode } = outcome;
    const isSuccess = resultCode === 200 && reply.type === getReplyType(type);
    if (isSuccess || expectedErrors.includes(errorCode ?? 0)) return { errorCode, fields: reply.body };
    throw this.translate(reply.type, outcome, headers, 'content' in body ? String(body.content) : undefined);
  }

  protected async handshake(): Promise<void> {
    const { settings, module } = this.parts;
    const { connectionId, supportAbilityNegotiation } = await this.query('ServerCheckRequest', {});
    this.facts.connectionId = connectionId;

    const acked = deferred();
    const write = this.channel.openStream((message) => {
      const { type, body } = message as Payload<{ requestId?: unknown }>;
      // The ack comes first: no subscriber may delay it, or the server would repeat the push and then eject us.
      if (type !== 'SetupAckRequest')
        write({ type: getReplyType(type), body: { resultCode: 200, requestId: body.requestId } });
      this.deliver(message, acked);
    });
    const labels = {
      ...toGrayLabels(settings.gray),
      source: 'sdk',
      module,
      AppName: settings.appName ?? 'unknown',
    };
    // No tenant: given the default one, r-nacos writes it into the pushes of every namespace.
    const setup: ConnectionSetup = { clientVersion: CLIENT_VERSION, labels, abilityTable: {} };
    write({
      type: 'ConnectionSetupRequest',
      body: setup,
      clientIp: settings.gray?.clientIp ?? this.channel.localAddress,
    });

    await (supportAbilityNegotiation ? this.waitForSetupAck(acked) : this.pollUntilRegistered());
    const setupMs = module === 'naming' ? getNamingSetupMs(this.facts) : 0;
    if (setupMs > 0) await pause(setupMs, this.ended);
    if (this.ended.aborted) throw this.channel.failure({ why: String(this.ended.reason) });
    this.established = true;
  }

  /** Resolves when the ack comes or the session ends. */
  private async waitForSetupAck(acked: Deferred<void>): Promise<void> {
    const timeout = new IdleTimeout(this.parts.settings.requestTimeoutMs, () =>
      this.end('the server did not confirm the setup'),
    );
    this.ended.addEventListener('abort', () => acked.resolve());
    await acked.promise;
    timeout.stop();
  }

  /** Older servers register a connection some time after its setup, and do not say when. */
  private async pollUntilRegistered(): Promise<void> {
    const { ended: signal } = this;
    const forMs = this.parts.settings.requestTimeoutMs;
    const deadline = performance.now() + forMs;
    await repeat(() => this.ping(), { forMs, firstPauseMs: 10, signal, onError: () => performance.now() < deadline });
  }

  private deliver({ type, body }: Payload, setupAcked: Deferred<void>): void {
    try {
      const push = parsePush(type, body);
      if (push?.type === 'SetupAckRequest') {
        this.facts.abilities = push.body.abilityTable;
        setupAcked.resolve();
      } else if (push && this.established) this.parts.onPush(push, this);
    } catch {
      // A new session reads everything again, so nothing is lost.
      this.end('the server sent a push that we cannot read');
    }
  }

  private translate(
    type: string,
    outcome: ReplyOutcome,
    headers: Record<string, string>,
    content?: string,
  ): NacosError {
    const { errorCode: code = WireError.failed, message } = outcome;
    if (type === 'ErrorResponse') {
      if (code === WireError.serverStarting) return this.channel.failure(STILL_STARTING);
      if (code === WireError.connectionUnknown || code === WireError.noNamingClient) {
        const why = 'the server does not know this connection';
        if (this.established) this.end(why);
        return this.channel.failure({ why: `${why} (a proxy must forward plain TCP)` });
      }
    } else if (type === 'ConfigQueryResponse') {
      if (code === WireError.configNotFound) return new NacosError('DOCUMENT_NOT_FOUND', 'No such document.');
      if (code === WireError.badRequest && !message.startsWith('Param check')) return beingWritten();
    }
    const { address } = this.channel;
    // The server's message for an unreadable request quotes that request.
    if (code === WireError.unreadable)
      return translateRefusal({ address, status: 400, message: 'unreadable', secrets: [] });
    const status = code === WireError.noHandler ? 501 : code;
    return translateRefusal({ address, status, message, content, secrets: secretsIn(headers) });
  }
}
