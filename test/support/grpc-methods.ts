// Nacos's two gRPC methods for grpc-js, with protobufjs for the envelope. They share no code with our own framing.
import protobuf from 'protobufjs';
import type { Payload } from '../../lib/transport/protocol/payload.codec.js';

export const envelope = protobuf
  .parse(
    `syntax = "proto3";
    message Metadata { string type = 3; map<string, string> headers = 7; string clientIp = 8; }
    message Any { string typeUrl = 1; bytes value = 2; }
    message Payload { Metadata metadata = 2; Any body = 3; }`,
  )
  .root.lookupType('Payload');

export function serialize({ body, ...metadata }: Payload): Buffer {
  return Buffer.from(envelope.encode({ metadata, body: { value: Buffer.from(JSON.stringify(body)) } }).finish());
}

export function deserialize(bytes: Buffer): Payload {
  const { metadata, body } = envelope.decode(bytes) as any;
  const { type, headers, clientIp } = metadata;
  return { type, headers, clientIp, body: JSON.parse(Buffer.from(body.value).toString()) };
}

const codec = {
  requestSerialize: serialize,
  requestDeserialize: deserialize,
  responseSerialize: serialize,
  responseDeserialize: deserialize,
};

export const UNARY_METHOD = { path: '/Request/request', requestStream: false, responseStream: false, ...codec };

export const STREAM_METHOD = {
  path: '/BiRequestStream/requestBiStream',
  requestStream: true,
  responseStream: true,
  ...codec,
};
