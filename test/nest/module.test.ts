import { describe, expect, it } from '@jest/globals';
import { Injectable, Module } from '@nestjs/common';
import { ConfigManager, getNacosToken, NacosModule, NamingService, ServerListManager } from '../../lib/index.js';
import { moduleOf, startApp, startContext, startNacos, TRANSPORTS } from '../support/app.js';
import { startChild } from '../support/child.js';
import { setEnv } from '../support/cleanup.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { collect, eventually } from '../support/wait.js';

describe('NacosModule', () => {
  it.each([
    ['context', 'grpc'],
    ['express', 'http'],
    ['fastify', 'grpc'],
    ['microservice', 'grpc'],
  ])('works in a %s app over %s, whose process then exits by itself', async (kind, transport) => {
    const auth = { username: 'nacos', password: 'secret' };
    const nacos = await startNacos({ auth });
    await nacos.publish('orders.yaml', 'limit: 7');
    const env = {
      NACOS_SERVER_ADDR: nacos.serverAddr,
      NACOS_TRANSPORT: transport,
      NACOS_USERNAME: auth.username,
      NACOS_PASSWORD: auth.password,
    };
    const child = startChild('test/apps/module-kinds.ts', { args: [kind], env });
    await child.printed(/limit 7, port 7001/);
    expect(await child.exited).toEqual({ code: 0, signal: null });
    expect(child.output).not.toMatch(/WARN|ERROR|Warning/);
    expect(nacos.instances('orders')).toEqual([]);
  });

  it('takes its options from an async factory', async () => {
    const nacos = await startNacos();
    await nacos.publish('orders.yaml', 'limit: 7');
    const addresses = moduleOf({ providers: [{ provide: 'ADDR', useValue: nacos.serverAddr }], exports: ['ADDR'] });
    const useFactory = async (serverAddr: string) => ({ serverAddr, appName: 'orders' });
    const app = await startContext({
      imports: [NacosModule.forRootAsync({ imports: [addresses], inject: ['ADDR'], useFactory })],
    });
    expect(app.get(ConfigManager).get('limit')).toBe(7);
    expect(app.get(ServerListManager).getServers()).toEqual([{ host: '127.0.0.1', port: nacos.port }]);
  });

  it('reads the variables when the app is created, so that a dotenv loader may come after the import', async () => {
    const module = NacosModule.forRoot();
    setEnv({ NACOS_SERVER_ADDR: '127.0.0.1:1234' });
    const app = await startContext({ imports: [module] });
    expect(app.get(ServerListManager).getServers()).toEqual([{ host: '127.0.0.1', port: 1234 }]);
  });

  it('stops the boot on a misspelt option', async () => {
    await expect(startApp({ serverAdr: 'a' } as any)).rejects.toThrow(/option serverAdr is unknown/);
    expect(() => NacosModule.forRootAsync({ useClass: Object } as any)).toThrow(/option useClass is unknown/);
  });

  it('refuses to be set up twice under one name', async () => {
    const imports = [NacosModule.forRoot(), moduleOf({ imports: [NacosModule.forRoot()] })];
    await expect(startContext({ imports })).rejects.toThrow(/set up twice/);
  });

  it('keeps a named module apart from the main one', async () => {
    const [one, other] = [await startNacos(), await startNacos()];
    const imports = [NacosModule.forRoot({ name: 'eu', serverAddr: other.serverAddr })];
    const { app } = await startApp({ serverAddr: one.serverAddr }, { imports });
    await app.get(getNacosToken(NamingService, 'eu')).registerInstance('orders', { ip: '127.0.0.1', port: 7001 });
    expect([one.instances('orders').length, other.instances('orders').length]).toEqual([0, 1]);
  });

  it('opens each connection on first use', async () => {
    const proxy = await FaultProxy.start(await startNacos());
    const { config, naming } = await startApp({ serverAddr: proxy.serverAddr });
    expect(proxy.accepted).toEqual({ http: 0, grpc: 0 });
    await Promise.all([config.getConfig('a'), config.getConfig('b')]);
    expect(proxy.accepted).toEqual({ http: 0, grpc: 1 });
    await naming.getAllInstances('stock');
    expect(proxy.accepted).toEqual({ http: 0, grpc: 2 });
  });

  it.each(TRANSPORTS)('leaves no socket after its own start has failed, over %s', async (transport) => {
    const proxy = await FaultProxy.start(await startNacos());
    const options = { serverAddr: proxy.serverAddr, transport, config: { imports: ['absent.yaml'] } };
    await expect(startApp(options)).rejects.toMatchObject({ code: 'DOCUMENT_NOT_FOUND' });
    await eventually(() => proxy.openConnections() === 0);
  });

  it("still serves the host's teardown hooks, then completes its observables and refuses calls", async () => {
    const nacos = await startNacos();
    @Injectable()
    class Farewell {
      constructor(private readonly config: ConfigManager) {}
      onApplicationShutdown() {
        return this.config.publishConfig('farewell', 'bye');
      }
    }
    @Module({ providers: [Farewell] })
    class FeatureModule {}
    const { app, config, naming, servers } = await startApp(
      { serverAddr: nacos.serverAddr },
      { imports: [FeatureModule] },
    );
    const sources = [servers.servers$, servers.changes$, config.watch('a'), config.watchConfig('a'), naming.watch('a')];
    const seen = sources.map((source) => collect<unknown>(source));
    await app.close();
    expect(seen.map(({ completed }) => completed)).toEqual(sources.map(() => true));
    await expect(naming.getAllInstances('a')).rejects.toMatchObject({ code: 'CLOSED' });
    await expect(naming.registerInstance('a', { ip: '127.0.0.1', port: 1 })).rejects.toMatchObject({ code: 'CLOSED' });
    expect(await (await startApp({ serverAddr: nacos.serverAddr })).config.getConfig('farewell')).toBe('bye');
  });
});
