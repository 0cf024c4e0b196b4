import { describe, expect, it } from '@jest/globals';
import { Metadata } from '@grpc/grpc-js';
import { Controller } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  type ClientGrpc,
  ClientProxyFactory,
  ClientsModule,
  GrpcMethod,
  MessagePattern,
  Transport,
} from '@nestjs/microservices';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRequire } from 'node:module';
import { firstValueFrom as first, type Observable } from 'rxjs';
import { NacosModule, type NacosModuleOptions, NacosRegistration, type RegisterOptions } from '../../lib/index.js';
import { createStock } from '../registration/helpers.js';
import { closeAfterTest, moduleOf, startApp, startContext, startNacos } from '../support/app.js';
import { cleanup, tempDir } from '../support/cleanup.js';
import { deadAddress } from '../support/fault-proxy.js';
import { eventually } from '../support/wait.js';

function grpcOptions(url: string, more = {}) {
  const protoPath = join(tempDir(), 'stock.proto');
  const types = 'message Ask { bool hold = 1; } message Answer { string from = 1; }';
  writeFileSync(
    protoPath,
    `syntax = "proto3"; package shop; ${types} service Stock { rpc Count(Ask) returns (Answer); }`,
  );
  const channelOptions = { 'grpc.enable_http_proxy': 0, ...more };
  return { transport: Transport.GRPC, options: { url, package: 'shop', protoPath, channelOptions } } as const;
}

function controllerOf(from: string, held: (() => void)[] = []) {
  @Controller()
  class StockController {
    @GrpcMethod('Stock', 'Count')
    async count({ hold }: { hold?: boolean }) {
      if (hold) await new Promise<void>((resolve) => held.push(resolve));
      return { from };
    }

    @MessagePattern('count')
    countOverTcp(ask: { hold?: boolean }) {
      return this.count(ask);
    }
  }
  return StockController;
}

async function startServer(
  serverAddr: string,
  from: string,
  register: RegisterOptions = {},
  transport: object = grpcOptions('127.0.0.1:0'),
) {
  const held: (() => void)[] = [];
  const nacos = NacosModule.forRoot({
    serverAddr,
    naming: { register: { serviceName: 'stock', ...register }, drainMs: 300 },
  });
  const module = moduleOf({ imports: [nacos], controllers: [controllerOf(from, held)] });
  const app = closeAfterTest(await NestFactory.createMicroservice(module, { ...transport, logger: false }));
  const registration = app.get(NacosRegistration);
  await app.listen();
  await eventually(() => registration.state.phase === 'registered');
  return { app, held, port: registration.state.instance!.port };
}

async function startClient(options: NacosModuleOptions, url = 'nacos:///stock', channelOptions = {}) {
  const app = await startContext({
    imports: [
      ClientsModule.register([{ name: 'stock', ...grpcOptions(url, channelOptions) }]),
      NacosModule.forRoot({ ...options, naming: { grpcResolver: true, ...options.naming } }),
    ],
  });
  const stock = app
    .get<ClientGrpc>('stock')
    .getService<{ count(ask: object, metadata: Metadata): Observable<{ from: string }> }>('Stock');
  return async (ask = {}, headers = {}) => (await first(stock.count(ask, Metadata.fromHttp2Headers(headers)))).from;
}

