import { afterEach, describe, expect, jest, test } from '@jest/globals';
import fc from 'fast-check';
import { NEVER, Subject } from 'rxjs';
import { ProblemRegistry } from '../../lib/common/problems.js';
import { DocumentStore } from '../../lib/config/documents/document-store.js';
import { NacosError } from '../../lib/index.js';
import { type DocumentKey, md5Of, type StoredDocument } from '../../lib/transport/protocol/document.js';
import { CacheFolder } from '../../lib/common/storage/cache-folder.js';
import type { ConfigTransport, ListenEntry } from '../../lib/transport/transport.js';
import { cleanup } from '../support/cleanup.js';
import { RecordingLog } from '../support/recording-log.js';
import { collect, eventually } from '../support/wait.js';
import { boot } from './support.js';

const keyOf = (dataId: string, namespace = 'public') => ({ dataId, group: 'G', namespace });

/** A server whose replies can be late, old or refused, on a clock that the test moves. */
class ScriptedServer {
  readonly contents = new Map<string, string>();
  readonly listening = new Set<string>();
  readonly changed$ = new Subject<DocumentKey>();
  readonly connection = { state: { state: 'connected' }, state$: NEVER, opened$: new Subject<void>(), sessionCount: 1 };
  /** What reads give besides the content. */
  details: Partial<StoredDocument> = {};
  readonly counts = { reads: 0, listens: 0, inFlight: 0, mostInFlight: 0 };
  readDelayMs = 1;
  /** What reads give while the server's read cache lags. */
  cached?: string;
  refusedNamespace?: string;
  failingRead?: string;
  invalidName?: string;

  set(dataId: string, content: string | undefined) {
    if (content === undefined) this.contents.delete(dataId);
    else this.contents.set(dataId, content);
    if (this.listening.has(dataId)) this.changed$.next(keyOf(dataId));
  }

  cut() {
    this.connection.state.state = 'disconnected';
    this.listening.clear();
  }

  reopen() {
    this.listening.clear();
    this.connection.state.state = 'connected';
    this.connection.sessionCount++;
    this.connection.opened$.next();
  }

  async read({ dataId }: DocumentKey) {
    const content = this.cached ?? this.contents.get(dataId);
    this.counts.reads++;
    this.counts.mostInFlight = Math.max(this.counts.mostInFlight, ++this.counts.inFlight);
    await this.travel(this.readDelayMs).finally(() => this.counts.inFlight--);
    if (dataId === this.failingRead) throw new NacosError('SERVER_ERROR', 'It failed.');
    if (dataId === this.invalidName) throw new NacosError('INVALID_ARGUMENT', 'Bad name.');
    return content === undefined ? undefined : { content, md5: md5Of(content), ...this.details };
  }

  async listen(entries: ListenEntry[]) {
    this.counts.listens++;
    await this.travel(1);
    if (entries[0].key.namespace === this.refusedNamespace) throw new NacosError('FORBIDDEN', 'No.');
    if (entries.some(({ key }) => key.dataId === this.invalidName)) throw new NacosError('INVALID_ARGUMENT', 'Bad.');
    for (const { key, md5 } of entries) {
      const content = this.contents.get(key.dataId);
      this.listening.add(key.dataId);
      if (md5 !== (content === undefined ? '' : md5Of(content))) this.changed$.next(key);
    }
  }

  async unlisten(keys: DocumentKey[]) {
    await this.travel(3);
    for (const { dataId } of keys) this.listening.delete(dataId);
  }

  private async travel(ms: number) {
    await new Promise((resolve) => setTimeout(resolve, ms));
    if (this.connection.state.state !== 'connected') throw new NacosError('UNAVAILABLE', 'No server answered.');
  }
}

function start() {
  jest.useFakeTimers();
  const server = new ScriptedServer();
  const log = new RecordingLog();
  const problems = new ProblemRegistry(log);
  const settings = { config: {}, intervals: { failoverMs: 5000 } };
  const store = new DocumentStore(
    server as unknown as ConfigTransport,
    new CacheFolder(undefined, problems),
    settings,
    problems,
  );
  cleanup(() => store.close());
  const watch = (dataId: string, namespace?: string) => collect(store.watch(keyOf(dataId, namespace)));
  return { server, log, problems, store, watch };
}

const pass = (ms: number) => jest.advanceTimersByTimeAsync(ms);
afterEach(() => void jest.useRealTimers());

