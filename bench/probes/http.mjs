import { HttpModule, HttpService } from '@nestjs/axios';
import { firstValueFrom } from 'rxjs';
import { createApp, library } from '../clients/nacos-nest.mjs';
import { LARGE, STREAM_BYTES, streamOfChunks } from '../support/bodies.mjs';
import { createContext } from '../support/nest.mjs';
import { LONG_DEADLINE, startServiceClient } from '../support/service-client.mjs';
import { setup } from '../support/setup.mjs';
import { microsecondsEach } from '../support/timing.mjs';

const NAMING = { calls: LONG_DEADLINE };
const LARGE_BYTES = JSON.stringify(LARGE).length;
const TOKEN = 'Bearer token';

class Auth {
  async intercept(request, next) {
    return next({ ...request, headers: { ...request.headers, authorization: TOKEN } });
  }
}

async function startTypedClient() {
  const interceptors = [library.envelope({ ok: 0 }), Auth];
  const { client } = await startServiceClient(setup.service);
  const { client: intercepted } = await startServiceClient(setup.service, NAMING, { interceptors });
  return Object.assign(client, { enveloped: () => intercepted.get('enveloped') });
}

function overAxios(http, origin) {
  const data = async (call$) => (await firstValueFrom(call$)).data;
  return {
    get: (path) => data(http.get(`${origin}/${path}`)),
    enveloped: async () => (await data(http.get(`${origin}/enveloped`, { headers: { authorization: TOKEN } }))).data,
    post: (body) => data(http.post(`${origin}/`, body)),
    stream: () => data(http.get(`${origin}/stream`, { responseType: 'stream' })),
  };
}

const CLIENTS = {
  HttpService: async () =>
    overAxios((await createContext({ imports: [HttpModule] })).get(HttpService), `http://127.0.0.1:${setup.port}`),
  NacosHttpService: async () =>
    overAxios((await createApp([], [], {}, NAMING)).get(library.NacosHttpService), `http://${setup.service}`),
  '@ServiceClient': startTypedClient,
};

const clients = {};
for (const [name, create] of Object.entries(CLIENTS)) clients[name] = await create();

async function sizeOf(stream) {
  let bytes = 0;
  for await (const chunk of stream) bytes += chunk.length;
  return bytes;
}

/** Each makes one call, and gives whether its reply is right. */
const WORKLOADS = {
  small: async (client) => (await client.get('items')).sku === 'A1',
  enveloped: async (client) => (await client.enveloped()).sku === 'A1',
  download: async (client) => (await client.get('large')).length === LARGE.length,
  upload: async (client) => (await client.post(LARGE)).bytes === LARGE_BYTES,
  streamDown: async (client) => (await sizeOf(await client.stream())) === STREAM_BYTES,
  streamUp: async (client) => (await client.post(streamOfChunks())).bytes === STREAM_BYTES,
};

/** Microseconds of CPU for one call. */
export async function sample(client, workload, calls) {
  return microsecondsEach(() => WORKLOADS[workload](clients[client]), calls);
}
