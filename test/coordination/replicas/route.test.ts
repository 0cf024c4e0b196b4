import { describe, expect, it } from '@jest/globals';
import { All, Controller, Get, Module, VersioningType } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { inspect } from 'node:util';
import { getNacosToken, NacosModule, ReplicaManager } from '../../../lib/index.js';
import { closeAfterTest } from '../../support/app.js';
import { certificates } from '../../support/certificates.js';
import { cleanup } from '../../support/cleanup.js';
import { deadAddress } from '../../support/fault-proxy.js';
import { eventually } from '../../support/wait.js';
import {
  type AppSetup,
  createHttpApp,
  freeAddresses,
  healthyOf,
  optionsOf,
  PLATFORMS,
  portIn,
  post,
  SECRET,
  startReplica,
  statusOf,
} from './helpers.js';

@Controller()
class HostController {
  @Get('orders')
  orders() {
    return [];
  }
}

@Controller()
class CatchAllController {
  @All('{*path}')
  page() {
    return 'a page';
  }
}

describe.each(PLATFORMS)('the status route on %s', (platform) => {
  it('works under a global prefix, versioning and a global guard, and with no body parser', async () => {
    const members = await freeAddresses(2);
    const setup: AppSetup = {
      platform,
      controllers: [HostController],
      providers: [{ provide: APP_GUARD, useValue: { canActivate: () => false } }],
      appOptions: { bodyParser: false },
      configure: (app) =>
        app.setGlobalPrefix('api').enableVersioning({ type: VersioningType.URI, defaultVersion: '1' }),
    };
    const first = await startReplica(members[0], { members }, {}, setup);
    const second = await startReplica(members[1], { members }, {}, setup);

    await eventually(() => expect([first, second].map((each) => healthyOf(each.replicas))).toEqual([members, members]));
    expect((await fetch(`http://${members[0]}/api/v1/orders`)).status).toBe(403);
  });

  it('does not exist without the replicas option', async () => {
    const [address] = await freeAddresses(1);
    const { app } = await createHttpApp({
      platform,
      imports: [NacosModule.forRoot({ serverAddr: await deadAddress() })],
    });
    await app.listen(portIn(address), '127.0.0.1');

    expect((await post(address, statusOf(address))).status).toBe(404);
  });

  it('takes only a well-formed report that a member signed with the secret', async () => {
    const [self, peer, stranger] = await freeAddresses(3);
    const { replicas, log } = await startReplica(self, { members: [self, peer] }, {}, { platform });
    await eventually(() => expect(healthyOf(replicas)).toEqual([self]));
    const url = `http://${self}/nacos-nest/replicas/status`;
    const refusals: [Promise<Response>, number][] = [
      [fetch(url), 404],
      [fetch(url, { method: 'POST', headers: { 'nacos-replica-status': statusOf(peer) } }), 401],
      [post(self, statusOf(peer), 'another secret'), 401],
      [post(self, statusOf(stranger)), 403],
      [post(self, statusOf(self, 0)), 403],
      [post(self, statusOf(peer).replace('unknown', 'other-site')), 400],
      [post(self, statusOf(peer, 10_001)), 400],
      [post(self, statusOf(peer, -1)), 400],
      [post(self, `${statusOf(peer)}#more`), 400],
      [post(self, `unknown#${peer}#1`), 400],
    ];
    const replies = await Promise.all(refusals.map(([reply]) => reply));

    expect(replies.map(({ status }) => status)).toEqual(refusals.map(([, status]) => status));
    expect(replies[2].headers.has('nacos-replica-status')).toBe(false);
    expect(healthyOf(replicas)).toEqual([self]);

    const accepted = await post(self, statusOf(peer, 7));
    expect(accepted.status).toBe(204);
    expect(accepted.headers.get('nacos-replica-status')).toMatch(new RegExp(`^unknown#${self}#0\\d{13}#\\d+$`));
    expect(replicas.snapshot().members[1]).toMatchObject({ address: peer, alive: true, weight: 7 });
    expect(log.text + inspect(replicas, { depth: 8 })).not.toContain(SECRET);
  });

  it('serves each named module apart, with options that come late', async () => {
    const [self, peer] = await freeAddresses(2);
    const names = [undefined, 'jobs', 'Jobs'];
    @Module({
      providers: [{ provide: 'members', useFactory: () => Promise.resolve([self, peer]) }],
      exports: ['members'],
    })
    class MembersModule {}
    const imports = names.map((name) =>
      NacosModule.forRootAsync({
        name,
        imports: [MembersModule],
        inject: ['members'],
        useFactory: (members: string[]) => optionsOf({ members, secret: `of ${name}` }),
      }),
    );
    const { app } = await createHttpApp({ platform, imports });
    await app.listen(portIn(self), '127.0.0.1');
    const views = () => names.map((name) => healthyOf(app.get(getNacosToken(ReplicaManager, name))));

    expect((await post(self, statusOf(peer), 'of jobs')).status).toBe(401);
    expect((await post(self, statusOf(peer), 'of jobs', '/nacos-nest/replicas-jobs/status')).status).toBe(204);
    await eventually(() => expect(views()).toEqual([[self], [self, peer], [self]]));
    expect((await post(self, statusOf(peer), 'of Jobs', '/nacos-nest/replicas-~jobs/status')).status).toBe(204);
  });
});

