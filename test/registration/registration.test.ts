import { describe, expect, it, jest } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import dns from 'node:dns';
import { once } from 'node:events';
import { createServer } from 'node:net';
import os from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { getNacosToken, NacosClient, NacosModule, NacosRegistration, NacosStatus } from '../../lib/index.js';
import { RESTRICTED, setAccess, startRestricted } from '../support/access.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { certificates } from '../support/certificates.js';
import { cleanup, setEnv } from '../support/cleanup.js';
import { FaultProxy, portOf } from '../support/fault-proxy.js';
import { collect, eventually } from '../support/wait.js';
import { createStock, PLATFORMS } from './helpers.js';

describe('an app that registers itself', () => {
  it.each([
    ['express', 'grpc'],
    ['fastify', 'http'],
  ] as const)('is listed at the bound address and port until it closes (%s, %s)', async (platform, transport) => {
    const nacos = await startNacos();
    const naming = { register: true, group: 'SHOP', cluster: 'east' };
    const stock = await createStock({ serverAddr: nacos.serverAddr, transport, naming }, { platform });
    const states = collect(stock.registration.state$);
    const port = await stock.listen();
    await stock.reaches('registered');

    expect(nacos.instances('stock', { group: 'SHOP' })).toEqual([
      {
        ip: '127.0.0.1',
        port,
        clusterName: 'east',
        weight: 1,
        healthy: true,
        enabled: true,
        ephemeral: true,
        metadata: {},
      },
    ]);
    expect(stock.log.text).toContain(
      `Registered as SHOP@@stock at 127.0.0.1:${port}. The address is the one that the app is bound to.`,
    );
    await stock.app.close();
    expect(nacos.instances('stock', { group: 'SHOP' })).toEqual([]);
    expect(states.values.map(({ phase }) => phase)).toEqual([
      'off',
      'waiting',
      'pending',
      'registered',
      'draining',
      'drained',
    ]);
    expect(states.completed).toBe(true);
  });

  it('takes the name, address, port, weight and metadata that it is given', async () => {
    const nacos = await startNacos();
    const register = { serviceName: 'Stock-API', ip: '127.0.0.9', port: 8443, weight: 2.5, metadata: { rev: 7 } };
    const stock = await createStock({ serverAddr: nacos.serverAddr, naming: { register } });
    await stock.listen();
    await stock.reaches('registered');
    expect(nacos.instances('Stock-API')).toMatchObject([
      { ip: '127.0.0.9', port: 8443, weight: 2.5, metadata: { rev: '7' } },
    ]);
  });

  it('picks and logs the real interface when it is bound to every address', async () => {
    const nacos = await startNacos();
    const stock = await createStock({ serverAddr: nacos.serverAddr, naming: { register: true } });
    const at = (address: string) => [{ address, cidr: `${address}/24`, internal: false }];
    const fake = { docker0: at('127.17.0.1'), tun0: at('127.8.0.6'), eth0: at('127.0.2.15') };
    const spy = jest.spyOn(os, 'networkInterfaces').mockReturnValue(fake as never);
    cleanup(() => spy.mockRestore());
    // The server is really on loopback.
    const server = stock.app.getHttpServer();
    const address = server.address.bind(server);
    server.address = () => address() && { ...address(), address: '0.0.0.0' };
    const port = await stock.listen();
    await stock.reaches('registered');
    expect(nacos.instances('stock')).toMatchObject([{ ip: '127.0.2.15', port }]);
    expect(stock.log.text).toContain(`at 127.0.2.15:${port}. The address is that of eth0, rather than tun0`);
  });

  describe('with Nacos on another host, and a server that is bound to loopback', () => {
    async function createRemote(register: true | { ip?: string; auto?: boolean }) {
      const nacos = await startNacos();
      const { lookup } = dns;
      const toLoopback = (_host: string, ...rest: [any]) => lookup('127.0.0.1', ...rest);
      const spy = jest.spyOn(dns, 'lookup').mockImplementation(toLoopback as never);
      cleanup(() => spy.mockRestore());
      const options = { serverAddr: `nacos.test:${nacos.port}`, naming: { register } };
      return { nacos, ...(await createStock(options, { platform: 'fastify' })) };
    }

    it('does not register the address that Fastify binds by default', async () => {
      const { nacos, app, registration, log } = await createRemote(true);
      await app.listen(0);
      await expect(registration.register()).rejects.toMatchObject({ code: 'NO_ADDRESS' });
      expect(log.lines('error')).toEqual([expect.stringMatching(/NOT registered.*app\.listen\(port, '0\.0\.0\.0'\)/)]);
      expect(nacos.instances('stock')).toEqual([]);
    });

    it('registers that address if it is given', async () => {
      const { nacos, listen, reaches } = await createRemote({ ip: '127.0.0.1' });
      await listen();
      await reaches('registered');
      expect(nacos.instances('stock')).toMatchObject([{ ip: '127.0.0.1' }]);
    });

    it('shows the latest reason why it has no address', async () => {
      const { listen, registration } = await createRemote({ auto: false });
      await expect(registration.register()).rejects.toThrow('listens on no port');
      await listen();
      await eventually(() => expect(registration.state.reason).toContain('listens only on 127.0.0.1'));
    });
  });

  it('ends a problem that began in a call through a Proxy', async () => {
    const { serverAddr } = await startNacos();
    const { app, listen, registration } = await createStock({ serverAddr, naming: { register: { auto: false } } });
    await expect(new Proxy(registration, {}).register()).rejects.toThrow('listens on no port');
    await listen();
    await registration.deregister();
    expect(app.get(NacosStatus).summary().problems).toEqual([]);
  });

  it.each([true, false])('warns if a signal would end it with no drain, with shutdown hooks: %s', async (hasHooks) => {
    for (const signal of ['SIGINT', 'SIGTERM'] as const) {
      const listeners = process.listeners(signal);
      process.removeAllListeners(signal);
      cleanup(() => listeners.forEach((listener) => process.on(signal, listener)));
    }
    const stock = await createStock({ serverAddr: (await startNacos()).serverAddr, naming: { register: true } });
    await stock.listen();
    if (hasHooks) stock.app.enableShutdownHooks();
    await stock.reaches('registered');
    expect(stock.log.lines('warn').filter((line) => line.includes('enableShutdownHooks'))).toHaveLength(
      hasHooks ? 0 : 1,
    );
  });

  it('says that it is secure when it serves TLS', async () => {
    const nacos = await startNacos();
    const httpsOptions = (await certificates()).server;
    const stock = await createStock({ serverAddr: nacos.serverAddr, naming: { register: true } }, { httpsOptions });
    await stock.listen();
    await stock.reaches('registered');
    expect(nacos.instances('stock')[0].metadata).toEqual({ secure: 'true' });
  });

  it('removes a persistent instance too when it closes', async () => {
    const nacos = await startNacos();
    const stock = await createStock({ serverAddr: nacos.serverAddr, naming: { register: { ephemeral: false } } });
    await stock.listen();
    await stock.reaches('registered');
    expect(nacos.instances('stock')).toMatchObject([{ ephemeral: false }]);
    await stock.app.close();
    expect(nacos.instances('stock')).toEqual([]);
  });

  it('fails to start when the interface that it was told to use does not exist', async () => {
    const nacos = await startNacos();
    const naming = { register: { networkInterface: 'no-such-0' } };
    const stock = await createStock({ serverAddr: nacos.serverAddr, naming });
    await expect(stock.listen()).rejects.toMatchObject({
      code: 'NO_ADDRESS',
      message: expect.stringContaining('no-such-0'),
    });
  });

  it.each(TRANSPORTS)('changes its weight and metadata while it runs (%s)', async (transport) => {
    const nacos = await startNacos();
    const naming = { register: { metadata: { rev: 1, zone: 'a' } } };
    const stock = await createStock({ serverAddr: nacos.serverAddr, transport, naming });
    expect(await stock.registration.update({ metadata: { early: true } })).toBe('pending');
    await stock.listen();
    await stock.reaches('registered');

    expect(await stock.registration.update({ weight: 3, metadata: { rev: 2, zone: undefined } })).toBe('confirmed');
    const tooLong = stock.registration.update({ metadata: { note: 'x'.repeat(1015) } });
    await expect(tooLong).rejects.toThrow('should not exceed 1024');
    await expect(stock.registration.update({ wieght: 1 } as never)).rejects.toThrow('wieght is unknown');
    expect(stock.log.lines('error')).toEqual([]);
    await stock.registration.update({});
    expect(nacos.instances('stock').map(({ weight, metadata }) => ({ weight, metadata }))).toEqual([
      { weight: 3, metadata: { rev: '2', early: 'true' } },
    ]);
  });

  it('leaves and comes back on request', async () => {
    const nacos = await startNacos();
    const stock = await createStock({ serverAddr: nacos.serverAddr, naming: { register: true } });
    await stock.listen();
    await stock.reaches('registered');
    await stock.registration.deregister();
    expect(nacos.instances('stock')).toEqual([]);

    await stock.registration.register();
    void stock.registration.deregister();
    expect(await stock.registration.register()).toBe('confirmed');
    expect(nacos.instances('stock')).toHaveLength(1);

    await stock.registration.drain();
    await expect(stock.registration.register()).rejects.toMatchObject({ code: 'CLOSED' });
    expect(nacos.instances('stock')).toEqual([]);
  });
});

