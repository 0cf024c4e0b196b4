import {
  ANY,
  decodePayload,
  MAP_ENTRY,
  METADATA,
  PAYLOAD,
  type Payload,
} from '../../../lib/transport/protocol/payload.codec.js';
import { findField, readFields } from '../../../lib/transport/protocol/protobuf.js';

/** Clients send about ten. */
const MAX_HEADERS = 1000;
/** Bounds the memory of a parsed request. A batch of 10,000 instances or listens has fewer. */
const MAX_JSON_VALUES = 250_000;

/** A client's message, which also has headers and its address. The errors never quote it. */
export function decodeRequest(message: Buffer): Payload {
  const metadata = findField(message, PAYLOAD.metadata);
  const headers = new Map<string, string>();
  readFields(metadata, (field, entry) => {
    if (field !== METADATA.headers) return;
    headers.set(findField(entry, MAP_ENTRY.key).toString(), findField(entry, MAP_ENTRY.value).toString());
    if (headers.size > MAX_HEADERS) throw new Error('the message has too many headers');
  });
  if (hasMoreValuesThan(MAX_JSON_VALUES, findField(message, PAYLOAD.body, ANY.value))) {
    throw new Error('the message has too many JSON values');
  }
  const clientIp = findField(metadata, METADATA.clientIp).toString();
  return { ...decodePayload(message), headers: Object.fromEntries(headers), clientIp };
}

const [QUOTE, BACKSLASH, COMMA, OPEN_BRACKET, OPEN_BRACE] = Buffer.from('"\\,[{');

/** Counts without parsing: 10 MiB of `[` or `{},` would become hundreds of megabytes of objects. */
function hasMoreValuesThan(limit: number, json: Uint8Array): boolean {
  if (json.length <= limit) return false;
  let count = 0;
  let isInString = false;
  for (let index = 0; index < json.length && count <= limit; index++) {
    const byte = json[index];
    if (byte === QUOTE) isInString = !isInString;
    else if (isInString) index += Number(byte === BACKSLASH);
    else if (byte === COMMA || byte === OPEN_BRACKET || byte === OPEN_BRACE) count++;
  }
  return count > limit;
}
