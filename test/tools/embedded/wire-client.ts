import { Client, credentials } from '@grpc/grpc-js';
import { getReplyType } from '../../../lib/transport/protocol/messages.js';
import type { Payload } from '../../../lib/transport/protocol/payload.codec.js';
import { STREAM_METHOD, UNARY_METHOD } from '../../support/grpc-methods.js';
import { eventually } from '../../support/wait.js';

/** One gRPC connection that sends exactly what it is told to, right or wrong. */
export class WireClient {
  readonly pushes: Payload<any>[] = [];
  headers: Record<string, string> = {};
  /** The `resultCode` to acknowledge a push with, or nothing to stay silent. */
  ackWith: (push: Payload<any>) => number | undefined = () => 200;
  stream?: ReturnType<Client['makeBidiStreamRequest']>;
  isStreamOver = false;
  private readonly client: Client;

  constructor(serverAddr: string, channelCredentials = credentials.createInsecure()) {
    const target = serverAddr.replace(/\d+$/, (port) => String(Number(port) + 1000));
    this.client = new Client(target, channelCredentials, {
      'grpc.use_local_subchannel_pool': 1,
      'grpc.enable_http_proxy': 0,
      'grpc.max_receive_message_length': -1,
    });
  }

  call(type: string, body: object = {}, headers = this.headers): Promise<Payload<any>> {
    return this.callWithBytes(UNARY_METHOD.requestSerialize({ type, body, headers }));
  }

  callWithBytes(bytes: Buffer): Promise<Payload<any>> {
    const { path, responseDeserialize } = UNARY_METHOD;
    return new Promise((resolve, reject) =>
      this.client.makeUnaryRequest(
        path,
        () => bytes,
        responseDeserialize,
        {},
        { deadline: Date.now() + 20_000 },
        (error, reply) => (error ? reject(error) : resolve({ type: reply!.type, body: reply!.body })),
      ),
    );
  }

  async setUp(module = 'naming', fields: object = { abilityTable: {} }) {
    const { path, requestSerialize, responseDeserialize } = STREAM_METHOD;
    const stream = this.client.makeBidiStreamRequest(path, requestSerialize, responseDeserialize);
    this.stream = stream;
    stream.on('error', () => {}).on('status', () => (this.isStreamOver = true));
    stream.on('data', ({ type, body }: Payload<any>) => {
      this.pushes.push({ type, body });
      const resultCode = body.requestId && this.ackWith({ type, body });
      if (resultCode) stream.write({ type: getReplyType(type), body: { resultCode, requestId: body.requestId } });
    });
    const setup = { clientVersion: 'wire-client', tenant: '', labels: { source: 'sdk', module }, ...fields };
    stream.write({ type: 'ConnectionSetupRequest', body: setup, clientIp: '127.0.0.1' });
    await eventually(async () => (await this.call('HealthCheckRequest')).body.resultCode === 200);
    return this;
  }

  pushed(type: string) {
    return this.pushes.filter((push) => push.type === type).map(({ body }) => body);
  }

  close() {
    this.stream?.cancel();
    this.client.close();
  }
}
