import { once } from 'node:events';
import { Agent, createServer, get, request as send } from 'node:http';
import { pathToFileURL } from 'node:url';
import { firstValueFrom } from 'rxjs';
import { createApp, library } from '../clients/nacos-nest.mjs';
import { LARGE, SMALL } from '../support/bodies.mjs';
import { LONG_DEADLINE, startServiceClient } from '../support/service-client.mjs';
import { setup } from '../support/setup.mjs';
import { microsecondsEach } from '../support/timing.mjs';
import { cpuMs } from '../support/usage.mjs';

const { service, port, isFloor } = setup;
const host = '127.0.0.1';
const agent = new Agent({ keepAlive: true });
const startApp = (naming) => createApp([], [], {}, { calls: LONG_DEADLINE, ...naming });

function getJson(options) {
  return new Promise((resolve, reject) => {
    get({ agent, ...options }, (response) => {
      const chunks = [];
      response.on('data', (chunk) => chunks.push(chunk)).on('end', () => resolve(JSON.parse(Buffer.concat(chunks))));
    }).on('error', reject);
  });
}

/** The least that forwards a request. */
function pipeThrough(request, response) {
  const { method, url: path, headers } = request;
  const onReply = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
  request.pipe(send({ agent, host, port, method, path, headers }, onReply));
}

let gateway;

/** Each gives a function from `small` or `large` to the reply. The floor makes the same call to a fixed address. */
const INTERFACES = {
  async fetch() {
    const call = isFloor ? fetch : (await startApp()).get(library.NacosHttpService).fetch;
    return async (size) => (await call(`http://${isFloor ? `${host}:${port}` : service}/${size}`)).json();
  },

  async balancer() {
    if (isFloor) return (size) => getJson({ host, port, path: `/${size}`, signal: new AbortController().signal });
    const balancer = await (await startApp()).get(library.NamingService).balancer(service);
    return (size) =>
      balancer.call(
        (instance, signal) => getJson({ host: instance.ip, port: instance.port, path: `/${size}`, signal }),
        { idempotent: true },
      );
  },

  async lanes() {
    const lanes = { header: 'x-lane', metadata: 'lane' };
    const naming = isFloor ? undefined : { lanes, calls: { ...LONG_DEADLINE, propagate: ['x-request-id'] } };
    const { app, client } = await startServiceClient(service, naming);
    const context = app.get(library.CallContext);
    return (size) => context.run({ 'x-lane': 'canary', 'x-request-id': 'a1' }, () => client.get(size));
  },

  async tcp() {
    const { ClientTCP } = await import('@nestjs/microservices');
    const { NacosClientTcp } = await import(new URL('calls/tcp/index.js', pathToFileURL(setup.entry)));
    if (!isFloor) await startApp();
    const client = isFloor ? new ClientTCP({ host, port }) : new NacosClientTcp({ service });
    return (size) => firstValueFrom(client.send('list', { size }));
  },

  async grpc() {
    const { ClientProxyFactory } = await import('@nestjs/microservices');
    const { grpcOptions } = await import('../support/microservices.mjs');
    if (!isFloor) await startApp({ grpcResolver: true });
    const client = ClientProxyFactory.create(grpcOptions(isFloor ? `${host}:${port}` : `nacos:///${service}`));
    const stock = client.getService('Stock');
    return (size) => firstValueFrom(stock.list({ size }));
  },

  async proxy() {
    const proxy = isFloor ? pipeThrough : (await startApp()).get(library.NacosHttpService).proxy(() => ({ service }));
    gateway = createServer((request, response) => proxy(request, response, () => response.destroy()));
    gateway.keepAliveTimeout = 0;
    await once(gateway.listen(0, host), 'listening');
  },

  /** What calls a gateway. */
  visitor: () => (size, to) => getJson({ host, port: to, path: `/${size}` }),
};

const call = await INTERFACES[setup.client]();

function isRight(size, reply) {
  const items = reply.items ?? reply;
  return size === 'large' ? items.length === LARGE.length : (items[0] ?? items).sku === SMALL.sku;
}

export const sample = (size, calls, to) => microsecondsEach(async () => isRight(size, await call(size, to)), calls);
export const gatewayState = () => ({ port: gateway.address().port, cpuMs: cpuMs() });
