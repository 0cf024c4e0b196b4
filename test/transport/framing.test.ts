import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import protobuf from 'protobufjs';
import { encodeFrame, FrameReader, FramingError } from '../../lib/transport/protocol/grpc-framing.js';
import { decodePayload, encodePayload } from '../../lib/transport/protocol/payload.codec.js';
import { decodeRequest } from '../../tools/embedded/grpc/request.codec.js';
import { deserialize, envelope, serialize } from '../support/grpc-methods.js';

/** `FUZZ_RUNS=200000 FUZZ_SEED=7` turns these tests into a long fuzzing run. */
const RUNS = { numRuns: Number(process.env.FUZZ_RUNS ?? 300), seed: Number(process.env.FUZZ_SEED ?? 1) };

const bytes = (maxLength: number) => fc.uint8Array({ maxLength, size: 'max' }).map((array) => Buffer.from(array));
const text = fc.string({ unit: 'grapheme' });
const headerName = text.filter((name) => name !== '__proto__');
const payloads = fc.record({
  type: fc.string({ minLength: 1 }),
  clientIp: text,
  headers: fc.dictionary(headerName, text),
  // The lengths at which a varint grows by a byte are 128 and 16,384.
  body: fc.record({ name: text, content: fc.nat(17_000).map((length) => 'x'.repeat(length)) }),
});
const cuts = fc.array(fc.nat(), { maxLength: 30 });
const encoded = (payload: Parameters<typeof encodePayload>[0]) => Buffer.concat(encodePayload(payload));

function cut(stream: Buffer, places: number[]) {
  const ends = [...places.map((place) => place % (stream.length + 1)).sort((a, b) => a - b), stream.length];
  return ends.map((end, index) => stream.subarray(ends[index - 1] ?? 0, end));
}

function read(chunks: Buffer[], maxBytes = 1000) {
  const messages: string[] = [];
  const reader = new FrameReader(maxBytes, (message) => messages.push(message.toString('hex')));
  try {
    for (const chunk of chunks) reader.push(chunk);
    return { messages, isMidMessage: reader.isMidMessage };
  } catch (error) {
    if (!(error instanceof FramingError)) throw error;
    return { messages, status: error.status };
  }
}

describe('the frame reader', () => {
  it('gives the messages that were framed, wherever the stream is cut', () => {
    const property = fc.property(fc.array(bytes(300)), cuts, (messages, places) => {
      const stream = Buffer.concat(messages.map((message) => encodeFrame([message])));
      const expected = messages.map((message) => message.toString('hex'));
      expect(read(cut(stream, places))).toEqual({ messages: expected, isMidMessage: false });
    });
    fc.assert(property, RUNS);
  });

  it('gives no part of a message that has not arrived whole', () => {
    const property = fc.property(bytes(300), fc.nat(), (message, place) => {
      const frame = encodeFrame([message]);
      const start = frame.subarray(0, 1 + (place % (frame.length - 1)));
      expect(read([start])).toEqual({ messages: [], isMidMessage: true });
    });
    fc.assert(property, RUNS);
  });

  it('reads or refuses any bytes in the same way, wherever they are cut', () => {
    // Mostly zeros, so that many prefixes are valid.
    const byte = fc.oneof({ arbitrary: fc.constant(0), weight: 12 }, fc.nat(8), fc.nat(255));
    const property = fc.property(fc.array(byte, { maxLength: 80, size: 'max' }), cuts, (values, places) => {
      const stream = Buffer.from(values);
      expect(read(cut(stream, places))).toEqual(read([stream]));
    });
    fc.assert(property, RUNS);
  });

  it.each([
    ['at the limit', '0000000002abcd', { messages: ['abcd'], isMidMessage: false }],
    ['past the limit, from its prefix alone', '0000000003', { messages: [], status: 8 }],
    ['of 4 GB', '00ffffffff', { messages: [], status: 8 }],
    ['that is compressed', '0100000001ab', { messages: [], status: 12 }],
  ])('judges a message %s', (_, hex, result) => {
    expect(read([Buffer.from(hex, 'hex')], 2)).toEqual(result);
  });
});

