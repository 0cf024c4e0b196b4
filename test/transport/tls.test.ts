import { describe, expect, it } from '@jest/globals';
import type { NacosModuleOptions } from '../../lib/index.js';
import { startApp, startNacos, TRANSPORTS } from '../support/app.js';
import { certificates } from '../support/certificates.js';

const { ca, otherCa, server, client } = await certificates();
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

  it('never falls back to plain text', async () => {
    const { serverAddr } = await startNacos({ auth });
    await expect(roundTrip({ serverAddr, transport, tls: { ca } })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });
});

describe('TLS', () => {
  it.each([{ http: false }, { grpc: false }])('can be set apart: %j', async (plain) => {
    const { serverAddr } = await startNacos({ auth, tls: { ...server, ...plain } });
    expect(await roundTrip({ serverAddr, tls: { ca, ...plain } })).toBe('one');
  });

  it('refuses at once a key that is not that of the certificate', async () => {
    const tls = { cert: client.cert, key: server.key };
    await expect(startApp({ tls })).rejects.toMatchObject({ code: 'INVALID_OPTIONS' });
  });
});
