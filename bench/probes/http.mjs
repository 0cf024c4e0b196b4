import { HttpModule, HttpService } from '@nestjs/axios';
import { Body, Get, Param, Post } from '@nestjs/common';
import { firstValueFrom } from 'rxjs';
import { createApp, library } from '../clients/nacos-nest.mjs';
import { LARGE, STREAM_BYTES, streamOfChunks } from '../support/bodies.mjs';
import { createContext } from '../support/nest.mjs';
import { setup } from '../support/setup.mjs';
import { cpuMs } from '../support/usage.mjs';

const CONCURRENT_CALLS = 16;
/** A deadline costs the same at any length, and this one holds on a busy machine. */
const NAMING = { calls: { timeoutMs: 300_000 } };
const LARGE_BYTES = JSON.stringify(LARGE).length;

function overAxios(http, origin) {
  const data = async (call$) => (await firstValueFrom(call$)).data;
  return {
    get: (path) => data(http.get(`${origin}/${path}`)),
    post: (body) => data(http.post(`${origin}/`, body)),
    stream: () => data(http.get(`${origin}/stream`, { responseType: 'stream' })),
  };
}

/** What the compiler makes of a class with decorators. */
function declareClient() {
  const { remote, ServiceClient } = library;
  class Client {
    get(_path) {
      return remote();
    }
    post(_body) {
      return remote();
    }
    stream() {
      return remote({ responseType: 'stream' });
    }
  }
  Param('path')(Client.prototype, 'get', 0);
  Body()(Client.prototype, 'post', 0);
  for (const [name, route] of Object.entries({ get: Get(':path'), post: Post(), stream: Get('stream') })) {
    route(Client.prototype, name, Object.getOwnPropertyDescriptor(Client.prototype, name));
    Reflect.defineMetadata('design:returntype', Promise, Client.prototype, name);
  }
  ServiceClient(setup.service)(Client);
  return Client;
}

const CLIENTS = {
  HttpService: async () =>
    overAxios((await createContext({ imports: [HttpModule] })).get(HttpService), `http://127.0.0.1:${setup.port}`),
  NacosHttpService: async () =>
    overAxios((await createApp([], [], {}, NAMING)).get(library.NacosHttpService), `http://${setup.service}`),
  '@ServiceClient': async () => {
    const Client = declareClient();
    return (await createApp([], [Client], {}, NAMING)).get(Client);
  },
};

const client = await CLIENTS[setup.client]();

async function sizeOf(stream) {
  let bytes = 0;
  for await (const chunk of stream) bytes += chunk.length;
  return bytes;
}

/** Each makes one call, and gives whether its reply is right. */
const WORKLOADS = {
  small: async () => (await client.get('items')).sku === 'A1',
  download: async () => (await client.get('large')).length === LARGE.length,
  upload: async () => (await client.post(LARGE)).bytes === LARGE_BYTES,
  streamDown: async () => (await sizeOf(await client.stream())) === STREAM_BYTES,
  streamUp: async () => (await client.post(streamOfChunks())).bytes === STREAM_BYTES,
};

/** Microseconds of CPU for one call. */
export async function sample(workload, calls) {
  const cpuBefore = cpuMs();
  let left = calls;
  const caller = async () => {
    while (left-- > 0) if (!(await WORKLOADS[workload]())) throw new Error('The reply is wrong.');
  };
  await Promise.all(Array.from({ length: CONCURRENT_CALLS }, caller));
  return [(1000 * (cpuMs() - cpuBefore)) / calls];
}
