import { NacosError } from '../../common/nacos.error.js';
import { pause } from '../../common/waiting.js';
import {
  type ConnectionSetup,
  type Pushes,
  type ReplyOf,
  replyTypeOf,
  type RequestOf,
  type RequestType,
  WireError,
  type WireReply,
} from '../../protocol/messages.js';
import type { Payload } from '../../protocol/payload.codec.js';
import type { Server } from '../../server-list/server.js';
import { CLIENT_VERSION, type ConnectionSettings } from '../connection.settings.js';
import { beingWritten, errorOf, secretsIn } from '../server-errors.js';
import { Session } from '../link/session.js';
import type { GrpcChannel } from './grpc-channel.js';

export type Push = { [T in keyof Pushes]: { type: T; body: Pushes[T] } }[keyof Pushes];

export interface GrpcSessionParts {
  readonly settings: ConnectionSettings;
  /** The server keeps instances and subscriptions only for a connection labelled `naming`. */
  readonly module: 'config' | 'naming';
  readonly onPush: (push: Push, session: GrpcSession) => void;
}

const SETUP_POLL_MS = 10;

/** Loaded on first use, so that an app on HTTP, or a unit test, never pays for grpc-js. */
export async function openChannel(server: Server, settings: ConnectionSettings): Promise<GrpcChannel> {
  const { GrpcChannel } = await import('./grpc-channel.js');
  return new GrpcChannel(server, settings);
}

/** One registered connection: the handshake, requests, and pushes with their acks. */
export class GrpcSession extends Session {
  /** `undefined` if the server does not negotiate: Nacos before 2.3, and r-nacos. */
  abilities?: Readonly<Record<string, boolean>>;
  connectionId = '';
  private established = false;

  private constructor(
    server: Server,
    private readonly channel: GrpcChannel,
    private readonly parts: GrpcSessionParts,
  ) {
    super(server);
    this.ended.addEventListener('abort', () => channel.close(String(this.ended.reason)));
  }

  static async open(server: Server, parts: GrpcSessionParts, signal: AbortSignal): Promise<GrpcSession> {
    const session = new GrpcSession(server, await openChannel(server, parts.settings), parts);
    session.endWith(signal);
    try {
      await session.handshake();
      return session;
    } catch (error) {
      session.end('the handshake failed');
      throw error;
    }
  }

  async ping(): Promise<void> {
    await this.request('HealthCheckRequest', {});
  }

  async request<T extends RequestType>(
    type: T,
    body: RequestOf<T>,
    headers: Record<string, string> = {},
  ): Promise<ReplyOf<T>> {
    const reply = (await this.channel.call({ type, body, headers })) as Payload<WireReply>;
    if (reply.body.resultCode === 200 && reply.type === replyTypeOf(type)) return reply.body as ReplyOf<T>;
    const content = 'content' in body ? String(body.content) : undefined;
    throw this.translate(reply, headers, content);
  }

  private async handshake(): Promise<void> {
    const { settings, module } = this.parts;
    const { connectionId, supportAbilityNegotiation } = await this.request('ServerCheckRequest', {});
    if (this.ended.aborted) throw this.channel.failure(String(this.ended.reason));
    this.connectionId = connectionId ?? '';

    const acked = new AbortController();
    this.ended.addEventListener('abort', () => acked.abort());
    const stream = this.channel.openStream((why) => this.end(why));
    stream.on('data', (push: Push & { body: { requestId?: string } }) => {
      if (push.type === 'SetupAckRequest') {
        this.abilities = push.body.abilityTable ?? {};
        return acked.abort();
      }
      // The ack comes first: no subscriber may delay it, or the server would repeat the push and then eject us.
      stream.write({ type: replyTypeOf(push.type), body: { resultCode: 200, requestId: push.body.requestId } });
      if (this.established) this.deliver(push);
    });
    const labels = { source: 'sdk', module, AppName: settings.appName ?? 'unknown' };
    // No tenant: given the default one, r-nacos writes it into the pushes of every namespace.
    const setup: ConnectionSetup = { clientVersion: CLIENT_VERSION, labels, abilityTable: {} };
    stream.write({ type: 'ConnectionSetupRequest', body: setup, clientIp: this.channel.localAddress });

    if (supportAbilityNegotiation) await pause(settings.requestTimeoutMs, acked.signal);
    else await this.pollUntilRegistered();
    if (this.ended.aborted) throw this.channel.failure(String(this.ended.reason));
    if (supportAbilityNegotiation && !this.abilities)
      throw this.channel.failure('the server did not confirm the setup');
    this.established = true;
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
      this.end('the server sent a push that makes no sense');
    }
  }

  private translate({ type, body }: Payload<WireReply>, headers: Record<string, string>, content?: string): NacosError {
    const code = body.errorCode ?? WireError.failed;
    const message = body.message ?? '';
    if (type === 'ErrorResponse') {
      if (code === WireError.serverStarting) return this.channel.failure('the server is still starting');
      if (code === WireError.connectionUnknown || code === WireError.noNamingClient) {
        const why = 'the server does not know this connection';
        if (this.established) this.end(why);
        return this.channel.failure(`${why} (a proxy must forward plain TCP)`);
      }
    } else if (type === 'ConfigQueryResponse') {
      if (code === WireError.configNotFound) return new NacosError('DOCUMENT_NOT_FOUND', 'No such document.');
      if (code === WireError.badRequest && !message.startsWith('Param check')) return beingWritten();
    }
    const { address } = this.channel;
    // The server's words for an unreadable request quote that request.
    if (code === WireError.unreadable) return errorOf({ address, status: 400, message: 'unreadable', secrets: [] });
    const status = code === WireError.noHandler ? 501 : code;
    return errorOf({ address, status, message, content, secrets: secretsIn(headers) });
  }
}
