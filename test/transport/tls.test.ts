import { describe, expect, it } from '@jest/globals';
import type { NacosModuleOptions } from '../../lib/index.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { certificates } from '../support/certificates.js';
import { eventually } from '../support/wait.js';

const { ca, otherCa, server, client, expiredClient } = await certificates();
const elsewhere = await certificates({ hosts: ['nacos.example'] });
const auth = { username: 'nacos', password: 'secret' };

async function roundTrip(options: NacosModuleOptions) {
  const { config } = await startApp({ ...auth, requestTimeoutMs: 1000, ...options });
  await config.publishConfig('a', 'one');
  return config.getConfig('a');
}

describe.each(TRANSPORTS)('TLS over %s', (transport) => {
  it('trusts a private CA, and no other', async () => {
    const { serverAddr } = await startNacos({ auth, tls: server });
    expect(await roundTrip({ serverAddr, transport, tls: { ca } })).toBe('one');
    await Promise.all(
      [{ serverAddr, tls: { ca: otherCa } }, { serverAddr, tls: true }, { serverAddr: `https://${serverAddr}` }].map(
        (options) => expect(roundTrip({ transport, ...options })).rejects.toThrow(/certificate/),
      ),
    );
  });

  it("checks the server's name", async () => {
    const { serverAddr } = await startNacos({ auth, tls: elsewhere.server });
    await expect(roundTrip({ serverAddr, transport, tls: { ca: elsewhere.ca } })).rejects.toThrow(/does not match/);
    expect(await roundTrip({ serverAddr, transport, tls: { ca: elsewhere.ca, servername: 'nacos.example' } })).toBe(
      'one',
    );
  });

  it('shows a client certificate to a server that wants one', async () => {
    const { serverAddr } = await startNacos({ auth, tls: { ...server, ca } });
    expect(await roundTrip({ serverAddr, transport, tls: { ca, ...client } })).toBe('one');
    await expect(roundTrip({ serverAddr, transport, tls: { ca } })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });

  it('names its own expired certificate as the cause, and takes a renewed one from a function', async () => {
    const { serverAddr } = await startNacos({ auth, tls: { ...server, ca } });
    let own = expiredClient;
    const tls = async () => ({ ca, ...own });
    const { config } = await startApp({ ...auth, serverAddr, transport, requestTimeoutMs: 1000, tls });
    const failure = await config.publishConfig('a', 'one').catch((error) => error);
    expect(failure.message).toMatch(/tls\.cert, expired at 20/);
    expect(failure.message).not.toContain('grpcPort');
    own = client;
    await eventually(() => config.publishConfig('a', 'one'));
    expect(await config.getConfig('a')).toBe('one');
  });

  it('keeps the last good options of a function that fails, and never shows what it threw', async () => {
    const nacos = await startNacos({ tls: { ...server, ca } });
    const { port, serverAddr } = nacos;
    let give = (): object => {
      throw new Error('the vault quotes a secret');
    };
    const { config, log } = await startApp({ serverAddr, transport, requestTimeoutMs: 1000, tls: () => give() });
    await expect(config.publishConfig('a', 'one')).rejects.toThrow(/The tls function threw/);
    give = () => ({ ca, ...client });
    await eventually(() => config.publishConfig('a', 'one'));
    give = () => ({ ca, cert: client.cert, key: server.key });
    await nacos.close();
    await expect(config.publishConfig('a', 'two')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await startNacos({ port, tls: { ...server, ca } });
    await eventually(() => config.publishConfig('a', 'two'));
    expect(log.text).not.toContain('vault');
  });

  it('never falls back to plain text', async () => {
    const { serverAddr } = await startNacos({ auth });
    await expect(roundTrip({ serverAddr, transport, tls: { ca } })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });
});

describe('TLS', () => {
  it.each([{ http: false }, { grpc: false }])('can be set apart: %j', async (plain) => {
    const { serverAddr } = await startNacos({ auth, tls: { ...server, ...plain } });
    expect(await roundTrip({ serverAddr, tls: { ca, ...plain } })).toBe('one');
    expect(await roundTrip({ serverAddr, tls: () => ({ ca, ...plain }) })).toBe('one');
  });

  it('refuses at once a key that is not that of the certificate', async () => {
    const tls = { cert: client.cert, key: server.key };
    await expect(startApp({ tls })).rejects.toMatchObject({ code: 'INVALID_OPTIONS' });
  });
});
