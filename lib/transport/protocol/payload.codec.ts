import { parseObject } from '../../common/json.js';
import { countBytes, encodeField, fieldHeader, findField } from './protobuf.js';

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
const SLICE_LENGTH = 32 * 1024;

/** Carries every request of a client but the setup. */
export const UNARY_PATH = '/Request/request';
/** Carries the setup, the server's pushes and their acks. */
export const STREAM_PATH = '/BiRequestStream/requestBiStream';

// The field numbers of Nacos's `nacos_grpc_service.proto`.
export const PAYLOAD = { metadata: 2, body: 3 };
export const METADATA = { type: 3, headers: 7, clientIp: 8 };
export const MAP_ENTRY = { key: 1, value: 2 };
export const ANY = { value: 2 };

/** Gives the message in parts, so that a large body need not be copied. */
export function encodePayload({ type, body, headers = {}, clientIp }: Payload): Buffer[] {
  const metadata = [encodeField(METADATA.type, type)];
  for (const [name, value] of Object.entries(headers)) {
    metadata.push(encodeField(METADATA.headers, encodeField(MAP_ENTRY.key, name), encodeField(MAP_ENTRY.value, value)));
  }
  if (clientIp) metadata.push(encodeField(METADATA.clientIp, clientIp));
  const json = encodeJson(body);
  const jsonHeader = fieldHeader(ANY.value, countBytes(json));
  const bodyHeader = fieldHeader(PAYLOAD.body, jsonHeader.length + countBytes(json));
  return [encodeField(PAYLOAD.metadata, ...metadata), bodyHeader, jsonHeader, ...json];
}

/**
 * A large document is escaped slice by slice. V8 reuses the memory of small texts, and must ask the system for that of each
 * large one. A surrogate pair that is cut becomes two escapes, which JSON reads as the pair.
 */
function encodeJson(body: { content?: unknown }): Buffer[] {
  if (typeof body.content !== 'string' || body.content.length <= SLICE_LENGTH)
    return [Buffer.from(JSON.stringify(body))];
  const { content, ...others } = body;
  const parts = [Buffer.from(JSON.stringify({ ...others, content: '' }).slice(0, -'"}'.length))];
  for (let start = 0; start < content.length; start += SLICE_LENGTH) {
    const quoted = Buffer.from(JSON.stringify(content.slice(start, start + SLICE_LENGTH)));
    parts.push(quoted.subarray(1, -1));
  }
  return [...parts, Buffer.from('"}')];
}

/** Reads only what a server sends. Its errors never quote the message, which may hold secrets. */
export function decodePayload(message: Buffer): Payload {
  const type = findField(message, PAYLOAD.metadata, METADATA.type).toString();
  const body = parseObject(findField(message, PAYLOAD.body, ANY.value).toString());
  if (type && body && !Array.isArray(body)) return { type, body };
  throw new Error('the message is not a Nacos payload with a type and a JSON object');
}
