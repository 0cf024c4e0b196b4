import { describe, expect, it } from '@jest/globals';
import { md5Of } from '../../../../lib/transport/protocol/document.js';
import { startApp, TRANSPORTS } from '../../../support/app.js';
import { cleanup } from '../../../support/cleanup.js';
import { collect, eventually } from '../../../support/wait.js';
import { FIRST, SECOND } from './grpc-steps.js';
import { ReplayServer } from './replay-server.js';
import { NAMESPACE } from './transcript.js';

const at = (port: number, fields = {}) => ({ ip: '127.0.0.1', port, ...fields });
const ORDINARY = { weight: 1, healthy: true, enabled: true, ephemeral: true, clusterName: 'DEFAULT', metadata: {} };
const DESCRIBED = at(7001, { ...ORDINARY, weight: 2.5, clusterName: 'east', metadata: { zone: '东' } });

async function replayTo(transport: 'grpc' | 'http') {
  const replay = await new ReplayServer(transport).start();
  const options = {
    serverAddr: replay.serverAddr,
    transport,
    namespace: NAMESPACE,
    username: 'nacos',
    password: 'replayed',
    cacheDir: false as const,
  };
  const client = await startApp(options);
  cleanup(() => expect(replay.unexpected).toEqual([]));
  return { replay, ...client };
}

describe.each(TRANSPORTS)('over %s, given the replies of official Nacos 2.5.1, a Nest app', (transport) => {
  const dataId = `${transport}.yaml`;
  const read = transport === 'grpc' ? 'query' : 'get';

  it('reads a document, its absence and its changes', async () => {
    const { replay, config } = await replayTo(transport);
    replay.answer(`${read} a missing document`);
    expect(await config.getConfig(dataId)).toBeUndefined();
    replay.answer(read);
    expect(await config.getDocument(dataId)).toMatchObject({ content: FIRST, md5: md5Of(FIRST), type: 'yaml' });

    const watched = collect(config.watchConfig(dataId));
    await eventually(() => expect(watched.values).toEqual([FIRST]));
    replay.answer(`${read} after the change`);
    await replay.push(transport === 'grpc' ? 'document changed' : 'poll until a change');
    await eventually(() => expect(watched.values).toEqual([FIRST, SECOND]));
    replay.answer(`${read} a missing document`);
    await replay.push(transport === 'grpc' ? 'document removed' : 'poll with an old MD5');
    await eventually(() => expect(watched.values).toEqual([FIRST, SECOND, undefined]));
  });

  it('tells a done write from a CAS conflict, a lack of rights and a bad argument', async () => {
    const { replay, config, parts } = await replayTo(transport);
    const key = { dataId, group: 'DEFAULT_GROUP', namespace: NAMESPACE };
    const outcomeOf = (step: string) => {
      replay.answer(step);
      const write =
        step === 'remove'
          ? config.removeConfig(dataId)
          : parts.transport.config.publish(key, { content: SECOND, type: 'yaml', casMd5: md5Of(FIRST) });
      return write.then(
        () => 'done',
        ({ code }) => code,
      );
    };
    expect(await outcomeOf('publish with the right MD5')).toBe('done');
    expect(await outcomeOf('publish with a wrong MD5')).toBe('CAS_CONFLICT');
    expect(await outcomeOf('publish as the reader')).toBe('FORBIDDEN');
    expect(await outcomeOf('publish blank content')).toBe('INVALID_ARGUMENT');
    expect(await outcomeOf('remove')).toBe('done');
  });

  it.each([
    ['another group as the reader', 'FORBIDDEN'],
    ['as nobody', 'FORBIDDEN'],
    ['a bad data id', 'INVALID_ARGUMENT'],
  ])('does not take the refusal of a read of %s for an absent document', async (step, code) => {
    const { replay, config } = await replayTo(transport);
    replay.answer(`${read} ${step}`);
    await expect(config.getConfig(dataId)).rejects.toMatchObject({ code });
  });

  it.each(['a malformed token', 'a token of another key'])('logs in again after the refusal of %s', async (token) => {
    const { replay, config } = await replayTo(transport);
    replay.answer(read, `${read} as ${token}`, read);
    expect([await config.getConfig(dataId), await config.getConfig(dataId)]).toEqual([FIRST, FIRST]);
  });

  it.each(['with a wrong password', 'as an unknown user'])('reports a login %s as a failed login', async (step) => {
    const { replay, config } = await replayTo(transport);
    replay.answerFrom('http', `log in ${step}`);
    replay.answer(`${read} as nobody`);
    await expect(config.getConfig(dataId)).rejects.toMatchObject({ code: 'LOGIN_FAILED' });
  });

  it('registers, lists and deregisters instances, and reports what the server refuses', async () => {
    const { replay, naming } = await replayTo(transport);
    for (const [step, code] of [
      ['register as the reader', 'FORBIDDEN'],
      ['register a bad port', 'INVALID_ARGUMENT'],
      ['register an ephemeral instance of a persistent service', 'INVALID_ARGUMENT'],
    ]) {
      replay.answer(step);
      replay.answer('deregister nothing');
      await expect(naming.registerInstance('stock', at(7001))).rejects.toMatchObject({ code });
    }
    replay.answer('register');
    expect(await naming.registerInstance('stock', at(7001))).toBe('confirmed');
    expect(await naming.deregisterInstance('stock', at(7001))).toBe('confirmed');

    replay.answer('register a persistent instance');
    expect(await naming.registerInstance('database', at(9, { ephemeral: false }))).toBe('confirmed');
    replay.answer(transport === 'grpc' ? 'query a persistent service' : 'list a persistent service');
    expect(await naming.getAllInstances('database', { subscribe: false })).toEqual([
      at(9, { ...ORDINARY, ephemeral: false, healthy: false }),
    ]);
    replay.answer('list services');
    expect(await naming.getServices()).toEqual([transport === 'grpc' ? 'database' : 'orders']);
  });
});

