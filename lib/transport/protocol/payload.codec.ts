import { hasMoreValuesThan, parseObject } from '../../common/json.js';
import { encodeField, fieldHeader, readFields } from './protobuf.js';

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
const PAYLOAD = { metadata: 2, body: 3 };
const METADATA = { type: 3, headers: 7, clientIp: 8 };
const MAP_ENTRY = { key: 1, value: 2 };
const ANY = { value: 2 };

/** Clients send about ten. */
const MAX_HEADERS = 1000;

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

/** Its errors never quote the message, which may hold secrets. */
export function decodePayload(message: Buffer, maxJsonValues: number = Infinity): Payload {
  let type = '';
  let clientIp = '';
  let json = '';
  const headers = new Map<string, string>();
  const readMetadata = (field: number, content: Buffer): void => {
    if (field === METADATA.type) type = content.toString();
    else if (field === METADATA.clientIp) clientIp = content.toString();
    else if (field === METADATA.headers) headers.set(...readMapEntry(content));
    if (headers.size > MAX_HEADERS) throw new Error('the message has too many headers');
  };
  const readBody = (field: number, content: Buffer): void => {
    if (field !== ANY.value) return;
    if (hasMoreValuesThan(maxJsonValues, content)) throw new Error('the message has too many JSON values');
    json = content.toString();
  };
  readFields(message, (field, content) => {
    if (field === PAYLOAD.metadata) readFields(content, readMetadata);
    else if (field === PAYLOAD.body) readFields(content, readBody);
  });
  const body = parseObject(json);
  if (!type || !body || Array.isArray(body))
    throw new Error('the message is not a Nacos payload with a type and a JSON object');
  return { type, body, headers: Object.fromEntries(headers), clientIp };
}

function readMapEntry(entry: Buffer): [string, string] {
  const pair: [string, string] = ['', ''];
  readFields(entry, (field, content) => {
    if (field === MAP_ENTRY.key) pair[0] = content.toString();
    else if (field === MAP_ENTRY.value) pair[1] = content.toString();
  });
  return pair;
}
