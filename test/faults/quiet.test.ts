import { describe, expect, jest, test } from '@jest/globals';
import dns from 'node:dns';
import { firstValueFrom } from 'rxjs';
import { Backoff } from '../../lib/common/backoff.js';
import { FlapDetector } from '../../lib/transport/link/link-health.js';
import { type startApp, TRANSPORTS } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { reservePort } from '../support/ports.js';
import { collect, eventually } from '../support/wait.js';
import { ACCOUNT, at, startScene, untilState } from './scene.js';

type App = Awaited<ReturnType<typeof startApp>>;

const INDEXES = Array.from({ length: 20 }, (_, index) => index);

/** Twenty of each thing that an app keeps up, none of which may try on its own during an outage. */
function keepBusy({ config, naming }: App) {
  return Promise.all(
    INDEXES.map((index) => {
      config.watchConfig(`doc-${index}`).subscribe();
      naming.watch(`service-${index}`).subscribe();
      return naming.registerInstance(`own-${index}`, at(7001));
    }),
  );
}

/** Waits until each watch of `keepBusy` has its first value. */
async function untilLoaded({ config, naming }: App) {
  for (const index of INDEXES) {
    await firstValueFrom(config.watchConfig(`doc-${index}`));
    await firstValueFrom(naming.watch(`service-${index}`));
  }
}

/** The moments at which a client tries again, during an outage of this length. */
function triesDuring(outageMs: number) {
  let now = 0;
  const backoff = new Backoff(undefined, () => now);
  const tries = [];
  while (now < outageMs) tries.push((now += backoff.nextPauseMs()));
  return tries;
}

describe('the pauses between tries', () => {
  test('grow, so that a minute costs at most 35 tries and each further one at most 12', () => {
    for (let client = 0; client < 200; client++) {
      const tries = triesDuring(120_000);
      expect(tries.filter((at) => at < 60_000).length).toBeLessThanOrEqual(35);
      expect(tries.filter((at) => at >= 60_000 && at < 120_000).length).toBeLessThanOrEqual(12);
    }
  });

  test('grow also when each try connects and is dropped at once', () => {
    let [now, tries] = [0, 0];
    const flapping = new FlapDetector(new Backoff(undefined, () => now));
    for (; now < 60_000; tries++) now += flapping.sessionEnded(5);
    expect(tries).toBeLessThanOrEqual(38);
    expect(flapping.sessionEnded(1000)).toBeLessThanOrEqual(100);
  });

  test('spread the return of 10,000 clients', () => {
    const perTenthOfSecond = new Map<number, number>();
    for (let client = 0; client < 10_000; client++) {
      const slot = Math.floor((triesDuring(60_000).at(-1)! - 60_000) / 100);
      perTenthOfSecond.set(slot, (perTenthOfSecond.get(slot) ?? 0) + 1);
    }
    expect(Math.max(...perTenthOfSecond.values())).toBeLessThan(300);
    expect(Math.max(...perTenthOfSecond.keys())).toBeLessThan(100);
  });
});

