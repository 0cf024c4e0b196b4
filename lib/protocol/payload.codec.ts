import protobuf from 'protobufjs/light.js';
import { parseObject } from '../common/json.js';

/** One gRPC message: a JSON body in a protobuf envelope. */
export interface Payload<Body = object> {
  /** The simple name of the Java class, such as `ConfigQueryRequest`. */
  type: string;
  body: Body;
  headers?: Record<string, string>;
  clientIp?: string;
}

interface Envelope {
  metadata: { type: string; headers: Record<string, string>; clientIp: string } | null;
  body: { value: Uint8Array } | null;
}

export const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;
export const GRPC_PORT_OFFSET = 1000;

const envelope = new protobuf.Type('Payload')
  .add(
    new protobuf.Type('Metadata')
      .add(new protobuf.Field('type', 3, 'string'))
      .add(new protobuf.MapField('headers', 7, 'string', 'string'))
      .add(new protobuf.Field('clientIp', 8, 'string')),
  )
  .add(new protobuf.Type('Any').add(new protobuf.Field('value', 2, 'bytes')))
  .add(new protobuf.Field('metadata', 2, 'Metadata'))
  .add(new protobuf.Field('body', 3, 'Any'));
new protobuf.Root().add(envelope);

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

function encodePayload({ body, ...metadata }: Payload): Buffer {
  return asBuffer(envelope.encode({ metadata, body: { value: Buffer.from(JSON.stringify(body)) } }).finish());
}

export function decodePayload(bytes: Buffer): Payload {
  const { metadata, body } = envelope.decode(bytes) as unknown as Envelope;
  const json = body && body.value.length > 0 ? parseObject(asBuffer(body.value).toString()) : undefined;
  // Not the parser's own error, which quotes the text.
  if (!metadata || !json) throw new Error('The message is not a Nacos payload with a JSON object as its body.');
  return { type: metadata.type, headers: metadata.headers, clientIp: metadata.clientIp, body: json };
}

const codec = {
  requestSerialize: encodePayload,
  requestDeserialize: decodePayload,
  responseSerialize: encodePayload,
  responseDeserialize: decodePayload,
};

/** Carries every request of a client but the setup. */
export const UNARY_METHOD = { path: '/Request/request', requestStream: false, responseStream: false, ...codec };

/** Carries the setup, the server's pushes and their acks. */
export const STREAM_METHOD = {
  path: '/BiRequestStream/requestBiStream',
  requestStream: true,
  responseStream: true,
  ...codec,
};