test('a change between the first read and the listen is not lost', async () => {
  const { server, watch } = start();
  server.set('a', '1');
  const watcher = watch('a');
  await pass(0);
  server.set('a', '2');
  await pass(10);

  expect(watcher.values).toEqual(['1', '2']);
});

test('a slow reply does not overwrite a newer one', async () => {
  const { server, watch } = start();
  server.set('a', '1');
  const watcher = watch('a');
  await pass(10);
  server.readDelayMs = 500;
  server.set('a', '2');
  await pass(0);
  server.readDelayMs = 1;
  server.set('a', '3');
  await pass(2000);

  expect(watcher.values).toEqual(['1', '2', '3']);
});

test('a lagging read cache causes no spin, and the new text comes once it has caught up', async () => {
  const { server, watch } = start();
  server.set('a', '1');
  const watcher = watch('a');
  await pass(10);
  server.cached = '1';
  server.set('a', '2');
  await pass(60_000);
  expect(server.counts.reads).toBeLessThan(45);

  server.cached = undefined;
  await pass(10_100);
  expect(watcher.values).toEqual(['1', '2']);
});

test('a rejected listen warns once, backs off, spares other namespaces, and gives way to polling while it lasts', async () => {
  const { server, watch, log, problems } = start();
  server.refusedNamespace = 'closed';
  const [refused, other] = [watch('a', 'closed'), watch('b')];
  await pass(60_000);
  server.set('a', '1');
  server.set('b', '1');
  await pass(10);
  expect([refused.values, other.values]).toEqual([[undefined], [undefined, '1']]);
  await pass(2010);

  expect(refused.values).toEqual([undefined, '1']);
  expect(server.counts.listens).toBeLessThan(45);
  expect(log.lines()).toEqual([expect.stringContaining('Cannot listen to the documents of namespace closed')]);
  expect(problems.list()).toMatchObject([{ kind: 'polling' }]);

  server.refusedNamespace = undefined;
  await pass(35_000);
  const { reads } = server.counts;
  await pass(60_000);
  expect([problems.list(), server.counts.reads, [...server.listening].sort()]).toEqual([[], reads, ['a', 'b']]);
});

test('polling slows down for many documents, and ends with the last watcher', async () => {
  const { server, watch, problems } = start();
  server.refusedNamespace = 'public';
  const watchers = Array.from({ length: 1000 }, (_, n) => watch(`d${n}`));
  await pass(1000);
  server.counts.reads = 0;
  await pass(10_000);
  expect(server.counts.reads).toBe(2000);

  for (const watcher of watchers) watcher.stop();
  await pass(10);
  expect([problems.list(), jest.getTimerCount()]).toEqual([[], 0]);
});

test('a name that the server starts to reject leaves the listens, so that the others get pushes again', async () => {
  const { server, watch, problems } = start();
  const [, other] = [watch('报表'), watch('b')];
  await pass(10);
  server.invalidName = '报表';
  server.reopen();
  await pass(1500);
  server.set('b', '1');
  await pass(10);

  expect(other.values).toEqual([undefined, '1']);
  expect(problems.list()).toMatchObject([{ kind: 'stale-config', reason: expect.stringContaining('报表') }]);
  server.invalidName = undefined;
  await pass(5000);
  expect([problems.list(), server.listening.size]).toEqual([[], 2]);
});

test('one document that the server fails on holds up no other', async () => {
  const { server, watch } = start();
  server.failingRead = 'a';
  const [failing, other] = [watch('a'), watch('b')];
  await pass(5000);
  expect([failing.values, failing.error, other.values]).toEqual([[], undefined, [undefined]]);

  server.failingRead = undefined;
  await pass(5000);
  expect(failing.values).toEqual([undefined]);
});

test('the polling job finds a change whose push was lost', async () => {
  const { server, watch, store } = start();
  const watcher = watch('a');
  await pass(10);
  server.contents.set('a', '1');
  await store.resync();
  await pass(10);

  expect(watcher.values).toEqual([undefined, '1']);
});

test('2,000 documents are read 32 at a time, and after that an edit or a new session costs a few requests', async () => {
  const { server, watch } = start();
  const watchers = Array.from({ length: 2000 }, (_, n) => watch(`d${n}`));
  await pass(100);
  expect(server.counts).toMatchObject({ reads: 2000, mostInFlight: 32 });
  expect(server.listening.size).toBe(2000);
  expect(server.counts.listens).toBeLessThan(200);

  Object.assign(server.counts, { reads: 0, listens: 0 });
  server.cut();
  server.set('d7', 'x');
  server.reopen();
  await pass(100);
  expect(watchers[7].values).toEqual([undefined, 'x']);
  expect(server.counts).toMatchObject({ reads: 1, listens: 2 });
});