describe.each(TRANSPORTS)('over %s', (transport) => {
  const links = transport === 'grpc' ? 2 : 1;
  /** The most that the shortest pauses allow in this time, and two to spare. It holds at any speed of the machine. */
  const mostTries = (ms: number) => links * (3 + Math.log1p(ms / 300) / Math.log(7 / 6));

  test('an outage costs few tries and three log lines a link, however much the app keeps up', async () => {
    const { nacos, proxy, ...scene } = await startScene(transport, { auth: ACCOUNT });
    const app = await scene.app({ requestTimeoutMs: 10_000 });
    await keepBusy(app);
    await untilLoaded(app);
    await eventually(() => nacos.listenerCount('doc-19') > 0);
    const closedPort = await reservePort();
    const linesBefore = app.log.lines().length;
    const triesBefore = proxy.accepted[transport];

    // The proxy still accepts, so that it can count.
    const downAt = performance.now();
    proxy.targetPort = closedPort;
    proxy.cut();
    await untilState(app, 'disconnected');
    await untilState(app, 'disconnected', 'config');
    const triesAtLoss = proxy.accepted[transport];
    await eventually(() => proxy.accepted[transport] >= triesAtLoss + 5 * links);
    expect(proxy.accepted[transport] - triesAtLoss).toBeLessThanOrEqual(mostTries(performance.now() - downAt));
    expect(triesAtLoss - triesBefore).toBeLessThan(100);

    proxy.targetPort = nacos.port;
    await eventually(() => nacos.listenerCount('doc-19') > 0 && nacos.instances('own-19').length > 0);
    await untilState(app, 'connected');
    expect(app.log.lines().slice(linesBefore)).toHaveLength(3 * links);
  });

  test('a name that does not resolve costs few lookups and one log line a link', async () => {
    const scene = await startScene(transport);
    let lookups = 0;
    const failure = () => (lookups++, Object.assign(new Error('getaddrinfo ENOTFOUND'), { code: 'ENOTFOUND' }));
    const stubs = [
      jest.spyOn(dns, 'lookup').mockImplementation((...args) => process.nextTick(args.at(-1), failure())),
      jest.spyOn(dns.promises, 'lookup').mockImplementation(() => Promise.reject(failure())),
    ];
    cleanup(() => stubs.forEach((stub) => stub.mockRestore()));

    const startedAt = performance.now();
    const app = await scene.app({ serverAddr: 'nacos.invalid' });
    expect(new Set(await keepBusy(app))).toEqual(new Set(['pending']));
    await eventually(() => lookups >= 5 * links);
    expect(lookups).toBeLessThanOrEqual(mostTries(performance.now() - startedAt));
    expect(app.log.lines('warn')).toHaveLength(links);
  });

  test('a password that stops working costs few logins and few log lines', async () => {
    const { nacos, ...scene } = await startScene(transport, { auth: ACCOUNT });
    let [account, logins] = [ACCOUNT, 0];
    const credentials = () => (logins++, account);
    const app = await scene.app({ username: undefined, password: undefined, credentials, requestTimeoutMs: 10_000 });
    await keepBusy(app);
    // A watch whose first read is rejected ends with that error.
    await untilLoaded(app);

    const startedAt = performance.now();
    [account, logins] = [{ ...ACCOUNT, password: 'changed' }, 0];
    nacos.revokeTokens();
    await eventually(async () => (await app.naming.getServices().catch(() => {}), logins >= 4));
    expect(logins).toBeLessThanOrEqual(mostTries(performance.now() - startedAt) / links);
    expect(app.log.lines('warn').length).toBeLessThanOrEqual(4);

    account = ACCOUNT;
    await eventually(() => app.naming.getServices());
  });

  test('an idle app logs nothing through many runs of each job and a renewal of its token', async () => {
    const { nacos, ...scene } = await startScene(transport, { auth: { ...ACCOUNT, tokenTtlSeconds: 3 } });
    await nacos.publish('orders.yaml', 'limit: 1');
    let logins = 0;
    const credentials = () => (logins++, ACCOUNT);
    const jobs = ['refreshMs', 'reportMs', 'pollMs', 'healthCheckMs', 'loginMs', 'failoverMs', 'backupMs'];
    const intervals = Object.fromEntries(jobs.map((job) => [job, 30]));
    const options = { username: undefined, password: undefined, credentials, intervals, requestTimeoutMs: 10_000 };
    const app = await scene.app({ ...options, appName: 'orders' });
    await app.naming.registerInstance('orders', at(7001));
    await app.naming.selectOneHealthyInstance('orders');
    const before = { lines: app.log.lines(), logins };

    await eventually(() => logins > before.logins);
    await nacos.publish('orders.yaml', 'limit: 1');
    await app.naming.getServices();
    expect(app.log.lines()).toEqual(before.lines);
    await nacos.publish('orders.yaml', 'limit: 2');
    await eventually(() => app.config.get('limit') === 2);
  });
});

test('a server that drops each new connection costs few log lines', async () => {
  const { proxy, ...scene } = await startScene('grpc');
  const app = await scene.app({ requestTimeoutMs: 10_000 });
  const { connection } = app.transport.naming;
  const drops = connection.opened$.subscribe(() => proxy.cut());
  const sessions = collect(connection.opened$);
  app.naming.watch('stock').subscribe();
  await eventually(() => sessions.values.length >= 7);
  expect(app.log.lines().filter((line) => line.includes('Nacos at')).length).toBeLessThanOrEqual(6);

  drops.unsubscribe();
  await eventually(() => expect(app.log.lines().at(-1)).toMatch(/^The connection to Nacos at .* holds again/));
});
