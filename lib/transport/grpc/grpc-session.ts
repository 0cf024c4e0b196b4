import type { InferOutput } from 'valibot';
import { NacosError } from '../../common/nacos.error.js';
import { deferred, pause, repeat } from '../../common/waiting.js';
import { toGrayLabels } from '../protocol/gray.js';
import type { Payload } from '../protocol/payload.codec.js';
import { CLIENT_VERSION, type ServerNode } from '../connection.settings.js';
import { beingWritten, secretsIn, STILL_STARTING, translateRefusal } from '../transport.error.js';
import { waitForAnswer } from '../idle-timeout.js';
import { type Network, Session } from '../link/session.js';
import type { NodeClient } from '../open-api/node-client.js';
import { getNamingSetupMs } from '../server-versions.js';
import { GrpcChannel } from './grpc-channel.js';
import { getReplyType, WireError } from '../protocol/messages.js';
import { type CheckedPush, outcomeSchema, parsePush, parseReply, REPLY_SCHEMAS } from '../protocol/replies.js';

type ReplyOutcome = InferOutput<typeof outcomeSchema>;
type QueryType = keyof typeof REPLY_SCHEMAS;
type QueryReply<T extends QueryType> = InferOutput<(typeof REPLY_SCHEMAS)[T]>;

/** The server keeps instances and subscriptions only for a connection labelled `naming`. */
export type GrpcModule = 'config' | 'naming';

export type GrpcNode = NodeClient<GrpcSession>;

/** Nacos ends a connection at the third PING with no reply of its own in between. */
const MAX_PINGS_IN_A_ROW = 2;
/** Nacos probes and then ejects a client that has sent no request for 20 s. A PING is no request. */
const MAX_MS_WITHOUT_REQUEST = 12_500;

/** One registered connection: the handshake, requests, and pushes with their acks. */
export class GrpcSession extends Session {
  private readonly channel = new GrpcChannel(this.server, this.network.settings, (why) => this.end(why));
  private readonly setupAck = deferred<true>();
  private established = false;
  private lastReplyAt = 0;
  private pingsInARow = 0;

  constructor(
    server: ServerNode,
    network: Network,
    private readonly module: GrpcModule,
    private readonly onPush: (push: CheckedPush, session: GrpcSession) => void,
  ) {
    super(server, network);
    this.ended.addEventListener('abort', () => this.channel.close({ why: String(this.ended.reason) }));
  }

  /** A request whose reply has more than its outcome. */
  async query<T extends QueryType>(type: T, body: object, headers?: Payload['headers']): Promise<QueryReply<T>> {
    const { fields } = await this.request(type, body, headers);
    return parseReply<QueryReply<T>>(REPLY_SCHEMAS[type], fields);
  }

  /** A failure whose code is among `expectedErrors` is given back, for the caller to decide. */
  async request(
    type: string,
    body: object,
    headers: Record<string, string> = {},
    expectedErrors: readonly number[] = [],
  ): Promise<{ errorCode?: number; fields: unknown }> {
    const request = { type, body, headers };
    const reply = await this.channel.call(request);
    this.lastReplyAt = performance.now();
    this.pingsInARow = 0;
    const outcome = parseReply(outcomeSchema, reply.body);
    const { resultCode, errorCode } = outcome;
    const isSuccess = resultCode === 200 && reply.type === getReplyType(type);
    if (isSuccess || expectedErrors.includes(errorCode ?? 0)) return { errorCode, fields: reply.body };
    throw this.translate(reply.type, outcome, request);
  }

  protected override keepAlive(): Promise<void> {
    // A PING that crossed a reply on the wire would make our count lower than the server's.
    const needsRequest = this.channel.isBusy || performance.now() - this.lastReplyAt > MAX_MS_WITHOUT_REQUEST;
    if (needsRequest || this.pingsInARow >= MAX_PINGS_IN_A_ROW) return this.ping();
    this.pingsInARow++;
    return this.channel.ping();
  }

  protected async ping(): Promise<void> {
    // A node that limits its load has answered too.
    await this.request('HealthCheckRequest', {}, {}, [WireError.rateLimited]);
  }

  protected async handshake(isProbe: boolean): Promise<void> {
    const { gray, appName, requestTimeoutMs } = this.network.settings;
    const { module, ended, channel } = this;
    const { connectionId, supportAbilityNegotiation } = await this.query('ServerCheckRequest', {});
    if (isProbe) return;
    this.facts.connectionId = connectionId;

    const write = channel.openStream(({ type, body }: Payload<{ requestId?: unknown }>) => {
      // The ack comes first: no subscriber may delay it, or the server would repeat the push and then eject us.
      if (type !== 'SetupAckRequest')
        write({ type: getReplyType(type), body: { resultCode: 200, requestId: body.requestId } });
      this.deliver(type, body);
    });
    const labels = { ...toGrayLabels(gray), source: 'sdk', module, AppName: appName ?? 'unknown' };
    // No tenant: given the default one, r-nacos writes it into the pushes of every namespace.
    const setup = { clientVersion: CLIENT_VERSION, labels, abilityTable: {} };
    write({ type: 'ConnectionSetupRequest', body: setup, clientIp: gray?.clientIp });

    if (!supportAbilityNegotiation) await this.pollUntilRegistered(requestTimeoutMs);
    else if (!(await waitForAnswer(this.setupAck.promise, requestTimeoutMs, ended)))
      this.end('the server did not confirm the setup');
    const setupMs = module === 'naming' ? getNamingSetupMs(this.facts) : 0;
    if (setupMs > 0) await pause(setupMs, ended);
    if (ended.aborted) throw channel.failure({ why: String(ended.reason) });
    this.established = true;
  }

  /** Older servers register a connection some time after its setup, and do not say when. */
  private pollUntilRegistered(forMs: number): Promise<void> {
    const deadline = performance.now() + forMs;
    const onError = (): boolean => performance.now() < deadline;
    return repeat(() => this.ping(), { forMs, firstPauseMs: 10, signal: this.ended, onError });
  }

  private deliver(type: string, body: object): void {
    try {
      const push = parsePush(type, body);
      if (push?.type === 'SetupAckRequest') {
        this.facts.abilities = push.body.abilityTable;
        this.setupAck.resolve(true);
      } else if (push && this.established && !this.ended.aborted) this.onPush(push, this);
    } catch {
      // A new session reads everything again, so nothing is lost.
      this.end('the server sent a push that we cannot read');
    }
  }

  private translate(type: string, outcome: ReplyOutcome, request: Payload): NacosError {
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
    const isPublish = 'content' in request.body;
    return translateRefusal({ address, status, message, isPublish, secrets: secretsIn(request) });
  }
}
