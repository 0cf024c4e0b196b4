import * as grpc from '@grpc/grpc-js';
import { describe, expect, it } from '@jest/globals';
import { promisify } from 'node:util';
import { NacosHttpService, NacosRegistration } from '../../lib/index.js';
import { startBackend } from '../calls/helpers.js';
import { connect, transports, unique } from '../conformance/target.js';
import { cleanup } from '../support/cleanup.js';

const ip = '127.0.0.1';
/** Over HTTP no poll brings the change in time. Over gRPC, Nacos pushes it after half a second. */
const intervals = { servicePollMs: 3_600_000 };

describe.each(transports)("the app's own writes over %s", (transport) => {
  it.each([true, false])('reach a call right after register(), with an earlier call: %s', async (hasCalled) => {
    const { port } = await startBackend();
    const serviceName = unique('own');
    const naming = { drainMs: 0, register: { serviceName, ip, port, auto: false } };
    const { app } = await connect(transport, { naming, intervals });
    const call = () => app.get(NacosHttpService).fetch(`http://${serviceName}/`);
    if (hasCalled) await expect(call()).rejects.toMatchObject({ code: 'NO_INSTANCE' });

    await app.get(NacosRegistration).register();
    expect(await (await call()).json()).toMatchObject({ port });
  });

  it('reach a gRPC channel that had no instance', async () => {
    const server = new grpc.Server();
    const same = (bytes: Buffer) => bytes;
    server.register('/Stock/Echo', ({ request }: any, reply: any) => reply(null, request), same, same, 'unary');
    const port = await promisify(server.bindAsync.bind(server))(`${ip}:0`, grpc.ServerCredentials.createInsecure());
    cleanup(() => server.forceShutdown());
    const { naming } = await connect(transport, { naming: { grpcResolver: true }, intervals });
    const service = unique('own');
    const client = new grpc.Client(`nacos:///${service}`, grpc.credentials.createInsecure());
    cleanup(() => client.close());
    const call = () =>
      new Promise((done) => {
        client.makeUnaryRequest('/Stock/Echo', same, String, Buffer.from('hi'), (error, text) =>
          done(error?.details ?? text),
        );
      });
    expect(await call()).toContain('No instance');

    await naming.registerInstance(service, { ip, port });
    expect(await call()).toBe('hi');
  });

  it('reach an open balancer with its next pick', async () => {
    const { naming } = await connect(transport, { intervals });
    const service = unique('own');
    const balancer = await naming.balancer(service, { metadata: { version: 'v2' } });
    await naming.registerInstances(service, [
      { ip, port: 1, metadata: { version: 'v1' } },
      { ip, port: 2, metadata: { version: 'v2' } },
    ]);
    expect(balancer.pick().port).toBe(2);

    await naming.deregisterInstance(service, { ip, port: 2 });
    expect(() => balancer.pick()).toThrow('No instance');
    await naming.registerInstance(service, { ip, port: 1, metadata: { version: 'v2' } });
    expect(balancer.pick().port).toBe(1);
  });
});
