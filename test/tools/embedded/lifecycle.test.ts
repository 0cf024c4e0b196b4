import { describe, expect, it } from '@jest/globals';
import { build } from 'esbuild';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { EmbeddedNacos } from '../../../tools/embedded/index.js';
import { startChild } from '../../support/child.js';
import { tempDir } from '../../support/cleanup.js';
import { reservePort } from '../../support/ports.js';
import { ADMIN, connect, register, startServer } from './helpers.js';

describe('EmbeddedNacos', () => {
  it('finds a pair of loopback ports for each of many servers that start at once', async () => {
    const servers = await Promise.all(Array.from({ length: 20 }, () => startServer()));
    expect(new Set(servers.flatMap(({ port }) => [port, port + 1000])).size).toBe(40);
    expect(servers[0].serverAddr).toBe(`127.0.0.1:${servers[0].port}`);
  });

  it('starts again, empty, on the ports that it closed under a client', async () => {
    const first = await startServer({ port: await reservePort() });
    await register(await connect(first), 7001);
    await first.close();
    await expect(first.publish('a', 'b')).rejects.toMatchObject({ code: 'CLOSED' });
    const second = await startServer({ port: first.port });
    await register(await connect(second), 7002);
    expect(second.instances('stock')).toMatchObject([{ port: 7002 }]);
  });

  it.each([0, 1000])('names both ports when the one %d above is taken, and keeps neither', async (offset) => {
    const port = await reservePort();
    const occupant = createServer().listen(port + offset, '127.0.0.1');
    await once(occupant, 'listening');
    await expect(EmbeddedNacos.start({ port })).rejects.toThrow(
      `ports ${port} (HTTP) and ${port + 1000} (gRPC): listen EADDRINUSE`,
    );
    await once(occupant.close(), 'close');
    expect((await startServer({ port })).port).toBe(port);
  });

  it('lets the process exit after close(), whatever was open', async () => {
    const child = startChild('test/tools/embedded/busy-then-closed.ts', { args: [tempDir()] });
    expect([await child.exited, child.output]).toEqual([{ code: 0, signal: null }, '']);
  });

  it('loads nothing of Nest or RxJS', async () => {
    const { metafile } = await build({
      entryPoints: ['tools/embedded/index.ts'],
      bundle: true,
      platform: 'node',
      format: 'esm',
      packages: 'external',
      write: false,
      metafile: true,
    });
    const imports = Object.values(metafile.outputs).flatMap((output) => output.imports.map(({ path }) => path));
    expect(new Set(imports.filter((path) => !path.startsWith('node:')))).toEqual(
      new Set(['valibot', 'js-yaml', 'saxes']),
    );
  });

  it.each<[any, RegExp]>([
    [{ prot: 8848 }, /option prot is unknown/],
    [{ port: 65_000 }, /option port must be a number from 0 to 64535/],
    [{ timings: { ackWaitMs: '5s' } }, /option timings.ackWaitMs must be a number/],
    [{ auth: { username: 'nacos' } }, /option auth.password is required/],
    [{ auth: { ...ADMIN, users: [{ ...ADMIN, permissions: [] }] } }, /two accounts with the same user name/],
    [{ tls: { cert: 'cert.pem', key: 'key.pem' } }, /option tls.cert must be PEM text/],
    [{ tls: { cert: '-----BEGIN junk', key: '-----BEGIN junk' } }, /option tls .*certificate and key/],
    [{ dir: 'package.json' }, /option dir must be a folder/],
  ])('refuses the options %j by name', async (options, message) => {
    await expect(EmbeddedNacos.start(options)).rejects.toMatchObject({
      code: 'INVALID_OPTIONS',
      message: expect.stringMatching(message),
    });
  });

  it('refuses a bad argument', async () => {
    const server = await startServer();
    for (const call of [
      () => server.publish('../a', 'b'),
      () => server.publish('a', ' '),
      () => server.remove('a', { namespace: 'a b' }),
    ]) {
      await expect(call()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    }
  });
});
