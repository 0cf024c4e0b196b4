import { describe, expect, it, jest } from '@jest/globals';
import { SchedulerRegistry, ScheduleModule } from '@nestjs/schedule';
import { renameSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import { join } from 'node:path';
import { NacosModule, NamingService, ReplicaManager, ServerListManager } from '../../../lib/index.js';
import { findOwnMember } from '../../../lib/coordination/replicas/member-source.js';
import { addressOf, parseServers } from '../../../lib/transport/server-list/server.js';
import { startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { cleanup, tempDir } from '../../support/cleanup.js';
import { deadAddress, FaultProxy } from '../../support/fault-proxy.js';
import { collect, eventually } from '../../support/wait.js';
import {
  createHttpApp,
  createReplica,
  freeAddresses,
  healthyOf,
  KEYS,
  listedBy,
  NEVER,
  optionsOf,
  ownedBy,
  PLATFORMS,
  portIn,
  post,
  SECRET,
  startReplica,
  statusOf,
} from './helpers.js';

function confFileOf(text: string) {
  const confFile = join(tempDir(), 'cluster.conf');
  writeFileSync(confFile, text);
  return confFile;
}

async function silentPeer() {
  const proxy = await FaultProxy.start(await startNacos());
  proxy.silence();
  return proxy;
}

describe('standalone', () => {
  it('is the default: one member, which owns every key at once and is never paused', async () => {
    const { app } = await startApp({ serverAddr: await deadAddress() });
    const replicas = app.get(ReplicaManager);
    const switches = collect(replicas.healthCheckEnabled$);

    expect(ownedBy(replicas)).toEqual(KEYS);
    expect(replicas.members).toBeInstanceOf(ServerListManager);
    expect(replicas.members.getServers()).toEqual([replicas.ownerOf('any')]);
    expect(replicas.snapshot()).toMatchObject({ standalone: true, healthCheck: { enabled: true } });
    expect(() => replicas.isResponsible(7 as never)).toThrow('The key must be text.');
    await app.close();
    expect(switches).toMatchObject({ values: [true], completed: true });
  });
});

describe('replicas', () => {
  it('agree with no tick, and a newcomer never claims more than its share', async () => {
    const members = await freeAddresses(3);
    const apps = [await startReplica(members[2], { members }), await startReplica(members[0], { members })];
    await eventually(() => apps.every(({ replicas }) => healthyOf(replicas).length === 2));
    const newcomer = await createReplica({ members: members.toReversed().join(', ') });
    const shares: number[] = [];
    newcomer.replicas.members.healthyServers$.subscribe(() => shares.push(ownedBy(newcomer.replicas).length));
    expect(newcomer.replicas.ownerOf('before listening')).toBeUndefined();
    await newcomer.app.listen(portIn(members[1]), '127.0.0.1');
    apps.push(newcomer);

    for (const { replicas } of apps) await eventually(() => expect(healthyOf(replicas)).toEqual(members));
    expect(apps.flatMap(({ replicas }) => ownedBy(replicas)).sort()).toEqual(KEYS.toSorted());
    expect(shares.filter(Boolean)).toEqual([ownedBy(newcomer.replicas).length]);
  });

  it('take over at once from one that closes, which gives up its keys and completes its observables', async () => {
    const members = await freeAddresses(2);
    const [stays, goes] = [await startReplica(members[0], { members }), await startReplica(members[1], { members })];
    await eventually(() => [stays, goes].every(({ replicas }) => healthyOf(replicas).length === 2));
    const { members: list, healthCheckEnabled$ } = goes.replicas;
    const streams = [list.servers$, list.healthyServers$, list.changes$, healthCheckEnabled$];
    const seen = streams.map((stream) => collect<unknown>(stream));
    await goes.app.close();

    await eventually(() => expect(ownedBy(stays.replicas)).toEqual(KEYS));
    expect(ownedBy(goes.replicas)).toEqual([]);
    expect(seen.map(({ completed }) => completed)).toEqual(streams.map(() => true));
  });

  it('pause the health checks on each change, and resume only above the threshold', async () => {
    const [self, peer] = await freeAddresses(2);
    const options = { members: [self, peer], stablePeriodMs: 50, expiryMs: 60_000 };
    const { replicas } = await startReplica(self, options, { intervals: { reportMs: 20 } });
    const switches = collect(replicas.healthCheckEnabled$);
    const reason = () => replicas.snapshot().healthCheck.reason;
    await eventually(() =>
      expect(reason()).toBe('1 of 2 replicas are healthy, which is not above the threshold of 0.7'),
    );

    await post(self, statusOf(peer));
    await eventually(() => expect(switches.values).toEqual([false, true]));
    expect(replicas.snapshot().members[1].lastReportAt).toBeInstanceOf(Date);

    replicas.setHealthCheckEnabled(false);
    expect(replicas.snapshot().healthCheck).toEqual({ enabled: false, reason: 'the app has switched them off' });
    replicas.setHealthCheckEnabled(true);
    await post(self, statusOf(peer, 0));
    expect(switches.values).toEqual([false, true, false, true, false]);
  });

  it('give no key to a member that adWeights drain', async () => {
    const [self, peer] = await freeAddresses(2);
    const { replicas } = await startReplica(self, { members: [self, peer], weight: 2, adWeights: { [self]: -2 } });
    await post(self, statusOf(peer, 3));
    await eventually(() => replicas.snapshot().members.every(({ alive }) => alive));
    expect(healthyOf(replicas)).toEqual([peer]);

    replicas.setAdWeights({ [self]: -1, [peer]: -3 });
    expect(ownedBy(replicas)).toEqual(KEYS);
    expect(() => replicas.setAdWeights({ 'no-port': 1 })).toThrow('it must be host:port');
    expect(healthyOf(replicas)).toEqual([self]);
  });

  it('keep reporting while a probe of Nacos and a peer both hang', async () => {
    const [first, second] = await freeAddresses(2);
    const [nacos, peer] = [await silentPeer(), await silentPeer()];
    const options = { members: [first, second, peer.serverAddr], expiryMs: 60_000 };
    const { replicas } = await startReplica(first, { members: [first, second] });
    const slow = { serverAddr: nacos.serverAddr, requestTimeoutMs: 50_000, intervals: { reportMs: 20 } };
    await startReplica(second, options, { ...slow, transport: 'http' });
    const reportTimes = new Set();

    await eventually(() => reportTimes.add(replicas.snapshot().members[1].lastReportAt?.getTime()).size > 5);
    await eventually(() => expect(nacos.accepted.http).toBe(1));
  });
});

describe('members from a file', () => {
  it('follow it, keep the last list past a bad edit, and forget a removed member at once', async () => {
    const [self, peer] = await freeAddresses(2);
    const confFile = confFileOf('\uFEFF# no port: the same as ours\r\n127.0.0.1\r\n');
    const intervals = { ...NEVER, refreshMs: 20 };
    const { replicas, log } = await startReplica(self, { members: { confFile } }, { intervals });
    expect(ownedBy(replicas)).toEqual(KEYS);

    writeFileSync(confFile, `${peer}\n127.0.0.1\n${self}\n`);
    await eventually(() => expect(listedBy(replicas)).toEqual([self, peer]));
    expect(healthyOf(replicas)).toEqual([self]);
    await post(self, statusOf(peer));
    // In one step, because only the first fault is logged, and a read in the middle of a write finds the file empty.
    renameSync(confFileOf(`${self}\n127.0.0.1:x\n`), confFile);
    await eventually(() => expect(log.text).toContain('in line 2'));
    expect(healthyOf(replicas)).toEqual([self, peer]);
    expect(log.text).toContain('Keeping the last one');

    writeFileSync(confFile, `${peer}\n`);
    await eventually(() => expect(listedBy(replicas)).toEqual([peer]));
    expect(ownedBy(replicas)).toEqual([]);
    const reply = await post(self, statusOf(peer));
    expect(reply.headers.get('nacos-replica-status')).toMatch(/#0$/);
  });

  it('are read every 5 s, while the Nacos servers stay at 30 s and the reports at 15 s', async () => {
    const [self] = await freeAddresses(1);
    const options = await optionsOf({ members: { confFile: confFileOf(self) } }, { intervals: {} });
    const { app } = await createHttpApp({ imports: [ScheduleModule.forRoot(), NacosModule.forRoot(options)] });
    const timers = jest.spyOn(globalThis, 'setInterval');
    cleanup(() => timers.mockRestore());
    await app.listen(portIn(self), '127.0.0.1');
    const jobOf = (name: string) => {
      const timer = app.get(SchedulerRegistry).getInterval(name);
      return timers.mock.calls[timers.mock.results.findIndex(({ value }) => value === timer)] as [
        () => unknown,
        number,
      ];
    };
    const lists = [app.get(ReplicaManager).members, app.get(ServerListManager)];
    const refreshes = lists.map((list) => jest.spyOn(list, 'refresh'));
    const [tick, periodMs] = jobOf('nacos-refresh');
    for (let count = 0; count < 12; count++) await tick();

    expect([periodMs, jobOf('nacos-report')[1]]).toEqual([5000, 15_000]);
    expect(refreshes.map(({ mock }) => mock.calls.length)).toEqual([12, 2]);
  });
});

describe.each(TRANSPORTS)('members from a service, over %s', (transport) => {
  it('are its instances, and one that is not registered owns nothing', async () => {
    const { serverAddr } = await startNacos();
    const members = await freeAddresses(2);
    const more = { serverAddr, transport, intervals: { servicePollMs: 40, reportMs: 40 } };
    const options = { members: { service: 'orders' }, expiryMs: 60_000 };
    const apps = [await startReplica(members[0], options, more), await startReplica(members[1], options, more)];
    const naming = apps[0].app.get(NamingService);
    const at = (address: string) => ({ ip: '127.0.0.1', port: portIn(address) });
    await naming.registerInstance('orders', { ip: 'not/an,address', port: 1 });
    for (const address of members) await naming.registerInstance('orders', at(address));

    for (const { replicas } of apps) await eventually(() => expect(healthyOf(replicas)).toEqual(members));
    await naming.deregisterInstance('orders', at(members[1]));
    await eventually(() => expect(apps.map(({ replicas }) => ownedBy(replicas).length)).toEqual([1000, 0]));
    await eventually(() => expect(apps[1].log.text).toContain(`${members[1]}, is not in the list from the service`));
  });
});

describe('the own address', () => {
  it('is the one that the app registers, on a port that the system picked', async () => {
    const { serverAddr } = await startNacos();
    const start = (ip?: string) =>
      startReplica(
        ':0',
        { members: { service: 'orders' } },
        { serverAddr, appName: 'orders', naming: { register: { ip }, drainMs: 0 } },
      );
    const apps = [await start(), await start('LocalHost')];
    const ports = apps.map(({ app }) => app.getHttpServer().address().port);

    for (const { replicas } of apps) {
      await eventually(() => expect(healthyOf(replicas)).toEqual([`127.0.0.1:${ports[0]}`, `localhost:${ports[1]}`]));
    }
  });

  // Data only: a test may not listen on every interface.
  it.each([
    ['::', '127.0.0.1:80, 127.0.0.1:81, 192.0.2.9:80', '127.0.0.1:80'],
    ['0.0.0.0', '127.0.0.1:80, 192.0.2.1:80', '192.0.2.1:80'],
    ['::', 'orders-0.orders.svc:80, orders-01.orders.svc:80', 'orders-0.orders.svc:80'],
    ['127.0.0.1', 'orders-0:80', 'none'],
    ['::', '127.0.0.1:80, localhost:80', 'none'],
  ])('when bound to %s, among %s, is %s', (address, members, expected) => {
    const bound = { address, port: 80, family: '' };
    const find = () => addressOf(findOwnMember(parseServers(members), { host: '192.0.2.1', port: 80 }, bound));
    const hostname = jest.spyOn(os, 'hostname').mockReturnValue('Orders-0');
    cleanup(() => hostname.mockRestore());

    if (expected === 'none') expect(find).toThrow('set replicas.self');
    else expect(find()).toBe(expected);
  });

  it('is found under another name of this machine', async () => {
    const port = portIn((await freeAddresses(1))[0]);
    const { replicas } = await startReplica(`:${port}`, { members: 'LocalHost' });

    expect(healthyOf(replicas)).toEqual([`localhost:${port}`]);
  });

  it('is `self` behind a mapped port', async () => {
    const [bound, peer] = await freeAddresses(2);
    const { serverAddr: mapped } = await FaultProxy.start({ port: portIn(bound) });
    const members = [mapped, peer].toSorted();
    await startReplica(bound, { members, self: mapped });
    const { replicas } = await startReplica(peer, { members });

    await eventually(() => expect(healthyOf(replicas)).toEqual(members));
  });

  it.each(PLATFORMS)('must be among the members, or listen() fails with both on %s', async (platform) => {
    const [self, other] = await freeAddresses(2);

    await expect(startReplica(self, { members: other }, {}, { platform })).rejects.toMatchObject({
      code: 'INVALID_OPTIONS',
      message: expect.stringContaining(`This replica is ${self}, which is not among the members ${other}.`),
    });
  });
});

describe('the start fails', () => {
  it.each([
    [{ secret: undefined }, 'replicas.secret must be text'],
    [{ secret: ' \n' }, 'replicas.secret must not be blank'],
    [{ members: [] }, 'replicas.members has no address'],
    [{ members: 'a:1,b:x' }, '"b:x" needs a port'],
    [{ members: { file: 'x' } }, 'replicas.members must be addresses, { confFile } or { service }'],
    [{ members: { confFile: 'x', service: 'y' } }, 'replicas.members.service is unknown'],
    [{ members: { confFile: '/no/such/cluster.conf' } }, 'cluster.conf or the variable'],
    [{ self: 'a,b' }, 'replicas.self is wrong'],
    [{ expiryMs: 30_000 }, 'replicas.expiryMs must be at least 45000'],
    [{ threshold: 1 }, 'replicas.threshold must be below 1'],
    [{ weight: 0 }, 'replicas.weight must be a number from 1 to 10000'],
    [{}, 'replicas needs an app that serves HTTP'],
  ])('with %j', async (given, message) => {
    const replicas = { members: '127.0.0.1:1', secret: SECRET, ...given } as never;

    await expect(startApp({ serverAddr: await deadAddress(), replicas })).rejects.toThrow(message);
  });
});
