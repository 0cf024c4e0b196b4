import { describe, expect, it } from '@jest/globals';
import { target, unique, uniqueMcpName } from '../conformance/target.js';
import { COUNT, mcpOf, registerAt, serverOf } from '../registration/mcp/helpers.js';
import { startApp } from '../support/app.js';
import { collect, eventually } from '../support/wait.js';
import { JAVA_CLIENTS, startDriver } from './drivers.js';

const client = JAVA_CLIENTS.at(-1)!;
const { serverAddr, username = '', password = '' } = target;
const connection = { serverAddr, username, password };
const at = { ip: '127.0.0.1', port: 7001 };

const startNest = async (options = {}) =>
  mcpOf(await startApp({ ...connection, requestTimeoutMs: 10_000, ...options }));

describe(`the official ${client.name} and a Nest app`, () => {
  it('share config and instances, and see them come and go by pattern', async () => {
    const prefix = unique('shared');
    const [ours, theirs] = [`${prefix}-nest`, `${prefix}-java`];
    const { config, naming } = await startNest();
    const java = await startDriver(client, connection);
    await config.publishConfig(ours, 'from: 早安');
    await naming.registerInstance(ours, at);
    await eventually(async () => expect(await java.run('get', ours)).toBe('from: 早安'));
    await eventually(async () => expect(await java.run('instances', ours)).toMatchObject([at]));
    expect(await java.run('watchDataIds', `${prefix}*`)).toEqual([`${ours}+DEFAULT_GROUP+public`]);
    expect(await java.run('watchServices', `${prefix}*`)).toEqual([`public@@DEFAULT_GROUP@@${ours}`]);

    const watches = [config.watchDataIds(`${prefix}*`), naming.watchServices(`${prefix}*`)].map(collect);
    await java.run('publish', theirs, 'from: java');
    await java.run('register', theirs, at);
    for (const { values } of watches) await eventually(() => expect(values.at(-1)).toEqual([theirs, ours]));
    expect(await config.getConfig(theirs)).toBe('from: java');
    await eventually(async () => expect(await naming.getAllInstances(theirs)).toMatchObject([at]));

    await config.removeConfig(ours);
    await naming.deregisterInstance(ours, at);
    const changes = [
      `ADD_CONFIG,${theirs}`,
      `ADD_SERVICE,${theirs}`,
      `DELETE_CONFIG,${ours}`,
      `DELETE_SERVICE,${ours}`,
    ];
    await eventually(() => expect(java.heard.names.map(String)).toEqual(expect.arrayContaining(changes)));
    await config.removeConfig(theirs);
  });

  it('get a gray release together, and the base again when it stops', async () => {
    const dataId = unique('gray');
    const [plain, tagged] = [await startNest(), await startNest({ tag: 'canary' })];
    const java = await startDriver(client, { ...connection, 'nacos.app.conn.labels': 'Vipserver-Tag=canary' });
    await plain.config.publishConfig(dataId, 'v: base');
    const watched = collect(tagged.config.watchConfig(dataId));
    await java.run('listen', dataId);
    const bothHave = (text: string) =>
      eventually(() => expect([java.heard.content.at(-1), watched.values.at(-1)]).toEqual([text, text]));
    await bothHave('v: base');

    await plain.config.publishConfig(dataId, 'v: canary', { tag: 'canary' });
    await bothHave('v: canary');
    expect(await plain.config.getConfig(dataId)).toBe('v: base');
    await plain.transport.config.stopGray({ dataId, group: 'DEFAULT_GROUP', namespace: 'public' }, 'tag:canary');
    await bothHave('v: base');
    await plain.config.removeConfig(dataId);
  });

  it('find each other’s MCP servers', async () => {
    const [ours, theirs] = [uniqueMcpName('nest'), uniqueMcpName('java')];
    const { mcp, registration } = await startNest(registerAt(ours, 7001));
    const java = await startDriver(client, connection);
    await java.run('connectAi', connection);
    await mcp.register(serverOf(ours));
    await registration.register();
    await eventually(async () =>
      expect(await java.run('mcpServer', ours)).toMatchObject({
        version: '1.0.0',
        protocol: 'mcp-streamable',
        toolSpec: { tools: [COUNT], toolsMeta: { count: { enabled: true } } },
        backendEndpoints: [{ address: '127.0.0.1', port: 7001, path: '/mcp' }],
      }),
    );

    const watched = collect(mcp.watch(theirs));
    const server = {
      name: theirs,
      protocol: 'mcp-sse',
      versionDetail: { version: '2.0' },
      remoteServerConfig: { exportPath: '/sse' },
    };
    await java.run('releaseMcpServer', server, { tools: [COUNT] });
    await eventually(() => expect(watched.values.at(-1)).toMatchObject({ version: '2.0', tools: [COUNT], urls: [] }));
    await java.run('addMcpEndpoint', theirs, 7002, '2.0');
    await eventually(() => expect(watched.values.at(-1)?.urls).toEqual(['http://127.0.0.1:7002/sse']));
    await java.run('removeMcpEndpoint', theirs, 7002);
    await eventually(() => expect(watched.values.at(-1)?.urls).toEqual([]));
  });
});