describe('the envelope', () => {
  it('is read by protobufjs as we wrote it, and by us as protobufjs wrote it', () => {
    const property = fc.property(payloads, (payload) => {
      expect(deserialize(encoded(payload))).toEqual(payload);
      expect(decodeRequest(serialize(payload))).toEqual(payload);
    });
    fc.assert(property, RUNS);
  });

  it('skips the fields that a later server may add', () => {
    const property = fc.property(payloads, fc.integer({ min: 4, max: 2 ** 28 }), bytes(20), (payload, id, value) => {
      const writer = protobuf.Writer.create();
      writer.uint32(id * 8).int64(-1);
      writer.uint32(id * 8 + 1).double(0.5);
      writer.uint32(id * 8 + 2).bytes(value);
      writer.uint32(id * 8 + 5).fixed32(7);
      const unknown = writer.finish();
      expect(decodeRequest(Buffer.concat([unknown, encoded(payload), unknown]))).toEqual(payload);
    });
    fc.assert(property, RUNS);
  });

  it('that is damaged gives an object or one of our errors, which quote nothing', () => {
    const valid = encoded({ type: 'A', headers: { accessToken: 'secret' }, clientIp: '::1', body: { a: ['secret'] } });
    const edits = fc.array(fc.tuple(fc.nat(valid.length), fc.nat(12), bytes(3)), { minLength: 1, maxLength: 3 });
    const damaged = edits.map((list) =>
      list.reduce(
        (message, [at, removed, added]) =>
          Buffer.concat([
            message.subarray(0, at),
            added,
            message.subarray(at + (removed > 3 ? added.length : removed)),
          ]),
        valid,
      ),
    );
    const property = fc.property(fc.oneof(damaged, bytes(40)), (message) => {
      expect(outcomeOf(message)).toMatch(/^\[object Object\]$|^the message is not (valid protobuf|a Nacos .* object)$/);
    });
    fc.assert(property, RUNS);
  });

  it('takes no other JSON than an object for a body', () => {
    const property = fc.property(fc.json({ maxDepth: 1 }), (json) => {
      const message = envelope.encode({ metadata: { type: 'A' }, body: { value: Buffer.from(json) } }).finish();
      expect(outcomeOf(Buffer.from(message))).toMatch(json.startsWith('{') ? '[object Object]' : 'not a Nacos payload');
    });
    fc.assert(property, RUNS);
  });

  it('keeps a large document whole, whatever character meets the end of a slice', () => {
    const units = fc.array(fc.constantFrom('a', '"', '\\', '\n', '\0', 'é', '配', '😀'), {
      minLength: 1,
      maxLength: 6,
    });
    const property = fc.property(units, fc.integer({ min: 32_760, max: 140_000 }), (unit, length) => {
      const body = { content: unit.join('').repeat(Math.ceil(length / unit.length)), additionMap: { content: '"}' } };
      expect(deserialize(encoded({ type: 'A', body })).body).toEqual(body);
    });
    fc.assert(property, { ...RUNS, numRuns: Math.ceil(RUNS.numRuns / 10) });
  });

  it('refuses a JSON array as a body', () => {
    expect(() => decodePayload(serialize({ type: 'A', body: [] }))).toThrow('not a Nacos payload');
  });

  it('keeps a header named __proto__ as data', () => {
    const { headers } = decodeRequest(encoded({ type: 'A', body: {}, headers: JSON.parse('{"__proto__":"x"}') }));
    expect(Object.entries(headers!)).toEqual([['__proto__', 'x']]);
  });
});

function outcomeOf(message: Buffer) {
  try {
    return Object.prototype.toString.call(decodeRequest(message).body);
  } catch (error) {
    return (error as Error).message;
  }
}
