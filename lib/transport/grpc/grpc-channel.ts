import { Client, type ClientDuplexStream, connectivityState, type ServiceError, status } from '@grpc/grpc-js';
import { NacosError } from '../../common/nacos.error.js';
import { MAX_MESSAGE_BYTES, type Payload, STREAM_METHOD, UNARY_METHOD } from '../../protocol/payload.codec.js';
import { addressOf, type Server } from '../../server-list/server.js';
import { type ConnectionSettings, grpcTargetOf, nodeTlsOptions } from '../connection.settings.js';
import { secretsIn, unreachable, withoutSecrets } from '../server-errors.js';
import { SingleSocket } from './single-socket.js';

const CHANNEL_OPTIONS = {
  'grpc.use_local_subchannel_pool': 1,
  'grpc.enable_http_proxy': 0,
  'grpc.enable_retries': 0,
  'grpc.enable_channelz': 0,
  'grpc.service_config_disable_resolution': 1,
  'grpc.max_send_message_length': MAX_MESSAGE_BYTES,
  // JSON escapes can make a document that was published by HTTP several times longer.
  'grpc.max_receive_message_length': 6 * MAX_MESSAGE_BYTES,
};

/** One socket to the gRPC port of one node. */
export class GrpcChannel {
  readonly address: string;
  private readonly socket: SingleSocket;
  private readonly client: Client;
  private readonly calls = new Set<{ cancel(): void }>();
  private closedBecause?: string;

  constructor(
    server: Server,
    private readonly settings: ConnectionSettings,
  ) {
    const target = grpcTargetOf(server, settings);
    this.address = addressOf(target);
    this.socket = new SingleSocket(target.host, target.secure ? nodeTlsOptions(settings.tls) : undefined);
    // With the scheme, a host named `unix` stays a host.
    this.client = new Client(`dns:${this.address}`, this.socket, CHANNEL_OPTIONS);
  }

  get localAddress(): string | undefined {
    return this.socket.localAddress;
  }

  call(payload: Payload): Promise<Payload> {
    if (this.closedBecause) return Promise.reject(this.failure(this.closedBecause));
    const { path, requestSerialize, responseDeserialize } = UNARY_METHOD;
    const options = { deadline: Date.now() + this.settings.requestTimeoutMs };
    return new Promise((resolve, reject) => {
      const message = { clientIp: this.localAddress, ...payload };
      const call = this.client.makeUnaryRequest(path, requestSerialize, responseDeserialize, message, options, done);
      const translate = (error: ServiceError): NacosError => this.translate(error, payload);
      const { calls } = this;
      calls.add(call);
      function done(error: ServiceError | null, reply?: Payload): void {
        calls.delete(call);
        if (error) reject(translate(error));
        else resolve(reply as Payload);
      }
    });
  }

  /** Call it on a channel that has just answered. `onLost` runs when the stream or the socket can carry no more. */
  openStream(onLost: (why: string) => void): ClientDuplexStream<Payload, Payload> {
    const { path, requestSerialize, responseDeserialize } = STREAM_METHOD;
    const stream = this.client.makeBidiStreamRequest(path, requestSerialize, responseDeserialize);
    this.calls.add(stream);
    stream.on('error', (error: ServiceError) => onLost(this.describe(error)));
    stream.on('end', () => onLost('the server ended the stream'));
    // After a GOAWAY the stream reports nothing, yet no further request can use this socket.
    const channel = this.client.getChannel();
    channel.watchConnectivityState(connectivityState.READY, Infinity, () => onLost('the connection closed'));
    return stream;
  }

  failure(why: string): NacosError {
    return unreachable(`${this.address} over gRPC`, why);
  }

  close(why: string): void {
    if (this.closedBecause) return;
    this.closedBecause = why;
    for (const call of this.calls) call.cancel();
    this.client.close();
    this.socket.destroy();
  }

  private translate(error: ServiceError, { body, headers = {} }: Payload): NacosError {
    if (error.code === status.RESOURCE_EXHAUSTED && /larger than|exceeds maximum/.test(error.details)) {
      return new NacosError(
        'LIMIT_EXCEEDED',
        'The message is larger than the limit of 10 MiB that Nacos has for gRPC.',
      );
    }
    // The details may come from the server or a proxy, and quote the request.
    const details =
      'content' in body ? `gRPC status ${status[error.code]}` : withoutSecrets(error.details, secretsIn(headers));
    return this.failure(this.closedBecause ?? this.describe({ code: error.code, details }));
  }

  /** Leaves out grpc-js's timestamps and notes, so that one cause always reads the same. */
  private describe({ code, details }: Pick<ServiceError, 'code' | 'details'>): string {
    if (code === status.DEADLINE_EXCEEDED) return `no answer within ${this.settings.requestTimeoutMs} ms`;
    const cause = details
      .replace(/^.*Last error: (?:Error: )?/s, '')
      .replace(/\.? Resolution note:.*$/s, '')
      .replace(/ ?\(\d{4}-[\d:.TZ-]+\)/, '');
    return cause.replace(/\s+/g, ' ').trim() || 'the connection closed';
  }
}
