import { describe, expect, it } from '@jest/globals';
import { appendFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { NacosStatus } from '../../../lib/index.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { cleanup, setEnv, tempDir } from '../../support/cleanup.js';
import { collect, eventually } from '../../support/wait.js';
import { addressesOf, failWith, type Reply, startAddressServer } from './helpers.js';

const [A, B, C] = ['127.0.0.1:1001', '127.0.0.1:1002', '127.0.0.1:1003'];
/** The tests that use this refresh by hand, and no probe dials the made-up addresses. */
const intervals = { refreshMs: 600_000, reportMs: 600_000 };

describe('an address server', () => {
  it.each(TRANSPORTS)('leads to Nacos over %s', async (transport) => {
    const nacos = await startNacos();
    await nacos.publish('app.yaml', 'limit: 1');
    const { config } = await startApp({ endpoint: nacos.serverAddr, transport, appName: 'app' });

    expect(config.get('limit')).toBe(1);
  });

  it.each([
    ['', {}, '/nacos/serverlist'],
    ['', { namespace: 'dev', contextPath: '/' }, '/serverlist?namespace=dev'],
    ['/product/cluster?zone=a+b', {}, '/product/cluster?zone=a+b'],
  ])('at host:port%s with %j is asked for %s', async (suffix, options, url) => {
    const source = await startAddressServer(`${A}\r\n127.0.0.1\r\n`);
    const { servers } = await startApp({ endpoint: source.endpoint + suffix, intervals, ...options });

    expect(source.requests.map((request) => request.url)).toEqual([url]);
    expect(addressesOf(servers.getServers())).toEqual([A, '127.0.0.1:8848']);
  });

  it('is tried five times with waits between, and then the error names its URL, less any token', async () => {
    const source = await startAddressServer(failWith(503));
    const url = `http://${source.endpoint}/nacos/serverlist?namespace=dev`;

    await expect(startApp({ endpoint: `${source.endpoint}?token=hunter2`, namespace: 'dev' })).rejects.toMatchObject({
      code: 'UNAVAILABLE',
      message: expect.stringContaining(`Cannot get the server list from the address server ${url}: it answered 503.`),
    });
    const waits = source.requests.slice(1).map(({ at }, index) => at - source.requests[index].at);
    expect(waits.map((ms) => ms > 245)).toEqual([true, true, true, true]);
  });

  it('that recovers in time lets the app start', async () => {
    const source = await startAddressServer((response) => response.end(source.requests.length < 2 ? '' : A));
    const { servers, log } = await startApp({ endpoint: source.endpoint, intervals });

    expect(addressesOf(servers.getServers())).toEqual([A]);
    expect(log.lines('warn')).toEqual([]);
  });

  it('is followed by the refresh job, and only real changes are passed on, frozen, until the app closes', async () => {
    const source = await startAddressServer(`${A}\n${B}\n`);
    const { app, servers } = await startApp({ endpoint: source.endpoint, intervals: { ...intervals, refreshMs: 10 } });
    const [lists, healthy, changes] = [
      collect(servers.servers$),
      collect(servers.healthyServers$),
      collect(servers.changes$),
    ];
    const healthyAtEachList: string[][] = [];
    servers.servers$.subscribe(() => healthyAtEachList.push(addressesOf(servers.getHealthyServers())));

    source.reply = `${B}\r\n\r\n${A}\r\n${B}`;
    const asked = source.requests.length;
    await eventually(() => source.requests.length > asked + 2);
    source.reply = `${B}\n${C}\n`;
    await eventually(() => changes.values.length > 0);
    await app.close();

    const expected = [
      [A, B],
      [B, C],
    ];
    expect([lists.values.map(addressesOf), healthy.values.map(addressesOf), healthyAtEachList]).toEqual([
      expected,
      expected,
      expected,
    ]);
    const [{ added, removed, servers: after }, ...later] = changes.values;
    expect([...[added, removed, after].map(addressesOf), later]).toEqual([[C], [A], [B, C], []]);
    const values = [...lists.values, ...healthy.values, changes.values[0], added, removed, ...after];
    expect(values.filter((value) => !Object.isFrozen(value))).toEqual([]);
    expect([lists.completed, healthy.completed, changes.completed]).toEqual([true, true, true]);
  });

  it.each<[string, Reply, string]>([
    ['an empty reply', ' \n', 'the list is empty'],
    ['a 404', failWith(404), 'it answered 404'],
    ['a redirect', (response) => response.writeHead(302, { location: '/other' }).end(), 'it answered 302'],
    ['a page', '<html><body>Bad Gateway</body></html>', 'in line 1'],
    ['JSON', `["${B}"]`, 'in line 1'],
    ['a word', 'OK', 'not a list of addresses'],
    ['a sentence', 'Sorry, maintenance.', 'not a list of addresses'],
    ['one bad line', `${B}\n127.0.0.1:x\n`, 'in line 2, "127.0.0.1:x" needs a port'],
    ['an oversized reply', `${B}\n`.repeat(100_000), 'larger than the limit of 1 MiB'],
    [
      'a reply cut short',
      (response) => response.writeHead(200, { 'content-length': 99 }).write('127.0.0.1:10', () => response.destroy()),
      'Cannot reach',
    ],
  ])('that gives %s leaves the last list, and the log says why once', async (_, reply, problem) => {
    const source = await startAddressServer(A);
    const { servers, log } = await startApp({ endpoint: source.endpoint, intervals });
    const changes = collect(servers.changes$);
    source.reply = reply;
    await servers.refresh();
    await servers.refresh();

    expect(changes.values).toEqual([]);
    expect(log.lines('warn')).toEqual([expect.stringContaining(problem)]);
    expect(log.lines('warn')[0]).not.toContain('..');
    source.reply = B;
    await servers.refresh();
    expect([addressesOf(servers.getServers()), servers.problem]).toEqual([[B], undefined]);
  });

  it('that hangs does not hold up the close', async () => {
    const source = await startAddressServer(A);
    const { app, servers, log } = await startApp({ endpoint: source.endpoint, intervals, requestTimeoutMs: 600_000 });
    source.reply = () => {};
    const refreshing = servers.refresh();
    await eventually(() => source.requests.length === 2);
    await Promise.all([app.close(), refreshing]);

    expect(log.lines('warn')).toEqual([]);
  });

  it('that is down at the start is stood in for by its last list, until it is back', async () => {
    const source = await startAddressServer(A);
    const first = await startApp({ endpoint: source.endpoint, intervals });
    source.reply = B;
    await first.servers.refresh();
    await first.app.close();
    source.reply = failWith(500);
    const { servers, log } = await startApp({ endpoint: source.endpoint, intervals });

    expect(addressesOf(servers.getServers())).toEqual([B]);
    expect(log.lines('warn')).toEqual([expect.stringContaining('it answered 500. Keeping the last one.')]);
    source.reply = C;
    await servers.refresh();
    expect(addressesOf(servers.getServers())).toEqual([C]);
  });
});

describe('cluster.conf', () => {
  async function startWith(text?: string) {
    const clusterConf = join(tempDir(), 'cluster.conf');
    if (text !== undefined) {
      writeFileSync(clusterConf, text);
      utimesSync(clusterConf, 0, 0);
    }
    const started = await startApp({ clusterConf, intervals });
    const lists = collect(started.servers.servers$);
    return { ...started, clusterConf, lists: () => lists.values.map(addressesOf) };
  }

  it('comes before the variable, which stands in when the file lists nothing', async () => {
    setEnv({ naming_self_service_cluster_ips: ` ${B}, ${C}` });
    const { servers, clusterConf, lists } = await startWith(`\uFEFF#2024-01-01\r\n${A} # first\r\n`);
    rmSync(clusterConf);
    await servers.refresh();

    expect(lists()).toEqual([[A], [B, C]]);
  });

  it('fails the start, by name, when neither lists anything or the variable is wrong', async () => {
    await expect(startWith('# nobody\n')).rejects.toThrow(
      /cluster\.conf or the variable naming_self_service_cluster_ips: the list is empty\./,
    );
    setEnv({ naming_self_service_cluster_ips: 'a:x' });
    await expect(startWith('')).rejects.toThrow('in the variable, "a:x" needs a port');
  });

  it('is not used while it is being written, not even as a reason to turn to the variable', async () => {
    setEnv({ naming_self_service_cluster_ips: '127.0.0.1:9' });
    const { servers, clusterConf, lists } = await startWith(`${A}\n`);
    writeFileSync(clusterConf, '');
    const rest = `${B}\n${C}\n`.split('');
    const writer = setInterval(() => appendFileSync(clusterConf, rest.splice(0, 4).join('')), 20);
    cleanup(() => clearInterval(writer));
    await servers.refresh();

    expect(lists()).toEqual([[A], [B, C]]);
  });

  it('is not used when its writer stopped in the middle of a line, or when it is too large', async () => {
    const { app, servers, clusterConf, lists } = await startWith(`${A}\n${B}\n${C}\n`);
    const problemWith = async (text: string) => {
      writeFileSync(clusterConf, text);
      await servers.refresh();
      return app.get(NacosStatus).summary().problems[0]?.reason;
    };

    expect(await problemWith(`${A}\n127.0.0.1:10`)).toContain('ends in the middle of a line');
    expect(await problemWith(`${A}\n`.repeat(100_000))).toContain('larger than the limit of 1 MiB');
    expect(await problemWith(`${A}\n${B}`)).toBeUndefined();
    expect(lists()).toEqual([
      [A, B, C],
      [A, B],
    ]);
  });
});
