import { describe, expect, it } from '@jest/globals';
import { rmSync } from 'node:fs';
import { z } from 'zod';
import { McpRegistry } from '../../../lib/index.js';
import { NacosTestingModule } from '../../../tools/testing/index.js';
import { partsOf, startApp, startContext, startNacos } from '../../support/app.js';
import { tempDir } from '../../support/cleanup.js';
import { FaultProxy } from '../../support/fault-proxy.js';
import { collect, eventually } from '../../support/wait.js';
import { COUNT, mcpOf, registerAt, RESERVE, serverOf } from './helpers.js';

const URL = 'http://127.0.0.1:7001/mcp';

async function startProvider({ serverAddr }: { serverAddr: string }, port = 7001, server = serverOf('stock')) {
  const provider = mcpOf(await startApp({ serverAddr, ...registerAt('stock', port) }));
  await provider.mcp.register(server);
  await provider.registration.register();
  return provider;
}

describe('publishing an MCP server', () => {
  it('makes one server where releases overlap, and a server with a folder keeps it', async () => {
    const dir = tempDir();
    const nacos = await startNacos({ dir });
    const options = { serverAddr: nacos.serverAddr, ...registerAt('stock', 7001) };
    const replicas = await Promise.all([1, 2, 3, 4].map(async () => mcpOf(await startApp(options))));
    await Promise.all(replicas.map(({ naming }) => naming.getServices()));
    await Promise.all(replicas.map(({ mcp }) => mcp.register(serverOf('stock'))));
    await nacos.switchMcpTool('stock', 'count', false);
    await nacos.close();

    const again = await startNacos({ dir });
    const { mcp } = await startProvider(again);
    expect((await mcp.resolve('stock')).tools).toMatchObject([{ enabled: false }]);
    expect(again['state'].documents.keys().filter(({ group }) => group === 'mcp-server-versions')).toHaveLength(1);
  });

  it('keeps one copy of a server that is registered again and again', async () => {
    const proxy = await FaultProxy.start(await startNacos());
    const { mcp, parts } = await startProvider(proxy);
    await Promise.all([1, 2, 3].map(() => mcp.register(serverOf('stock'))));
    await proxy.refuse();
    await eventually(() => parts.transport.naming.connection.state.state === 'disconnected');
    // One for the app's instance, and one for the server.
    expect(parts.context.problems.count('registration')).toBe(2);
  });

  it('waits for Nacos to come, and publishes again on one that has lost its data', async () => {
    const proxy = await FaultProxy.start(await startNacos());
    const options = { serverAddr: proxy.serverAddr, ...registerAt('stock', 7001) };
    const { mcp, registration } = mcpOf(await startApp(options));
    await proxy.refuse();
    expect(await mcp.register(serverOf('stock'))).toBe('pending');
    await registration.register();
    for (let round = 0; round < 2; round++) {
      const empty = await startNacos();
      await proxy.refuse();
      proxy.targetPort = empty.port;
      await proxy.restore();
      const caller = mcpOf(await startApp({ serverAddr: empty.serverAddr }));
      await eventually(async () => expect((await caller.mcp.resolve('stock')).url).toBe(URL));
    }
  });

  it('refuses other tools under a known version, and does not make an older version the latest', async () => {
    const nacos = await startNacos();
    const first = await startProvider(nacos, 7001, serverOf('stock', { version: '1.10.0' }));
    const second = startProvider(nacos, 7002, serverOf('stock', { version: '1.10.0', tools: [RESERVE] }));
    await expect(second).rejects.toThrow(/other tools than this app has.*raise the version/);
    await startProvider(nacos, 7003, serverOf('stock', { version: '1.9.0' }));
    await startProvider(nacos, 7004, serverOf('stock', { version: '1.10.0-rc.1' }));
    expect((await first.mcp.resolve('stock')).version).toBe('1.10.0');
  });

  it('does nothing where the app does not register, and names what is wrong with its input', async () => {
    const off = mcpOf(await startApp({ enabled: false, ...registerAt('stock', 7001) }));
    expect(await off.mcp.register(serverOf('stock'))).toBe('off');

    const { mcp } = await startProvider(await startNacos());
    for (const [fields, message] of [
      [{ path: 'http://host/mcp' }, 'path must be a path such as /mcp'],
      [{ version: '1,2' }, 'version must hold no white space or comma'],
      [{ tools: [COUNT, COUNT] }, 'tools has two tools of one name'],
      [{ tools: [{ name: 'a', inputSchema: z.object({}) }] }, 'tools[0].inputSchema must be a JSON Schema'],
    ] as const) {
      await expect(mcp.register(serverOf('other', fields))).rejects.toThrow(message);
    }
  });
});

