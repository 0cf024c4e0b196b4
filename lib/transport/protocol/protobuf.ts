// The part of the protobuf wire format that the Nacos envelope uses: strings, bytes and nested messages.

const VARINT = 0;
const FIXED_64 = 1;
const LENGTH_DELIMITED = 2;
const FIXED_32 = 5;
const MAX_VARINT_BYTES = 10;

/** The tag and length that go before the content of a field. */
export function fieldHeader(fieldNumber: number, length: number): Buffer {
  return startField(fieldNumber, length, 0);
}

export function countBytes(parts: readonly (string | Buffer)[]): number {
  return parts.reduce((sum, part) => sum + Buffer.byteLength(part), 0);
}

export function encodeField(fieldNumber: number, ...content: (string | Buffer)[]): Buffer {
  const length = countBytes(content);
  const field = startField(fieldNumber, length, length);
  let offset = field.length - length;
  for (const part of content) offset += typeof part === 'string' ? field.write(part, offset) : part.copy(field, offset);
  return field;
}

/** The tag and the length, and after them `room` bytes that the caller must fill. */
function startField(fieldNumber: number, length: number, room: number): Buffer {
  const tag = fieldNumber * 8 + LENGTH_DELIMITED;
  const field = Buffer.allocUnsafe(varintSize(tag) + varintSize(length) + room);
  writeVarint(field, length, writeVarint(field, tag, 0));
  return field;
}

/** Calls `visit` for each length-delimited field, and skips numeric fields. It throws if the message is malformed. */
export function readFields(message: Buffer, visit: (fieldNumber: number, content: Buffer) => void): void {
  let offset = 0;

  function readVarint(): number {
    let value = 0;
    for (let index = 0; index < MAX_VARINT_BYTES && offset < message.length; index++) {
      const byte = message[offset++]!;
      value += (byte & 0x7f) * 128 ** index;
      if (byte < 0x80) return value;
    }
    throw malformed();
  }

  function take(length: number): Buffer {
    if (length > message.length - offset) throw malformed();
    return message.subarray(offset, (offset += length));
  }

  while (offset < message.length) {
    const tag = readVarint();
    const wireType = tag % 8;
    if (wireType === LENGTH_DELIMITED) visit(Math.floor(tag / 8), take(readVarint()));
    else if (wireType === VARINT) readVarint();
    else if (wireType === FIXED_64) take(8);
    else if (wireType === FIXED_32) take(4);
    else throw malformed();
  }
}

/** The content of a field inside nested messages. It is empty if the field is missing. */
export function findField(message: Buffer, fieldNumber: number, ...inner: number[]): Buffer {
  let found = message.subarray(0, 0);
  readFields(message, (each, content) => (found = each === fieldNumber ? content : found));
  return inner.reduce((outer, next) => findField(outer, next), found);
}

function varintSize(value: number): number {
  return value < 0x80 ? 1 : 1 + varintSize(value >>> 7);
}

/** Gives the offset after it. */
function writeVarint(target: Buffer, value: number, offset: number): number {
  target[offset] = value < 0x80 ? value : (value & 0x7f) | 0x80;
  return value < 0x80 ? offset + 1 : writeVarint(target, value >>> 7, offset + 1);
}

function malformed(): Error {
  return new Error('the message is not valid protobuf');
}