describe('before the app is ready', () => {
  it('waits for every check, and takes a throw for a no', async () => {
    const nacos = await startNacos();
    const warm = { asked: 0, cache: false, pool: false };
    @Injectable()
    class Pool {
      constructor(registration: NacosRegistration) {
        registration.addReadinessCheck(async () => (warm.asked++, warm.pool));
      }
    }
    const ready = () => {
      if (!warm.cache) throw new Error('the cache is cold');
      return true;
    };
    const stock = await createStock(
      { serverAddr: nacos.serverAddr, naming: { register: { ready } } },
      { providers: [Pool] },
    );
    await stock.listen();
    await eventually(() => expect(stock.log.text).toContain('readiness check, which threw: the cache is cold'));
    warm.cache = true;
    await eventually(() => warm.asked >= 2);
    expect(nacos.instances('stock')).toEqual([]);
    warm.pool = true;
    await eventually(() => nacos.instances('stock').length === 1);
  });

  it('closes while a check hangs, and never appears', async () => {
    const nacos = await startNacos();
    let answer!: (ready: boolean) => void;
    const ready = () => new Promise<boolean>((resolve) => (answer = resolve));
    const stock = await createStock({ serverAddr: nacos.serverAddr, naming: { register: { ready } } });
    await stock.listen();
    const registering = stock.registration.register().catch((error) => error.code);
    await eventually(() => answer !== undefined);
    await stock.app.close();
    answer(true);
    expect(await registering).toBe('CLOSED');
    expect(nacos.instances('stock')).toEqual([]);
  });

  it.each(PLATFORMS)(
    'never appears when its port is taken, or it is closed without listening (%s)',
    async (platform) => {
      const nacos = await startNacos();
      const squatter = createServer().listen(0, '127.0.0.1');
      cleanup(() => squatter.close());
      await once(squatter, 'listening');
      const naming = { register: { ip: '127.0.0.1', port: portOf(squatter) } };

      const failed = await createStock({ serverAddr: nacos.serverAddr, naming }, { platform });
      const idle = await createStock({ serverAddr: nacos.serverAddr, naming }, { platform });
      const states = [failed, idle].map(({ registration }) => collect(registration.state$));
      await expect(failed.app.listen(portOf(squatter), '127.0.0.1')).rejects.toThrow('EADDRINUSE');
      await idle.app.init();
      await delay(50);
      expect(nacos.instances('stock')).toEqual([]);
      await Promise.all([failed.app.close(), idle.app.close()]);
      expect(states.flatMap(({ values }) => values).filter(({ instance }) => instance)).toEqual([]);
    },
  );
});

