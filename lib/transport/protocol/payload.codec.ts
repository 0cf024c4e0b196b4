import { parseObject } from '../../common/json.js';
import { encodeField, fieldHeader, findField } from './protobuf.js';

/** One gRPC message: a JSON body in a protobuf envelope. */
export interface Payload<Body = object> {
  /** The simple name of the Java class, such as `ConfigQueryRequest`. */
  type: string;
  body: Body;
  headers?: Record<string, string>;
  clientIp?: string;
}

/** The largest message that Nacos accepts, unless its operator has changed the limit. */
export const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;
export const GRPC_PORT_OFFSET = 1000;

/** Carries every request of a client but the setup. */
export const UNARY_PATH = '/Request/request';
/** Carries the setup, the server's pushes and their acks. */
export const STREAM_PATH = '/BiRequestStream/requestBiStream';

// The field numbers of Nacos's `nacos_grpc_service.proto`.
export const PAYLOAD = { metadata: 2, body: 3 };
export const METADATA = { type: 3, headers: 7, clientIp: 8 };
export const MAP_ENTRY = { key: 1, value: 2 };
export const ANY = { value: 2 };

/** Gives the message in parts, so that a large body is copied only once, into its frame. */
export function encodePayload({ type, body, headers = {}, clientIp }: Payload): Buffer[] {
  const metadata = [encodeField(METADATA.type, type)];
  for (const [name, value] of Object.entries(headers)) {
    metadata.push(encodeField(METADATA.headers, encodeField(MAP_ENTRY.key, name), encodeField(MAP_ENTRY.value, value)));
  }
  if (clientIp) metadata.push(encodeField(METADATA.clientIp, clientIp));
  const json = Buffer.from(JSON.stringify(body));
  const jsonHeader = fieldHeader(ANY.value, json.length);
  const bodyHeader = fieldHeader(PAYLOAD.body, jsonHeader.length + json.length);
  return [encodeField(PAYLOAD.metadata, ...metadata), bodyHeader, jsonHeader, json];
}

/** Reads only what a server sends. Its errors never quote the message, which may hold secrets. */
export function decodePayload(message: Buffer): Payload {
  const type = findField(message, PAYLOAD.metadata, METADATA.type).toString();
  const body = parseObject(findField(message, PAYLOAD.body, ANY.value).toString());
  if (type && body && !Array.isArray(body)) return { type, body };
  throw new Error('the message is not a Nacos payload with a type and a JSON object');
}
