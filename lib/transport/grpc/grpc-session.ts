import { NacosError } from '../../common/nacos.error.js';
import { pause } from '../../common/waiting.js';
import { grayLabelsOf } from '../protocol/gray.js';
import {
  type ConnectionSetup,
  type Pushes,
  type ReplyOf,
  replyTypeOf,
  type RequestOf,
  type RequestType,
  WireError,
  type WireReply,
} from '../protocol/messages.js';
import type { Payload } from '../protocol/payload.codec.js';
import { addressOf } from '../server-list/server.js';
import { CLIENT_VERSION, type ConnectionSettings, type ServerNode } from '../connection.settings.js';
import { type Ability, lacksAbility } from '../optional-features.js';
import { beingWritten, errorOf, secretsIn } from '../server-errors.js';
import { IdleTimeout } from '../idle-timeout.js';
import { STILL_STARTING } from '../transport.error.js';
import { Session } from '../link/session.js';
import { GrpcChannel } from './grpc-channel.js';

export type Push = { [T in keyof Pushes]: { type: T; body: Pushes[T] } }[keyof Pushes];

export interface GrpcSessionParts {
  readonly settings: ConnectionSettings;
  /** The server keeps instances and subscriptions only for a connection labelled `naming`. */
  readonly module: 'config' | 'naming';
  /** More labels for the setup, beside those that every connection has. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly onPush: (push: Push, session: GrpcSession) => void;
}

const SETUP_POLL_MS = 10;
/** Nacos ends a connection at the third PING with no reply of its own in between. */
const MAX_PINGS_IN_A_ROW = 2;
/** Nacos probes and then ejects a client that has sent no request for 20 s. A PING is no request. */
const MAX_MS_WITHOUT_REQUEST = 12_500;

/** One registered connection: the handshake, requests, and pushes with their acks. */
export class GrpcSession extends Session {
  /** `undefined` if the server does not negotiate: Nacos before 2.3, and r-nacos. */
  abilities?: Readonly<Record<string, boolean>>;
  connectionId = '';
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
    const session = new GrpcSession(server, new GrpcChannel(server, parts.settings), parts);
    session.endWith(signal);
    try {
      await session.handshake();
      return session;
    } catch (error) {
      session.end('the handshake failed');
      throw error;
    }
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
    await this.request('HealthCheckRequest', {});
  }

  requireAbility(ability: Ability): void {
    if (!this.abilities?.[ability]) throw lacksAbility(ability, addressOf(this.server));
  }

  /** A failure whose code is among `expectedErrors` is given back as a reply, for the caller to judge. */
  async request<T extends RequestType>(
    type: T,
    body: RequestOf<T>,
    headers: Record<string, string> = {},
    expectedErrors: readonly number[] = [],
  ): Promise<ReplyOf<T> & WireReply> {
    const reply = (await this.channel.call({ type, body, headers })) as Payload<WireReply>;
    this.lastReplyAt = performance.now();
    this.pingsInARow = 0;
    const isSuccess = reply.body.resultCode === 200 && reply.type === replyTypeOf(type);
    if (isSuccess || expectedErrors.includes(reply.body.errorCode ?? 0)) return reply.body as ReplyOf<T> & WireReply;
    const content = 'content' in body ? String(body.content) : undefined;
    throw this.translate(reply, headers, content);
  }

  private async handshake(): Promise<void> {
    const { settings, module } = this.parts;
    const { connectionId, supportAbilityNegotiation } = await this.request('ServerCheckRequest', {});
    this.connectionId = connectionId ?? '';

    const acked = new AbortController();
    const write = this.channel.openStream((message) => {
      const push = message as Push & { body: { requestId?: string } };
      if (push.type === 'SetupAckRequest') {
        this.abilities = push.body.abilityTable ?? {};
        return acked.abort();
      }
      // The ack comes first: no subscriber may delay it, or the server would repeat the push and then eject us.
      write({ type: replyTypeOf(push.type), body: { resultCode: 200, requestId: push.body.requestId } });
      if (this.established) this.deliver(push);
    });
    const labels = {
      ...grayLabelsOf(settings.gray),
      ...this.parts.labels,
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

    await (supportAbilityNegotiation ? this.waitForSetupAck(acked.signal) : this.pollUntilRegistered());
    if (this.ended.aborted) throw this.channel.failure({ why: String(this.ended.reason) });
    this.established = true;
  }

  /** Resolves when the ack comes or the session ends. */
  private async waitForSetupAck(acked: AbortSignal): Promise<void> {
    const timeout = new IdleTimeout(this.parts.settings.requestTimeoutMs, () =>
      this.end('the server did not confirm the setup'),
    );
    await new Promise((resolve) => {
      for (const signal of [acked, this.ended]) signal.addEventListener('abort', resolve);
    });
    timeout.stop();
  }

  /** Older servers register a connection some time after its setup, and do not say when. */
  private async pollUntilRegistered(): Promise<void> {
    const deadline = performance.now() + this.parts.settings.requestTimeoutMs;
    for (let pauseMs = SETUP_POLL_MS; ; pauseMs *= 2) {
      try {
        return await this.ping();
      } catch (error) {
        if (this.ended.aborted || performance.now() + pauseMs > deadline) throw error;
      }
      await pause(pauseMs, this.ended);
    }
  }

  private deliver(push: Push): void {
    try {
      this.parts.onPush(push, this);
    } catch {
      // A new session reads everything again, so nothing is lost.
      this.end('the server sent a push that we cannot read');
    }
  }

  private translate({ type, body }: Payload<WireReply>, headers: Record<string, string>, content?: string): NacosError {
    const code = body.errorCode ?? WireError.failed;
    const message = typeof body.message === 'string' ? body.message : '';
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
    if (code === WireError.unreadable) return errorOf({ address, status: 400, message: 'unreadable', secrets: [] });
    const status = code === WireError.noHandler ? 501 : code;
    return errorOf({ address, status, message, content, secrets: secretsIn(headers) });
  }
}
