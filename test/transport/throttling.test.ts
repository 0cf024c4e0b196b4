import { expect, test } from '@jest/globals';
import { NacosAdmin } from '../../lib/index.js';
import { startApp } from '../support/app.js';
import { failure, type HttpCall, scriptedGrpc, scriptedHttp } from '../support/scripted-nacos.js';

const OVER_GRPC = failure(503, 'Tps Flow restricted:tps over limit :10');
const refuse = ({ response }: HttpCall, words: string) => response.writeHead(503).end(words);

test('a write that Nacos turns away for its load is repeated, also one that may not be sent twice', async () => {
  const replies = [OVER_GRPC, OVER_GRPC];
  const server = await scriptedGrpc({ InstanceRequest: () => replies.shift() ?? {} });
  const { naming, log } = await startApp(server.options);
  expect(await naming.registerInstance('stock', { ip: '127.0.0.1', port: 1 })).toBe('confirmed');
  expect([server.received('InstanceRequest').length, server.streams.length, log.lines('warn')]).toEqual([3, 1, []]);
});

test.each(['server limit match.', 'tps over limit :10'])('an admin request is repeated after "%s"', async (words) => {
  let refusals = 3;
  const page = { totalCount: 1, pageItems: [{ dataId: 'a', group: 'G' }] };
  const server = await scriptedHttp({ '/configs': (call) => (refusals-- > 0 ? refuse(call, words) : page) });
  const { app } = await startApp(server.options);
  expect(await app.get(NacosAdmin).listDocuments()).toHaveLength(1);
});

test('any other 503 is an outage at once', async () => {
  const server = await scriptedHttp({
    '/configs': (call) => refuse(call, 'server is DOWNnow, please try again later!'),
  });
  const { app } = await startApp(server.options);
  await expect(app.get(NacosAdmin).listDocuments()).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  expect(server.received('/configs')).toHaveLength(1);
});

test('closing the app ends the repeats', async () => {
  const server = await scriptedGrpc();
  const { app, config } = await startApp(server.options);
  server.handlers.ConfigRemoveRequest = () => (void app.close(), OVER_GRPC);
  await expect(config.removeConfig('a')).rejects.toMatchObject({ code: 'CLOSED' });
});
