import { describe, expect, it } from '@jest/globals';
import { once } from 'node:events';
import { connect, constants, createServer, type ServerHttp2Session, type ServerHttp2Stream } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { encodeFrame } from '../../lib/transport/protocol/grpc-framing.js';
import { STREAM_PATH, UNARY_PATH } from '../../lib/transport/protocol/payload.codec.js';
import { startApp, startNacos } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { portOf } from '../support/fault-proxy.js';
import { deserialize, serialize } from '../support/grpc-methods.js';
import { eventually } from '../support/wait.js';

const GRPC = { ':status': 200, 'content-type': 'application/grpc' };
const frameOf = (type: string, body: object = {}) => encodeFrame([serialize({ type, body })]);
const document = (content: string) => frameOf('ConfigQueryResponse', { resultCode: 200, content });

function reply(stream: ServerHttp2Stream, bytes: Buffer, trailers: object = { 'grpc-status': 0 }) {
  stream.respond(GRPC, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ ...trailers })).end(bytes);
}

/** Does the handshake and health checks, and leaves the stream of each other request to the test. */
async function rawServer(onRequest: (stream: ServerHttp2Stream) => void, { pauseMs = 0 } = {}) {
  const sessions: ServerHttp2Session[] = [];
  const seen: string[] = [];
  const server = createServer().on('session', (session) => {
    sessions.push(session.on('ping', () => seen.push('PING')).on('error', () => {}));
  });
  server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers[':path'] === STREAM_PATH) {
      stream.resume().respond(GRPC);
      return void stream.write(frameOf('SetupAckRequest'));
    }
    const chunks: Buffer[] = [];
    stream.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      if (pauseMs > 0) setTimeout(() => stream.resume(), pauseMs, stream.pause());
    });
    stream.on('end', () => {
      if (stream.destroyed || stream.closed) return;
      const { type } = deserialize(Buffer.concat(chunks).subarray(5));
      seen.push(type);
      if (type.startsWith('Config')) return onRequest(stream);
      reply(stream, frameOf(type.replace('Request', 'Response'), { resultCode: 200, supportAbilityNegotiation: true }));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanup(() => (server.close(), sessions.forEach((session) => session.destroy())));
  const options = { serverAddr: '127.0.0.1:1', grpcPort: portOf(server), cacheDir: false as const };
  return { sessions, seen, options };
}

describe('a gRPC reply', () => {
  it.each<[string, (stream: ServerHttp2Stream) => void, RegExp]>([
    [
      'has only an error status',
      (stream) => stream.respond({ ...GRPC, 'grpc-status': 14, 'grpc-message': 'no%20upstream%' }, { endStream: true }),
      /gRPC status 14, "no upstream%"/,
    ],
    ['has an error status after its message', (s) => reply(s, document('a'), { 'grpc-status': 13 }), /gRPC status 13/],
    ['has no status', (stream) => (stream.respond(GRPC), stream.end(document('a'))), /with no status/],
    ['has no message', (stream) => reply(stream, Buffer.alloc(0)), /ended the stream/],
    ['is cut short', (stream) => reply(stream, document('a').subarray(0, 20)), /middle of a message/],
    ['is no envelope', (stream) => reply(stream, encodeFrame([Buffer.from('hello')])), /not valid protobuf/],
    ['is a reset', (stream) => stream.close(constants.NGHTTP2_INTERNAL_ERROR), /with no status/],
    ['is the page of a proxy', (stream) => (stream.respond({ ':status': 502 }), stream.end('<html>')), /HTTP 502/],
  ])('that %s fails the request, and the connection goes on', async (_, answer, message) => {
    const answers = [answer, (stream: ServerHttp2Stream) => reply(stream, document('good'))];
    const server = await rawServer((stream) => answers.shift()!(stream));
    const { config } = await startApp(server.options);
    await expect(config.getConfig('a')).rejects.toMatchObject({
      code: 'UNAVAILABLE',
      message: expect.stringMatching(message),
    });
    expect(await config.getConfig('a')).toBe('good');
    expect(server.sessions).toHaveLength(1);
  });

  it('that announces 4 GB is refused at once', async () => {
    const server = await rawServer((stream) => (stream.respond(GRPC), stream.write(Buffer.from('00ffffffff', 'hex'))));
    const { config } = await startApp(server.options);
    await expect(config.getConfig('a')).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  });

  it('that never comes times out on a busy connection, and its stream is cancelled', async () => {
    let lost: ServerHttp2Stream | undefined;
    const server = await rawServer((stream) => (lost ? reply(stream, document('other')) : (lost = stream)));
    const { config } = await startApp({ ...server.options, requestTimeoutMs: 500 });
    let failure: unknown;
    config.getConfig('lost').catch((error) => (failure = error));
    await eventually(() => lost !== undefined);
    await eventually(async () => (await config.getConfig('other')) === 'other' && failure !== undefined);
    expect(failure).toMatchObject({ code: 'UNAVAILABLE', message: expect.stringContaining('no answer within 500 ms') });
    await eventually(() => lost!.rstCode === constants.NGHTTP2_CANCEL);
  });
});

const KEY = { dataId: 'a', group: 'DEFAULT_GROUP', namespace: 'public' };

it('a gRPC request that is still being uploaded may take longer than the timeout', async () => {
  const published = frameOf('ConfigPublishResponse', { resultCode: 200 });
  const server = await rawServer((stream) => reply(stream, published), { pauseMs: 20 });
  const { transport } = await startApp({ ...server.options, requestTimeoutMs: 800 });
  await transport.config.publish(KEY, { content: 'x'.repeat(1_000_000), type: 'text' });
  expect(server.seen.filter((type) => type === 'ConfigPublishRequest')).toHaveLength(1);
});

describe('a GOAWAY', () => {
  it('lets a write in flight finish, and then a new connection opens', async () => {
    const server = await rawServer((stream) => {
      stream.session!.goaway(constants.NGHTTP2_NO_ERROR, stream.id);
      stream.session!.ping(() => reply(stream, frameOf('ConfigPublishResponse', { resultCode: 200 })));
    });
    const { transport } = await startApp(server.options);
    await transport.config.publish(KEY, { content: 'one', type: 'text', casMd5: 'f'.repeat(32) });
    await eventually(() => server.sessions.length === 2);
    expect(server.seen.filter((type) => type === 'ConfigPublishRequest')).toHaveLength(1);
  });

  it('with an error is logged with its words', async () => {
    const server = await rawServer((stream) => reply(stream, document('one')));
    const { config, log } = await startApp(server.options);
    await config.getConfig('a');
    server.sessions[0].goaway(constants.NGHTTP2_ENHANCE_YOUR_CALM, 0, Buffer.from('too_many_pings'));
    await eventually(() => server.sessions.length === 2);
    expect(log.text).toContain('GOAWAY 11 "too_many_pings"');
  });
});

it('an idle connection sends at most two PINGs between requests, as Nacos demands', async () => {
  const server = await rawServer((stream) => reply(stream, document('one')));
  await (await startApp({ ...server.options, intervals: { healthCheckMs: 20 } })).config.getConfig('a');
  await eventually(() => server.seen.join().includes('PING,PING,HealthCheckRequest,PING,PING,HealthCheckRequest'));
  expect(server.seen.join()).not.toContain('PING,PING,PING');
});

describe('the embedded server', () => {
  const check = frameOf('ServerCheckRequest');

  it.each([
    ['an unknown method', '/Other/method', check, '12'],
    ['no message', UNARY_PATH, Buffer.alloc(0), '13'],
    ['two messages', UNARY_PATH, Buffer.concat([check, check]), '13'],
    ['half a message', UNARY_PATH, check.subarray(0, 9), '13'],
    ['a compressed message', STREAM_PATH, Buffer.from('0100000001ab', 'hex'), '12'],
    ['a message of 4 GB', UNARY_PATH, Buffer.from('00ffffffff', 'hex'), '8'],
  ])('answers %s with a status, and serves the next call', async (_, path, bytes, status) => {
    const session = connect(`http://127.0.0.1:${(await startNacos()).port + 1000}`).on('error', () => {});
    cleanup(() => session.destroy());
    const send = (to: string, body: Buffer) => session.request({ ':method': 'POST', ':path': to }).end(body);
    const [headers] = await once(send(path, bytes).resume(), 'response');
    expect(headers['grpc-status']).toBe(status);
    expect(deserialize((await buffer(send(UNARY_PATH, check))).subarray(5)).type).toBe('ServerCheckResponse');
  });
});
