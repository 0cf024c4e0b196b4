import { describe, expect, test } from '@jest/globals';
import { md5Of } from '../../lib/transport/protocol/document.js';
import { startApp, TRANSPORTS } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { type HttpCall, scriptedHttp } from '../support/scripted-nacos.js';
import { collect, eventually } from '../support/wait.js';
import { boot, nacosWith, startOrders } from './support.js';

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('an account that may read its group but not listen gets edits by polling, and the status says why', async () => {
    const account = { username: 'reader', password: 'reader-pw' };
    const users = [{ ...account, permissions: [{ group: 'DEFAULT_GROUP', access: 'r' as const }] }];
    const auth = { username: 'admin', password: 'admin-pw', users };
    const nacos = await nacosWith({ 'orders.yaml': 'a: 1' }, { auth });
    const { config, status, log } = await startOrders({ serverAddr: nacos.serverAddr, transport, ...account });
    const { problems } = await eventually(() => status.summary().state === 'degraded' && status.summary());
    await nacos.publish('orders.yaml', 'a: 2');
    await eventually(() => config.get('a') === 2);

    const reason = expect.stringMatching(/Cannot listen.*polling.*403.*right to read the whole namespace/);
    expect(problems).toMatchObject([{ kind: 'polling', reason }]);
    expect(log.lines('warn')).toEqual([reason]);
  });

  test('a name that the server rejects fails its own watcher, and no other', async () => {
    const { config, nacos, edit, status } = await boot({ 'orders.yaml': 'a: 1' }, { transport });
    const [rejected, other] = [collect(config.watchConfig('报表.yaml')), collect(config.watchConfig('rules'))];
    await eventually(() => expect(rejected.error).toMatchObject({ code: 'INVALID_ARGUMENT' }));
    await eventually(() => nacos.listenerCount('rules') === 1);
    await nacos.publish('rules', 'x');
    await edit('a: 2');

    await eventually(() => expect(other.values).toEqual([undefined, 'x']));
    expect(status.summary().problems).toEqual([]);
  });
});

/** One document, behind a listener that the test can break. */
async function serverWith(onPoll: (call: HttpCall) => unknown) {
  const state = { content: 'one', onPoll, held: [] as HttpCall[] };
  const server = await scriptedHttp({
    '/configs': ({ response }) => response.writeHead(200, { 'Content-MD5': md5Of(state.content) }).end(state.content),
    '/listener': (call) => {
      state.held.push(call);
      return state.onPoll(call);
    },
  });
  const app = await startApp(server.options);
  const watcher = collect(app.config.watchConfig('a'));
  const kinds = () => app.status.summary().problems.map(({ kind }) => kind);
  return { ...app, state, watcher, kinds };
}

const endAfter = (ms: number, end: (call: HttpCall) => unknown) => (call: HttpCall) => {
  const timer = setTimeout(() => end(call), ms);
  call.response.on('close', () => clearTimeout(timer));
  cleanup(() => clearTimeout(timer));
};

describe('a proxy that ends long polls', () => {
  test.each<[string, (call: HttpCall) => unknown]>([
    ['with 504', ({ response }) => response.writeHead(504).end('<html>Gateway Timeout</html>')],
    ['with 502', ({ response }) => response.writeHead(502).end()],
    ['by closing the connection', ({ response }) => response.destroy()],
  ])('%s costs one warning, and later polls are shorter than its limit', async (_, end) => {
    const { state, log, watcher, kinds } = await serverWith(endAfter(600, end));
    const holdOf = ({ request }: HttpCall) => Number(request.headers['long-pulling-timeout']);
    await eventually(() => state.held.filter((call) => holdOf(call) < 30_000).length >= 2);
    state.content = 'two';
    state.onPoll = ({ params }) =>
      params.get('Listening-Configs')!.includes(md5Of('two')) ? undefined : 'a%02DEFAULT_GROUP%01';
    await eventually(() => watcher.values.length === 2);

    expect(log.lines('warn')).toEqual([expect.stringMatching(/A proxy before Nacos ends long polls after/)]);
    expect(kinds()).toEqual([]);
  });
});

test.each<[string, (call: HttpCall) => unknown]>([
  ['is forbidden', ({ response }) => response.writeHead(403).end('authorization failed!')],
  ['is forbidden after a while', endAfter(400, ({ response }) => response.writeHead(403).end('authorization failed!'))],
  ['fails', ({ response }) => response.writeHead(500).end()],
  ['is not held', () => ''],
])('a long poll that %s shows in the status until one is held, and edits still arrive', async (_, fail) => {
  const { state, watcher, kinds } = await serverWith(() => undefined);
  await eventually(() => state.held.length === 1);
  state.content = 'two';
  state.onPoll = fail;
  const [first] = state.held;
  if (fail(first!) === '') first!.response.end();
  await eventually(() => expect([kinds(), watcher.values]).toEqual([['polling'], ['one', 'two']]));

  state.onPoll = () => undefined;
  await eventually(() => expect(kinds()).toEqual([]));
});
