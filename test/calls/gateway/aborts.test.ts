import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { once } from 'node:events';
import { Agent, type ServerResponse } from 'node:http';
import http2 from 'node:http2';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { WebSocket, WebSocketServer } from 'ws';
import { afterSocketPoll } from '../../../lib/common/waiting.js';
import { PLATFORMS } from '../../registration/helpers.js';
import { startChild } from '../../support/child.js';
import { cleanup } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';
import { startBackend } from '../helpers.js';
import { startGateway } from './helpers.js';

const UPGRADE =
  'Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==';
const MEGABYTE = Buffer.alloc(2 ** 20);

function trackSockets(server: { on(event: 'connection', listener: (socket: Socket) => void): unknown }) {
  const open = new Set<Socket>();
  server.on('connection', (socket) => open.add(socket.on('close', () => open.delete(socket))));
  return open;
}

/** A service whose replies never end. */
async function startStreaming() {
  const streams: ServerResponse[] = [];
  const backend = await startBackend((_, response) => streams.push(response) && response.write('part'));
  return { ...backend, streams, open: trackSockets(backend.server) };
}

describe.each(PLATFORMS)('a gateway on %s', (platform) => {
  it('answers 504 when the instance stops taking an upload', async () => {
    const { port } = await startBackend(() => undefined);
    const router = () => ({ service: 'stock', nacos: { timeoutMs: 200 } });
    const upload = (await startGateway(port, { platform, router })).open('/', { method: 'POST' });
    for (let i = 0; i < 40; i++) upload.write(MEGABYTE);

    expect((await upload.on('error', () => undefined).reply).statusCode).toBe(504);
  });

  it('passes on the refusal of a service that closes during the upload', async () => {
    const [, port] = await startChild('test/apps/refusing-service.ts').printed(/port (\d+)/);
    const { send } = await startGateway(Number(port), { platform });
    const agent = new Agent({ keepAlive: true });
    cleanup(() => agent.destroy());

    for (let i = 0; i < 20; i++) {
      const reply = await send('/', { method: 'POST', agent }, Buffer.alloc(8 * MEGABYTE.length));
      expect([reply.statusCode, await text(reply)]).toEqual([413, 'too large']);
    }
  });

  it.each([
    ['pipelines its requests', 'GET / HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(20)],
    ['gets an ordinary reply to its upgrade', `GET / HTTP/1.1\r\nHost: a\r\n${UPGRADE}\r\n\r\n`],
    ['sends more after its upgrade', `GET / HTTP/1.1\r\nHost: a\r\n${UPGRADE}\r\n\r\nmore`],
  ])('keeps no socket of a client that %s and leaves', async (_, bytes) => {
    const service = await startStreaming();
    const { write, server, app } = await startGateway(service.port, { platform });
    const own = trackSockets(server);
    const client = write(bytes);
    await eventually(() => client.received.includes('part'));
    client.end();

    await eventually(() => expect([own.size, service.open.size]).toEqual([0, 0]));
    await app.close();
  });

  it("gives a slow client a WebSocket's last bytes, though the service has closed", async () => {
    const backend = await startBackend();
    const { write, server } = await startGateway(backend.port, { platform });
    const [accepted, upgraded] = [once(server, 'connection'), once(backend.server, 'upgrade')];
    const client = write(`GET / HTTP/1.1\r\nHost: a\r\n${UPGRADE}\r\n\r\n`);
    const [[toClient], [, service]] = await Promise.all([accepted, upgraded]);
    service.resume().write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
    await eventually(() => client.received.includes('101'));

    // As when the system's buffer is full, the next write ends only after the gateway has let go of the service.
    const serviceClosed = once(service, 'close').then(afterSocketPoll);
    const writeNow = toClient._write.bind(toClient);
    toClient._write = (...args: unknown[]) => void serviceClosed.then(() => writeNow(...args));
    service.end('goodbye');

    await eventually(() => client.closed);
    expect(client.received).toMatch(/goodbye$/);
  });

  it('answers pipelined requests in their order', async () => {
    const { port } = await startBackend(({ url }, response) => response.end(`<${url}>`));
    const { write } = await startGateway(port, { platform });
    const client = write(['a', 'b', 'c'].map((path) => `GET /${path} HTTP/1.1\r\nHost: a\r\n\r\n`).join(''));

    await eventually(() => expect(client.received.match(/<.*?>/g)).toEqual(['</a>', '</b>', '</c>']));
  });

  it('resets an HTTP/1.0 client when the instance dies, since a close would end the body', async () => {
    const service = await startStreaming();
    const client = (await startGateway(service.port, { platform })).write('GET / HTTP/1.0\r\n\r\n');
    await eventually(() => client.received.includes('part'));
    service.streams[0].destroy();

    await eventually(() => expect(client.failure).toMatchObject({ code: 'ECONNRESET' }));
  });
});

const PARTS = 4;
const PART = 'x'.repeat(30_000);
const WHOLE = PART.length * PARTS;

const plans = fc.record({
  /** Who stops, after how many parts, and how many turns of the event loop later. */
  who: fc.constantFrom('nobody', 'client', 'service'),
  during: fc.constantFrom('upload', 'reply'),
  after: fc.nat(PARTS - 1),
  turns: fc.nat(6),
  hasLength: fc.boolean(),
  resets: fc.boolean(),
});
type Plan = typeof plans extends fc.Arbitrary<infer T> ? T : never;

/** Writes the parts, or stops among them if the plan says so. */
async function writeParts(plan: Plan, isStopping: boolean, write: (part: string) => unknown, stop: () => unknown) {
  for (let i = 0; i < (isStopping ? plan.after : PARTS); i++) {
    write(PART);
    await nextTurn();
  }
  if (!isStopping) return true;
  for (let i = 0; i < plan.turns; i++) await nextTurn();
  stop();
  return false;
}

const stops = (plan: Plan, who: Plan['who'], during: Plan['during']) => plan.who === who && plan.during === during;
const cut = (plan: Plan, socket: Socket) =>
  plan.resets && !socket.connecting ? socket.resetAndDestroy() : socket.destroy();
const parsePlan = (url: string): Plan => JSON.parse(decodeURIComponent(url.slice(2)));
const ignore = () => undefined;

/** Gives a listener for `data` that calls `stop` once the plan's parts have come. */
function stopAfter(plan: Plan, isStopping: boolean, stop: () => unknown) {
  const seen = { bytes: 0 };
  const onData = ({ length }: Buffer) => (seen.bytes += length) > plan.after * PART.length && isStopping && stop();
  return { seen, onData };
}

async function startPlannedService() {
  const cutUploadsTakenAsWhole: number[] = [];
  const busy = new Set<unknown>();
  const backend = await startBackend((incoming, response) => {
    const plan = parsePlan(incoming.url!);
    const { socket } = incoming;
    busy.add(response.on('close', () => busy.delete(response)));
    const { seen, onData } = stopAfter(plan, stops(plan, 'service', 'upload'), () => cut(plan, socket));
    incoming.on('data', onData).on('end', () => {
      if (seen.bytes !== WHOLE) cutUploadsTakenAsWhole.push(seen.bytes);
      response.writeHead(200, plan.hasLength ? { 'content-length': WHOLE } : {});
      const write = (part: string) => response.write(part);
      void writeParts(plan, stops(plan, 'service', 'reply'), write, () => cut(plan, socket)).then(
        (isWhole) => isWhole && response.end(),
      );
    });
  });
  new WebSocketServer({ server: backend.server }).on('connection', (peer, { url, socket }) => {
    const plan = parsePlan(url!);
    busy.add(peer.on('error', ignore).on('close', () => busy.delete(peer)));
    const send = (part: string) => peer.send(part);
    void writeParts(plan, plan.who === 'service', send, () => cut(plan, socket)).then(
      (isWhole) => isWhole && peer.close(1000),
    );
  });
  return { ...backend, busy, cutUploadsTakenAsWhole, open: trackSockets(backend.server) };
}

type Gateway = Awaited<ReturnType<typeof startGateway>>;
/** Each gives the bytes of a reply that looked whole, or nothing. */
type Client = (gateway: Gateway, path: string, plan: Plan) => Promise<number | undefined>;

const overHttp1: Client = async ({ open }, path, plan) => {
  const sent = open(path, { method: 'POST', headers: plan.hasLength ? { 'content-length': WHOLE } : {} });
  const leave = () => (sent.socket ? cut(plan, sent.socket) : sent.destroy());
  const replied = sent.on('error', ignore).reply.catch(ignore);
  if (await writeParts(plan, stops(plan, 'client', 'upload'), (part) => sent.write(part), leave)) sent.end();
  const reply = await replied;
  if (reply?.statusCode !== 200 || reply.destroyed) return void sent.destroy();
  const { seen, onData } = stopAfter(plan, stops(plan, 'client', 'reply'), leave);
  await new Promise((resolve) => reply.on('data', onData).on('error', ignore).on('close', resolve));
  return reply.readableEnded ? seen.bytes : undefined;
};

const overHttp2: Client = async ({ port }, path, plan) => {
  const session = http2.connect(`http://127.0.0.1:${port}`).on('error', ignore);
  const controller = new AbortController();
  const headers = { ':method': 'POST', ':path': path, ...(plan.hasLength && { 'content-length': WHOLE }) };
  const stream = session.request(headers, { signal: controller.signal }).on('error', ignore);
  let [status, hasLeft] = [0, false];
  const leave = () => ((hasLeft = true), plan.resets ? session.destroy() : controller.abort());
  const { seen, onData } = stopAfter(plan, stops(plan, 'client', 'reply'), leave);
  stream.on('response', (head) => (status = head[':status']!)).on('data', onData);
  const closed = new Promise((resolve) => stream.on('close', resolve));
  if (await writeParts(plan, stops(plan, 'client', 'upload'), (part) => stream.write(part), leave)) stream.end();
  await closed;
  session.close();
  return !hasLeft && status === 200 && stream.rstCode === 0 ? seen.bytes : undefined;
};

const overWebSocket: Client = async ({ port }, path, plan) => {
  const client = new WebSocket(`ws://127.0.0.1:${port}${path}`).on('error', ignore);
  const closed = new Promise((resolve) => client.on('close', resolve));
  const { seen, onData } = stopAfter(plan, stops(plan, 'client', 'reply'), () => client.terminate());
  client.on('message', onData);
  await writeParts(plan, stops(plan, 'client', 'upload'), ignore, () => client.terminate());
  return (await closed) === 1000 ? seen.bytes : undefined;
};

it.each([
  ['HTTP/1', 'express', overHttp1],
  ['HTTP/1', 'fastify', overHttp1],
  ['HTTP/2', 'fastify with HTTP/2', overHttp2],
  ['WebSockets', 'express', overWebSocket],
  ['WebSockets', 'fastify', overWebSocket],
] as const)('over %s on %s, no abort leaves anything behind or looks whole', async (_, platform, client) => {
  const service = await startPlannedService();
  const naming = { calls: { idleSocketMs: 200, timeoutMs: 30_000 } } as const;
  const gateway = await startGateway(service.port, { platform, naming });
  const own = trackSockets(gateway.server);
  const warnings: Error[] = [];
  const onWarning = (warning: Error) => warnings.push(warning);
  process.on('warning', onWarning);
  cleanup(() => process.off('warning', onWarning));
  const countListeners = () => gateway.server.eventNames().map((name: string) => gateway.server.listenerCount(name));
  const listeners = countListeners();

  const all = fc.sample(plans, { seed: 7, numRuns: 160 });
  for (let i = 0; i < all.length; i += 8) {
    await Promise.all(
      all.slice(i, i + 8).map(async (plan) => {
        const bytes = await client(gateway, `/?${encodeURIComponent(JSON.stringify(plan))}`, plan);
        if (plan.who === 'nobody' || bytes !== undefined) expect({ plan, bytes }).toEqual({ plan, bytes: WHOLE });
      }),
    );
  }

  await eventually(() => expect([service.busy.size, service.open.size, own.size]).toEqual([0, 0, 0]));
  expect(service.cutUploadsTakenAsWhole).toEqual([]);
  expect([countListeners(), warnings, gateway.log.lines('error')]).toEqual([listeners, [], []]);
  await Promise.all([once(gateway.server, 'close'), gateway.app.close()]);
});