describe('finding an MCP server', () => {
  it('shows an operator’s switch, and the scheme of each instance', async () => {
    const nacos = await startNacos();
    const { mcp, registration } = await startProvider(nacos, 7001, serverOf('stock', { path: 'mcp' }));
    const watched = collect(mcp.watch('stock'));
    await eventually(() => expect(watched.values).toMatchObject([{ urls: [URL], tools: [{ enabled: true }] }]));
    await nacos.switchMcpTool('stock', 'count', false);
    await eventually(() => expect(watched.values.slice(1)).toMatchObject([{ tools: [{ enabled: false }] }]));
    await registration.update({ metadata: { secure: true } });
    await eventually(() => expect(watched.values.at(-1)?.urls).toEqual(['https://127.0.0.1:7001/mcp']));
    await expect(mcp.resolve('stock', { version: '2' })).rejects.toThrow('Nacos does not have it');
  });

  it('shows an operator’s switch without a watch', async () => {
    const nacos = await startNacos();
    const { mcp } = await startProvider(nacos);
    await mcp.resolve('stock');
    await nacos.switchMcpTool('stock', 'count', false);
    await eventually(async () => expect((await mcp.resolve('stock')).tools).toMatchObject([{ enabled: false }]));
  });

  it('uses the last answer while Nacos is down, also after an emptied cache folder and a restart', async () => {
    const nacos = await startNacos();
    await startProvider(nacos);
    const proxy = await FaultProxy.start(nacos);
    const options = { serverAddr: proxy.serverAddr, cacheDir: tempDir() };
    const first = mcpOf(await startApp(options));
    await first.mcp.resolve('stock');
    await proxy.refuse();
    expect((await first.mcp.resolve('stock')).url).toBe(URL);
    await partsOf(first.app).cache.flush();
    rmSync(options.cacheDir, { recursive: true });
    await first.app.close();

    const { mcp } = mcpOf(await startApp(options));
    const watched = collect(mcp.watch('stock'));
    await eventually(() => expect(watched.values).toMatchObject([{ urls: [URL] }]));
    await nacos.switchMcpTool('stock', 'count', false);
    await proxy.restore();
    await eventually(() => expect(watched.values.at(-1)?.tools).toMatchObject([{ enabled: false }]));
  });

  it('works on the test double, for this app’s servers and for others', async () => {
    const double = NacosTestingModule.forRoot({
      options: registerAt('orders', 7002),
      services: { stock: ['127.0.0.1:7001'] },
      mcpServers: [{ ...serverOf('stock'), service: 'stock' }],
    });
    const app = await startContext({ imports: [double] });
    const [mcp, fake] = [app.get(McpRegistry), NacosTestingModule.fakeOf(app)];
    expect((await mcp.resolve('stock')).url).toBe(URL);
    await fake.setMcpServer({ ...serverOf('stock', { version: '2' }), service: 'stock' });
    expect((await mcp.resolve('stock')).version).toBe('2');

    await mcp.register(serverOf('orders'));
    const own = collect(mcp.watch('orders'));
    await eventually(() => own.values.length === 1);
    await fake.switchMcpTool('orders', 'count', false);
    expect(own.values.map((server) => server?.tools[0].enabled)).toEqual([true, false]);
  });
});
