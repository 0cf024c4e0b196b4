import { describe, expect, it, jest } from '@jest/globals';
import dns from 'node:dns';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { certificates } from '../support/certificates.js';
import { cleanup } from '../support/cleanup.js';
import { scriptedHttp } from '../support/scripted-nacos.js';
import { eventually } from '../support/wait.js';
import { HAS_MORE_LOOPBACKS, startRelay } from './relay.js';

const NAME = 'nacos.test';
const auth = { username: 'nacos', password: 'secret' };
const { ca, server: certificate } = await certificates({ hosts: [NAME] });

/** Gives the name these addresses, and turns off the shuffle, so that they are tried in this order. */
function resolveTo(addresses: string[] | 'silence') {
  const { lookup } = dns;
  const answer = (host: string, options: any, done: any) => {
    if (host !== NAME) return lookup(host, options, done);
    if (addresses === 'silence') return;
    setImmediate(() => {
      // Only for a moment: Nest draws the ids of providers at random, and takes equal ones for a cycle.
      const random = jest.spyOn(Math, 'random').mockReturnValue(0.5);
      setImmediate(() => random.mockRestore());
      done(
        null,
        addresses.map((address) => ({ address, family: 4 })),
      );
    });
  };
  const spy = jest.spyOn(dns, 'lookup').mockImplementation(answer as any);
  cleanup(() => spy.mockRestore());
}

(HAS_MORE_LOOPBACKS ? describe : describe.skip)('a host name with several addresses', () => {
  describe.each(TRANSPORTS)('over %s', (transport) => {
    const options = (port: number) => ({ serverAddr: `${NAME}:${port}`, transport, appName: 'orders', ...auth });

    it('starts past one that is closed and one that is silent, and checks the certificate by the name', async () => {
      const nacos = await startNacos({ auth, tls: certificate });
      await nacos.publish('orders.yaml', 'limit: 1');
      const silent = Object.assign(await startRelay('127.0.0.2', nacos.port), { silent: true });
      resolveTo(['127.0.0.4', '127.0.0.2', '127.0.0.1']);
      const { config, servers, log } = await startApp({ ...options(nacos.port), tls: { ca } });
      expect(config.get('limit')).toBe(1);
      expect(silent.accepted).toBeGreaterThan(0);
      expect(servers.getHealthyServers()).toMatchObject([{ host: NAME }]);
      expect(log.lines('warn')).toEqual([]);
    });

    it('moves to another when the one in use goes silent, and logs in there', async () => {
      const nacos = await startNacos({ auth });
      await nacos.publish('orders.yaml', 'limit: 1');
      const first = await startRelay('127.0.0.2', nacos.port);
      const addresses = ['127.0.0.2'];
      resolveTo(addresses);
      const quick = { requestTimeoutMs: 400, intervals: { healthCheckMs: 50 } };
      const { config, naming } = await startApp({ ...options(nacos.port), ...quick });

      addresses.push('127.0.0.1');
      first.silent = true;
      nacos.revokeTokens();
      await nacos.publish('orders.yaml', 'limit: 2');
      await naming.registerInstance('orders', { ip: '127.0.0.1', port: 7001 });
      await eventually(() => expect([config.get('limit'), nacos.instances('orders').length]).toEqual([2, 1]));
    });

    it('reports a wrong password, not the address that is closed', async () => {
      const { port } = await startNacos({ auth });
      resolveTo(['127.0.0.4', '127.0.0.1']);
      await expect(startApp({ ...options(port), password: 'wrong' })).rejects.toMatchObject({ code: 'LOGIN_FAILED' });
    });
  });

  it('works for an address server too, which gets the name in the Host header', async () => {
    const nacos = await startNacos();
    const list = await scriptedHttp({ '/serverlist': () => nacos.serverAddr });
    const port = Number(list.serverAddr.split(':')[1]);
    Object.assign(await startRelay('127.0.0.2', port), { silent: true });
    resolveTo(['127.0.0.2', '127.0.0.1']);
    const { servers } = await startApp({ endpoint: `${NAME}:${port}` });
    expect(servers.getServers()).toMatchObject([{ port: nacos.port }]);
    expect(list.received('/serverlist')[0].request.headers.host).toBe(`${NAME}:${port}`);
  });
});

it('gives up on a DNS server that does not answer', async () => {
  resolveTo('silence');
  const { config } = await startApp({ serverAddr: NAME, requestTimeoutMs: 100 });
  await expect(config.getConfig('a')).rejects.toThrow('Cannot reach nacos.test:8848: DNS gave no answer within 100 ms');
});