describe('when Nacos does not take the instance', () => {
  const users = [{ username: 'reader', password: 'right-pw', permissions: [{ access: 'r' as const }] }];

  it.each(TRANSPORTS)(
    'logs an error and rejects register() for an account that may not write (%s)',
    async (transport) => {
      const nacos = await startNacos({ auth: { username: 'admin', password: 'admin-pw', users } });
      const login = { username: 'reader', password: 'right-pw' };
      const stock = await createStock({
        serverAddr: nacos.serverAddr,
        transport,
        ...login,
        naming: { register: true },
      });
      await stock.listen();
      await expect(stock.registration.register()).rejects.toMatchObject({ code: 'FORBIDDEN' });
      expect(stock.registration.state).toMatchObject({ phase: 'failed', reason: expect.any(String) });
      expect(stock.log.lines('error')).toEqual([expect.stringContaining('NOT registered as DEFAULT_GROUP@@stock')]);
    },
  );

  it.each([true, false])('registers by itself once the permission comes, with ephemeral: %s', async (ephemeral) => {
    const nacos = await startRestricted('r');
    const naming = { register: { ephemeral } };
    const stock = await createStock({ serverAddr: nacos.serverAddr, ...RESTRICTED, naming });
    await stock.listen();
    await stock.reaches('failed');
    setAccess(nacos, 'rw');
    await stock.reaches('registered');
    expect(nacos.instances('stock')).toMatchObject([{ ephemeral }]);
  });

  it('logs an error for a wrong password, without the password', async () => {
    const nacos = await startNacos({ auth: { username: 'admin', password: 'admin-pw', users } });
    const login = { username: 'reader', password: 'wrong-pw' };
    const naming = { register: { serviceName: 'stock' } };
    const stock = await createStock({ serverAddr: nacos.serverAddr, ...login, appName: undefined, naming });
    await stock.listen();
    await stock.reaches('failed');
    expect(stock.log.lines('error').join()).toMatch(/NOT registered.*password/);
    expect(stock.log.text).not.toContain('wrong-pw');
  });

  it('serves while Nacos is down, and registers when it is back', async () => {
    const nacos = await startNacos();
    const proxy = await FaultProxy.start(nacos);
    await proxy.refuse();
    const naming = { register: { serviceName: 'stock' } };
    const stock = await createStock({
      serverAddr: proxy.serverAddr,
      appName: undefined,
      requestTimeoutMs: 300,
      naming,
    });
    await stock.listen();
    expect(await stock.registration.register()).toBe('pending');
    await proxy.restore();
    await stock.reaches('registered');
    expect(nacos.instances('stock')).toHaveLength(1);
  });
});

