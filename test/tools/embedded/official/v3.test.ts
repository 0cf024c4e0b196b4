import { describe, expect, it } from '@jest/globals';
import { md5Of } from '../../../../lib/transport/protocol/document.js';
import { startApp } from '../../../support/app.js';
import { cleanup } from '../../../support/cleanup.js';
import { ADMIN, startServer } from '../helpers.js';
import { comparableSteps, type Differences } from './compare.js';
import { ReplayServer } from './replay-server.js';
import { NAMESPACE, Transcript } from './transcript.js';
import { playV3, readV3Recording } from './v3-steps.js';

function differOnlyInWording(words: RegExp): Differences[string] {
  return (recorded, embedded) => {
    for (const reply of [recorded, embedded]) {
      expect(reply).toEqual({ ...recorded, body: { ...recorded.body, message: expect.stringMatching(words) } });
    }
  };
}

const DIFFERENCES: Differences = {
  'ask v1 for the status': differOnlyInWording(/Current API will be deprecated/),
  'get as nobody': differOnlyInWording(/user not found!/i),
  // Nacos gives no id to an instance that was registered through this API.
  'list all clusters': (recorded, embedded) => expect(embedded).toMatchObject(recorded),
  // Nacos fails with a Java error where it has no MySQL.
  'stop the beta again': (recorded, embedded) => expect([recorded.status, embedded.status]).toEqual([500, 200]),
};

it('the embedded server answers about the v3 API and gray releases as official Nacos 3.0.3 did', async () => {
  const { serverAddr } = await startServer({ auth: ADMIN, v1Api: false });
  const steps = await playV3(new Transcript({ serverAddr, admin: ADMIN, resetConnection() {} }));
  const { embedded, recorded } = comparableSteps(steps, readV3Recording(), DIFFERENCES);
  expect(embedded).toEqual(recorded);
});

describe('given the replies of official Nacos 3.0.3 with no v1 API, a Nest app', () => {
  const key = { dataId: 'v3.yaml', group: 'DEFAULT_GROUP', namespace: NAMESPACE };

  async function replayTo(transport: 'grpc' | 'http') {
    const replay = await new ReplayServer(transport, readV3Recording()).start();
    for (const step of ['ask v1 for the status', 'ask for liveness', 'ask for readiness'])
      replay.answerFrom('http', step);
    const client = await startApp({ serverAddr: replay.serverAddr, transport, namespace: NAMESPACE, cacheDir: false });
    cleanup(() => expect(replay.unexpected).toEqual([]));
    return { replay, ...client };
  }

  it.each([
    ['http', 'get', 'text: base', undefined],
    ['http', 'get the beta', 'text: canary', 'beta'],
    ['grpc', 'gRPC: query the tag', 'text: blue', 'tag:blue:1'],
    ['grpc', 'gRPC: query the beta', 'text: canary', 'beta'],
  ] as const)('knows the variant, over %s, in the reply to "%s"', async (transport, step, content, variant) => {
    const { replay, config } = await replayTo(transport);
    replay.answer(step);
    const document = await config.getDocument(key.dataId);
    expect(document).toMatchObject({ content, md5: md5Of(content), type: 'yaml' });
    expect(document?.variant).toBe(variant);
  });

  it('tells an absent document from a missing login and a bad name', async () => {
    const { replay, config } = await replayTo('http');
    const read = (step: string) => (replay.answer(step), config.getConfig(key.dataId));
    expect(await read('get a missing document')).toBeUndefined();
    await expect(read('get as nobody')).rejects.toThrow('The server wants a login');
    await expect(read('get a bad data id')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  });

  it('takes a CAS conflict for one, and can stop a variant that is already gone', async () => {
    const { replay, transport } = await replayTo('http');
    replay.answer('publish with a wrong MD5');
    const write = transport.config.publish(key, { content: 'text: lost', type: 'yaml', casMd5: md5Of('other') });
    await expect(write).rejects.toMatchObject({ code: 'CAS_CONFLICT' });
    replay.answer('stop the beta again');
    await expect(transport.config.stopGray(key, 'beta')).resolves.toBeUndefined();
  });

  it('lists instances', async () => {
    const { replay, naming } = await replayTo('http');
    replay.answer('list all clusters');
    expect(await naming.getAllInstances('v3-orders')).toMatchObject([
      { ip: '127.0.0.1', port: 7001, weight: 2, clusterName: 'east', metadata: { a: '1' } },
    ]);
  });
});