describe('a Nest gRPC client', () => {
  it('fails the start on a grpc-js that lacks an interface of the resolver', async () => {
    const grpc = createRequire(import.meta.url)('@grpc/grpc-js');
    const { experimental } = grpc;
    cleanup(() => (grpc.experimental = experimental));
    grpc.experimental = { ...experimental, LeafLoadBalancer: undefined };
    const imports = [NacosModule.forRoot({ enabled: false, naming: { grpcResolver: true } })];
    await expect(startContext({ imports })).rejects.toThrow('needs experimental.LeafLoadBalancer');
  });

  it('follows a Nest gRPC server to a new port, which finishes its calls before it closes', async () => {
    const { serverAddr } = await startNacos();
    const count = await startClient({ serverAddr });
    await expect(count()).rejects.toThrow('Nacos lists none');

    const old = await startServer(serverAddr, 'old');
    await eventually(async () => expect(await count()).toBe('old'));
    const slow = count({ hold: true });
    await eventually(() => old.held.length === 1);
    const fresh = await startServer(serverAddr, 'new');
    expect(fresh.port).not.toBe(old.port);
    await eventually(async () => (await count()) === 'new');
    expect(new Set([await count(), await count()])).toEqual(new Set(['old', 'new']));

    const closing = old.app.close();
    setTimeout(() => old.held[0](), 700);
    expect(await slow).toBe('old');
    await closing;
    expect([await count(), await count()]).toEqual(['new', 'new']);
    await fresh.app.close();
    await eventually(() => expect(count()).rejects.toThrow('Nacos lists none'));
  });

  it.each([{}, { 'grpc.service_config': '{"methodConfig":[]}' }])(
    'shares calls by weight (%j)',
    async (channelOptions) => {
      const { serverAddr } = await startNacos();
      await startServer(serverAddr, 'light', { weight: 1 });
      await startServer(serverAddr, 'heavy', { weight: 9 });
      const count = await startClient({ serverAddr }, undefined, channelOptions);
      const seen = new Set();
      await eventually(
        async () =>
          seen
            .add(await count())
            .add(await count())
            .add(await count()).size === 2,
      );
      const answers = await Promise.all(Array.from({ length: 40 }, () => count()));
      expect(answers.filter((from) => from === 'light')).toHaveLength(4);
    },
  );

  it("takes the lane that a call's metadata names, and no other", async () => {
    const { serverAddr } = await startNacos();
    await startServer(serverAddr, 'stable');
    await startServer(serverAddr, 'canary', { metadata: { lane: 'canary' } });
    const count = await startClient({ serverAddr, naming: { lanes: { header: 'x-lane', metadata: 'lane' } } });
    for (let round = 0; round < 3; round++) {
      const answers = [count({}, { 'x-lane': 'canary' }), count({}, { 'x-lane': 'unknown' }), count()];
      expect(await Promise.all(answers)).toEqual(['canary', 'stable', 'stable']);
    }
  });

  it("keeps to the target's filter, and names its module", async () => {
    const { serverAddr } = await startNacos();
    await startServer(serverAddr, 'v1', { metadata: { version: 'v1' } });
    await startServer(serverAddr, 'v2', { metadata: { version: 'v2' } });
    const count = await startClient(
      { serverAddr, name: 'shop' },
      'nacos://shop/stock?metadata.version=v2&cluster=DEFAULT',
    );
    expect([await count(), await count(), await count()]).toEqual(['v2', 'v2', 'v2']);
    await expect((await startClient({ serverAddr }, 'nacos:///stock?version=v2'))()).rejects.toThrow('not "version"');
    await expect((await startClient({ serverAddr }, 'nacos://other/stock'))()).rejects.toThrow(
      'A target reads nacos:///SERVICE',
    );
  });

  it('reaches a service of naming.services, with Nacos switched off', async () => {
    const { port } = await startServer((await startNacos()).serverAddr, 'local');
    const count = await startClient({ enabled: false, naming: { services: { stock: `127.0.0.1:${port}` } } });
    expect(await count()).toBe('local');
  });

  it('fails a call, and does not hang, when Nacos is down and nothing is saved', async () => {
    const serverAddr = await deadAddress();
    const count = await startClient({ serverAddr, requestTimeoutMs: 200 });
    await expect(count()).rejects.toThrow(/UNAVAILABLE.*127\.0\.0\.1/);
  });

  it('finds the gRPC port of a hybrid app, which registers once HTTP listens too', async () => {
    const nacos = await startNacos();
    const { serverAddr } = nacos;
    const hybrid = await createStock(
      { serverAddr, naming: { register: true, drainMs: 0 } },
      { controllers: [controllerOf('hybrid')] },
    );
    hybrid.app.connectMicroservice(grpcOptions('127.0.0.1:0'));
    await hybrid.app.startAllMicroservices();
    expect(hybrid.registration.state.instance).toBeUndefined();
    const port = await hybrid.listen();
    await hybrid.reaches('registered');
    expect(nacos.instances('stock')).toMatchObject([{ port, metadata: { gRPC_port: expect.any(String) } }]);
    expect(await (await startClient({ serverAddr }, 'nacos://stock'))()).toBe('hybrid');
  });
});

it('registers a TCP microservice, and drains it before its transport closes', async () => {
  const { serverAddr } = await startNacos();
  const server = await startServer(
    serverAddr,
    'tcp',
    {},
    { transport: Transport.TCP, options: { host: '127.0.0.1', port: 0 } },
  );
  const { naming } = await startApp({ serverAddr });
  const { ip, port } = await naming.selectOneHealthyInstance('stock');
  const client = ClientProxyFactory.create({ transport: Transport.TCP, options: { host: ip, port } });
  cleanup(() => client.close());
  const slow = first(client.send('count', { hold: true }));
  await eventually(() => server.held.length === 1);

  const closing = server.app.close();
  await eventually(async () => (await naming.getAllInstances('stock')).length === 0);
  setTimeout(() => server.held[0](), 600);
  expect(await slow).toEqual({ from: 'tcp' });
  await closing;
});