describe('who asks for registration', () => {
  it('is NACOS_REGISTER, for the main module only', async () => {
    const nacos = await startNacos();
    setEnv({ NACOS_REGISTER: 'true', NACOS_REGISTER_IP: '127.0.0.7', NACOS_REGISTER_PORT: '7007' });
    const { serverAddr } = nacos;
    const imports = [NacosModule.forRoot({ name: 'other', serverAddr, appName: 'other' })];
    const stock = await createStock({ serverAddr }, { imports });
    await stock.listen();
    await stock.reaches('registered');
    expect(nacos.instances('stock')).toMatchObject([{ ip: '127.0.0.7', port: 7007 }]);
    expect(stock.app.get<NacosRegistration>(getNacosToken(NacosRegistration, 'other')).state.phase).toBe('off');
  });

  it('is not an address alone, which register() then uses', async () => {
    const nacos = await startNacos();
    setEnv({ NACOS_REGISTER_IP: '127.0.0.7', NACOS_REGISTER_PORT: '7007' });
    const stock = await createStock({ serverAddr: nacos.serverAddr });
    await stock.listen();
    expect(stock.registration.state.phase).toBe('off');
    await stock.registration.register();
    expect(nacos.instances('stock')).toMatchObject([{ ip: '127.0.0.7', port: 7007 }]);
  });

  it('is not even register() when NACOS_REGISTER is false', async () => {
    const nacos = await startNacos();
    setEnv({ NACOS_REGISTER: 'false' });
    const stock = await createStock({ serverAddr: nacos.serverAddr });
    await stock.listen();
    expect(await stock.registration.register()).toBe('off');
    expect(nacos.instances('stock')).toEqual([]);
  });

  it('is only register() in a plain context, such as a script that shares the module', async () => {
    const nacos = await startNacos();
    const naming = { register: { ip: '127.0.0.1', port: 7007 } };
    const { app } = await startApp({ serverAddr: nacos.serverAddr, appName: 'stock', naming });
    expect(app.get(NacosRegistration).state.phase).toBe('off');
    await app.get(NacosRegistration).register();
    expect(nacos.instances('stock')).toHaveLength(1);
    await app.close();
    expect(nacos.instances('stock')).toEqual([]);
  });

  it('is refused on a closed client, which then tries nothing again', async () => {
    const client = await NacosClient.start({ serverAddr: (await startNacos()).serverAddr, appName: 'stock' });
    await client.close();
    const { registration } = client.parts;
    cleanup(() => registration.close());
    await expect(registration.register()).rejects.toMatchObject({ code: 'CLOSED' });
  });

  it('needs a port, and registers once there is one', async () => {
    const stock = await createStock({ serverAddr: (await startNacos()).serverAddr });
    await expect(stock.registration.register()).rejects.toMatchObject({ code: 'NO_ADDRESS' });
    expect(stock.registration.state.phase).toBe('failed');
    await stock.listen();
    await stock.reaches('registered');
  });
});