test('closing in an outage leaves no timer', async () => {
  const { server, watch, store } = start();
  watch('a');
  await pass(1);
  server.cut();
  watch('b');
  await pass(1000);
  store.close();
  await pass(5);

  expect(jest.getTimerCount()).toBe(0);
});

test('after any mix of edits, cuts and watchers, each watcher has the true text and the server no stray listen', async () => {
  const step = fc.record({
    action: fc.constantFrom('set', 'set', 'remove', 'watch', 'stop', 'cut', 'reopen', 'slow', 'resync'),
    dataId: fc.constantFrom('a', 'b'),
    n: fc.nat(6),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 30, size: 'max' }), async (steps) => {
      const { server, watch, store } = start();
      const watchers = new Map<string, ReturnType<typeof watch>>();
      for (const { action, dataId, n } of steps) {
        if (action === 'set' || action === 'remove') server.set(dataId, action === 'set' ? `${n}` : undefined);
        if (action === 'watch' || action === 'stop') watchers.get(dataId)?.stop();
        if (action === 'stop') watchers.delete(dataId);
        if (action === 'watch') watchers.set(dataId, watch(dataId));
        if (action === 'cut' || action === 'reopen') server[action]();
        if (action === 'slow') server.readDelayMs = n * 3;
        if (action === 'resync') await store.resync();
        if (n % 2) await pass(n);
      }
      if (server.connection.state.state !== 'connected') server.reopen();
      await pass(2000);

      for (const [dataId, { values }] of watchers) {
        expect(values.slice(-1)).toEqual([server.contents.get(dataId)]);
        expect(values.filter((value, index) => index > 0 && value === values[index - 1])).toEqual([]);
      }
      expect([...server.listening].sort()).toEqual([...watchers.keys()].sort());
      store.close();
    }),
    { seed: 8848, numRuns: 150 },
  );
});

test('of quick edits on a real connection, the last one stays', async () => {
  const { config, nacos } = await boot({ 'orders.yaml': 'n: 0' });
  const watcher = collect(config.watch<number>('n'));
  for (let n = 1; n <= 50; n++) await nacos.publish('orders.yaml', `n: ${n}`);
  await eventually(() => config.get('n') === 50);

  expect(watcher.values).toEqual([...new Set(watcher.values)].sort((a, b) => a! - b!));
});

describe('an older version', () => {
  async function startOnThird() {
    const started = start();
    const { server, watch } = started;
    const serve = (version: number, details = {}) => {
      server.details = { modifiedAtMs: version, ...details };
      server.set('a', String(version));
    };
    serve(3);
    const { values } = watch('a');
    await pass(10);
    const reconnectTo = async (...args: Parameters<typeof serve>) => {
      server.cut();
      serve(...args);
      server.reopen();
      await pass(100);
    };
    return { ...started, values, serve, reconnectTo };
  }

  test('from a node that lags is held off, with a problem, until the node catches up', async () => {
    const { values, serve, reconnectTo, problems, server } = await startOnThird();
    await reconnectTo(1);
    await pass(30_000);
    expect(problems.list()).toMatchObject([{ kind: 'stale-config', reason: expect.stringContaining('older version') }]);
    expect(server.counts.reads).toBe(2);
    for (const version of [2, 3]) {
      serve(version);
      await pass(100);
    }

    expect([values, problems.list()]).toEqual([['3'], []]);
  });

  test('is taken after 60 s, however often the client reconnects', async () => {
    const { values, reconnectTo, problems } = await startOnThird();
    await reconnectTo(1);
    await pass(59_000);
    await reconnectTo(1);
    expect(values).toEqual(['3']);
    await pass(1000);

    expect([values, problems.list()]).toEqual([['3', '1'], []]);
  });

  test('applies at once within a session, and with a change of variant', async () => {
    const { values, serve, reconnectTo } = await startOnThird();
    await reconnectTo(2, { variant: 'beta' });
    await reconnectTo(1);
    serve(0);
    await pass(100);

    expect(values).toEqual(['3', '2', '1', '0']);
  });
});
