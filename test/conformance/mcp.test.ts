import { describe, expect, it } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { COUNT, RESERVE, mcpOf, registerAt, serverOf } from '../registration/mcp/helpers.js';
import { collect, eventually } from '../support/wait.js';
import { connect, differs, transportsAndDouble, uniqueMcpName } from './target.js';

describe.each(transportsAndDouble)('the MCP registry over %s', (transport) => {
  const start = async (name: string, port: number) => mcpOf(await connect(transport, registerAt(name, port)));

  if (differs('no MCP registry', transport)) {
    it('fails with the version that has it', async () => {
      const { mcp } = await start('stock', 7001);
      const unsupported = { code: 'NOT_SUPPORTED', message: expect.stringContaining('Nacos 3.0.3 or later') };
      await expect(mcp.register(serverOf('stock'))).rejects.toMatchObject(unsupported);
      await expect(mcp.resolve('stock')).rejects.toMatchObject(unsupported);
      await expect(firstValueFrom(mcp.watch('stock'))).rejects.toMatchObject(unsupported);
    });
    return;
  }

  it('gives the URL of an app only while that is registered', async () => {
    const name = uniqueMcpName('stock');
    const provider = await start(name, 7001);
    const { mcp } = mcpOf(await connect(transport));
    const watched = collect(mcp.watch(name));
    await eventually(() => expect(watched.values).toEqual([undefined]));

    expect(await provider.mcp.register(serverOf(name, { description: '库存' }))).toBe('confirmed');
    await eventually(() => expect(watched.values.at(-1)).toMatchObject({ version: '1.0.0', urls: [] }));
    await expect(mcp.resolve(name)).rejects.toMatchObject({ code: 'NO_INSTANCE' });

    await provider.registration.register();
    const url = 'http://127.0.0.1:7001/mcp';
    await eventually(() => expect(watched.values.at(-1)?.urls).toEqual([url]));
    expect(await mcp.resolve(name)).toEqual({
      name,
      version: '1.0.0',
      description: '库存',
      protocol: 'mcp-streamable',
      enabled: true,
      tools: [{ ...COUNT, enabled: true }],
      urls: [url],
      url,
    });
    await provider.registration.drain();
    await eventually(() => expect(watched.values.at(-1)?.urls).toEqual([]));
  });

  it('takes the same tools again under one version, whatever their schema holds, and refuses other ones', async () => {
    const name = uniqueMcpName('stock');
    const properties = {
      note: { type: ['string', 'null'], default: null, enum: ['库存 <a> ${b}', '', null] },
      amount: { type: 'number', minimum: 1e-7, maximum: Number.MAX_VALUE, multipleOf: 0.1, default: 1e21 },
      count: { type: 'integer', maximum: Number.MAX_SAFE_INTEGER, examples: [] },
      any: {},
    };
    const inputSchema = { $schema: 'https://json-schema.org/draft/2020-12/schema', type: 'object', properties };
    const server = serverOf(name, { tools: [{ name: 'count', inputSchema }, RESERVE] });
    const [first, second] = [await start(name, 7001), await start(name, 7002)];
    await first.mcp.register(server);
    await first.registration.register();
    await eventually(() => second.mcp.resolve(name));
    expect(await second.mcp.register(server)).toBe('confirmed');
    await expect(second.mcp.register(serverOf(name))).rejects.toThrow('other tools than this app has');
  });

  it('resolves from memory until the instances change, and shares nothing that can be edited', async () => {
    const name = uniqueMcpName('stock');
    const intervals = { servicePollMs: 3_600_000 };
    const { mcp, registration, parts } = mcpOf(await connect(transport, { ...registerAt(name, 7001), intervals }));
    await mcp.register(serverOf(name));
    await registration.register();
    await eventually(async () => {
      await mcp.resolve(name);
      const requests = collect(parts.transport.requests$);
      await mcp.resolve(name);
      expect(requests.values).toEqual([]);
    });
    const { tools, urls } = await mcp.resolve(name);
    const { properties } = tools[0].inputSchema as typeof COUNT.inputSchema;
    expect([urls, tools, tools[0], properties.sku].filter((each) => !Object.isFrozen(each))).toEqual([]);

    await registration.update({ metadata: { secure: true } });
    expect((await mcp.resolve(name)).url).toBe('https://127.0.0.1:7001/mcp');
    await registration.deregister();
    await expect(mcp.resolve(name)).rejects.toMatchObject({ code: 'NO_INSTANCE' });
  });

  it('makes one server of replicas that start together', async () => {
    const name = uniqueMcpName('stock');
    const replicas = await Promise.all([7001, 7002, 7003, 7004].map((port) => start(name, port)));
    await Promise.all(replicas.map(({ registration }) => registration.register()));
    const results = await Promise.all(replicas.map(({ mcp }) => mcp.register(serverOf(name))));
    expect(results).toEqual(Array(4).fill('confirmed'));

    const [{ mcp, config }] = replicas;
    await eventually(async () => expect((await mcp.resolve(name)).urls).toHaveLength(4));
    const group = 'mcp-server-versions';
    const dataIds = await firstValueFrom(config.watchDataIds('*', { group }));
    const stored = await Promise.all(dataIds.map((dataId) => config.getConfig(dataId, { group })));
    expect(stored.filter((text) => text?.includes(name))).toHaveLength(1);
  });

  it('follows a deploy and a rollback, and keeps what an operator has switched off', async () => {
    const name = uniqueMcpName('stock');
    const [old, next] = [await start(name, 7001), await start(name, 7002)];
    await old.mcp.register(serverOf(name));
    await old.registration.register();
    const { mcp, config, parts } = mcpOf(await connect(transport));
    const watched = collect(mcp.watch(name));
    const seen = (expected: object) => eventually(() => expect(watched.values.at(-1)).toMatchObject(expected));
    await seen({ urls: ['http://127.0.0.1:7001/mcp'] });

    const { id } = (await parts.transport.mcp!.query(name))!;
    const switchedOff = JSON.stringify({ tools: [COUNT], toolsMeta: { count: { enabled: false } } });
    await config.publishConfig(`${id}-1.0.0-mcp-tools.json`, switchedOff, { group: 'mcp-tools' });
    await seen({ tools: [{ name: 'count', enabled: false }] });

    const before = watched.values.length;
    await next.mcp.register(serverOf(name, { version: '1.1.0', path: '/v2/mcp', tools: [COUNT, RESERVE] }));
    expect(await mcp.resolve(name)).toMatchObject({ version: '1.0.0', url: 'http://127.0.0.1:7001/mcp' });
    await next.registration.register();
    const tools = [{ enabled: false }, { enabled: true }];
    await seen({ version: '1.1.0', urls: ['http://127.0.0.1:7002/v2/mcp'], tools });
    expect((await mcp.resolve(name, { version: '1.0.0' })).urls).toEqual(['http://127.0.0.1:7001/mcp']);
    await next.app.close();
    await seen({ version: '1.0.0' });
    expect(watched.values.slice(before).map((server) => server?.urls.length)).toEqual([1, 1]);
  });

  it('rejects a name that the server does not take, and a known version at another path', async () => {
    const name = uniqueMcpName('stock');
    const { mcp } = await start(name, 7001);
    await expect(mcp.register(serverOf('a.b'))).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringContaining('mcpName'),
    });
    await mcp.register(serverOf(name));
    await expect(mcp.register(serverOf(name, { path: '/other' }))).rejects.toThrow('raise the version');
  });
});
