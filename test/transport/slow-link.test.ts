import { describe, expect, it } from '@jest/globals';
import { setTimeout as delay } from 'node:timers/promises';
import { NacosStatus } from '../../lib/index.js';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { scriptedGrpc, scriptedHttp } from '../support/scripted-nacos.js';
import { eventually } from '../support/wait.js';
import { HAS_MORE_LOOPBACKS, startRelay } from './relay.js';

const TIMEOUT_MS = 600;
const OPTIONS = { requestTimeoutMs: TIMEOUT_MS, intervals: { healthCheckMs: 50 }, cacheDir: false as const };

async function slowApp(transport: 'grpc' | 'http') {
  const nacos = await startNacos();
  const relay = await startRelay('127.0.0.2', nacos.port);
  const app = await startApp({ ...OPTIONS, serverAddr: relay.serverAddr, transport });
  await eventually(async () => (await app.config.getConfig('absent')) === undefined);
  relay.bytesPerSecond = 100_000;
  return { nacos, relay, ...app, sessions: () => app.transport.config.connection.sessionCount };
}

(HAS_MORE_LOOPBACKS ? describe : describe.skip).each(TRANSPORTS)('on a slow link over %s', (transport) => {
  it('a reply may take longer than the timeout, and the requests behind it wait', async () => {
    const { nacos, config, sessions } = await slowApp(transport);
    const large = 'x'.repeat(150_000);
    await Promise.all([nacos.publish('large', large), nacos.publish('small', 'y')]);
    const before = sessions();
    const reads = [config.getConfig('large'), delay(100).then(() => config.getConfig('small'))];
    expect(await Promise.all(reads)).toEqual([large, 'y']);
    expect(sessions()).toBe(before);
  });

  it('the status says so while a reply takes more than three timeouts', async () => {
    const { nacos, relay, app, config } = await slowApp(transport);
    const status = app.get(NacosStatus);
    await nacos.publish('large', 'x'.repeat(5_000_000));
    const reading = config.getConfig('large');
    const slow = { kind: 'connection', reason: expect.stringContaining(`more than ${3 * TIMEOUT_MS} ms`) };
    await eventually(() => expect(status.report()).toMatchObject({ state: 'degraded', problems: [slow] }));
    relay.bytesPerSecond = Infinity;
    expect(await reading).toHaveLength(5_000_000);
    await eventually(() => expect(status.report().state).toBe('up'));
  });

  it('many small replies may together take longer than the timeout', async () => {
    const { nacos, config } = await slowApp(transport);
    const names = Array.from({ length: 30 }, (_, index) => `part-${index}`);
    for (const name of names) await nacos.publish(name, name.padEnd(5000));
    const texts = await Promise.all(names.map((name) => config.getConfig(name)));
    expect(texts.map((text) => text!.trim())).toEqual(names);
  });

  it('a reply that stops halfway is an outage', async () => {
    const { nacos, relay, config } = await slowApp(transport);
    await nacos.publish('large', 'x'.repeat(2_000_000));
    const reading = config.getConfig('large');
    await delay(100);
    relay.silent = true;
    await expect(reading).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });
});

describe.each(TRANSPORTS)('over %s', (transport) => {
  it('a stall of our own event loop fails no request', async () => {
    let reads = 0;
    const answer = async () => {
      reads++;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2 * TIMEOUT_MS);
      // The reply is not in the socket when the stall ends, as when the request had not left before it.
      await delay(30);
      return 'one';
    };
    const server = await (transport === 'grpc'
      ? scriptedGrpc({ ConfigQueryRequest: async () => ({ content: await answer() }) })
      : scriptedHttp({ '/configs': ({ response }) => (response.setHeader('Content-MD5', md5Of('one')), answer()) }));
    const { config } = await startApp({ ...server.options, ...OPTIONS });
    expect([await config.getConfig('a'), reads]).toEqual(['one', 1]);
  });
});

it('lets a gRPC server send 4 MB before it has to wait for us', async () => {
  const server = await scriptedGrpc({ ConfigQueryRequest: () => ({ content: 'one' }) });
  await (await startApp(server.options)).config.getConfig('a');
  const { session } = (server.streams[0] as any).call.stream;
  expect(session.remoteSettings.initialWindowSize).toBeGreaterThan(4_000_000);
  expect(session.state.remoteWindowSize).toBeGreaterThan(4_000_000);
});