describe('given the pushes of official Nacos 2.5.1, a Nest app', () => {
  const setupsOf = (replay: ReplayServer) =>
    replay.streamed.filter(({ type }) => type === 'ConnectionSetupRequest').length;

  it('follows a service, and acknowledges each list', async () => {
    const { replay, naming } = await replayTo('grpc');
    replay.answer('subscribe to an unknown service');
    const watched = collect(naming.watch('stock'));
    await eventually(() => expect(watched.values).toEqual([[]]));
    const slow = { healthy: false, metadata: { 'preserved.heart.beat.interval': '1000' } };
    for (const [step, instances] of Object.entries({
      'list of one': [DESCRIBED],
      'list of a batch': [
        at(7003, { ...ORDINARY, weight: 0, clusterName: 'east' }),
        at(7004, { ...ORDINARY, ...slow }),
      ],
      'empty list': [],
    })) {
      expect(await replay.push(step, 'naming')).toMatchObject({
        type: 'NotifySubscriberResponse',
        body: { resultCode: 200 },
      });
      await eventually(() => expect(watched.values.at(-1)).toEqual(instances));
    }
  });

  it('answers a probe, and connects anew after a reset and after error 301', async () => {
    const { replay, config, log } = await replayTo('grpc');
    replay.answer('query');
    await config.getConfig('grpc.yaml');
    expect(await replay.push('probe')).toMatchObject({ type: 'ClientDetectionResponse', body: { resultCode: 200 } });
    await replay.push('reset');
    await eventually(() => log.text.includes('Moving config'));
    replay.answer('query before the setup', 'query');
    expect(await config.getConfig('grpc.yaml')).toBe(FIRST);
    expect(setupsOf(replay)).toBe(3);
  });

  it('follows a service by polling over HTTP', async () => {
    const { replay, naming } = await replayTo('http');
    replay.answer('list an unknown service', 'list', 'list after both have gone');
    replay.answer('list services');
    const watched = collect(naming.watch('SHOP@@orders'));
    await eventually(() => expect(watched.values).toEqual([[], [DESCRIBED], []]));
  });
});