describe('reports', () => {
  it("come before the host's middleware and catch-all route on Express", async () => {
    const [self, peer] = await freeAddresses(2);
    const turnAway = (_: unknown, response: any) => response.status(401).end();
    const setup: AppSetup = { controllers: [CatchAllController], configure: (app) => app.use(turnAway) };
    await startReplica(self, { members: [self, peer] }, {}, setup);

    expect((await post(self, statusOf(peer))).status).toBe(204);
  });

  it('reach an app made from a testing module', async () => {
    const [self, peer] = await freeAddresses(2);
    const imports = [NacosModule.forRoot(await optionsOf({ members: [self, peer] }))];
    const app = closeAfterTest((await Test.createTestingModule({ imports }).compile()).createNestApplication());
    await app.listen(portIn(self), '127.0.0.1');

    expect((await post(self, statusOf(peer))).status).toBe(204);
  });

  it('go over HTTPS between apps that serve it', async () => {
    const members = await freeAddresses(2);
    const { ca, server } = await certificates();
    const start = (address: string) =>
      startReplica(address, { members, tls: { ca } }, {}, { appOptions: { httpsOptions: server } });
    await start(members[0]);
    const { replicas } = await start(members[1]);

    await eventually(() => expect(healthyOf(replicas)).toEqual(members));
  });

  it('carry the status and not the secret, and a plain 200 from a stranger at that address is no sign of life', async () => {
    const [self, peer] = await freeAddresses(2);
    const stranger = createServer((_, response) => response.end('ok')).listen(portIn(peer), '127.0.0.1');
    cleanup(() => stranger.close());
    const received = once(stranger, 'request');
    const { replicas, log } = await startReplica(self, { members: [self, peer], weight: 4 });
    const [{ method, url, headers }] = await received;

    expect(`${method} ${url}`).toBe('POST /nacos-nest/replicas/status');
    expect(headers['nacos-replica-status']).toMatch(new RegExp(`^unknown#${self}#0\\d{13}#4$`));
    expect(JSON.stringify(headers)).not.toContain(SECRET);
    await eventually(() => expect(healthyOf(replicas)).toEqual([self]));
    expect(log.lines('warn')).toEqual([expect.stringContaining(`${peer} did not take our report. It answered 200.`)]);
  });

  it('with another secret are refused, and the log says what to check', async () => {
    const members = await freeAddresses(2);
    const first = await startReplica(members[0], { members });
    const { log } = await startReplica(members[1], { members, secret: 'a mistyped secret' });

    await eventually(() => expect(log.text).toContain('It answered 401. Check that replicas.secret is the same'));
    expect(log.text).not.toContain('mistyped');
    expect(healthyOf(first.replicas)).not.toContain(members[1]);
  });
});
