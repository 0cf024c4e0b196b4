import { EmbeddedNacos, type EmbeddedNacosOptions } from '../../../tools/embedded/index.js';
import { cleanup } from '../../support/cleanup.js';
import { WireClient } from './wire-client.js';

export const ADMIN = { username: 'nacos', password: 'p+w%d&x#1' };
export const DOCUMENT = { dataId: 'app.yaml', group: 'DEFAULT_GROUP', tenant: '' };
export const SERVICE = { namespace: 'public', groupName: 'DEFAULT_GROUP', serviceName: 'stock' };

export async function startServer(options?: EmbeddedNacosOptions) {
  const server = await EmbeddedNacos.start(options);
  cleanup(() => server.close());
  return server;
}

export function dial(...args: ConstructorParameters<typeof WireClient>) {
  const client = new WireClient(...args);
  cleanup(() => client.close());
  return client;
}

export function connect(server: EmbeddedNacos, module?: string) {
  return dial(server.serverAddr).setUp(module);
}

export function register(client: WireClient, port: number, fields = {}, type = 'InstanceRequest') {
  return client.call(type, { ...SERVICE, type: 'registerInstance', instance: { ip: '127.0.0.1', port, ...fields } });
}

export function listen(client: WireClient, key: object = DOCUMENT, md5 = '') {
  return client.call('ConfigBatchListenRequest', { listen: true, configListenContexts: [{ ...key, md5 }] });
}

export function portsOf(instances: readonly { port: number }[]) {
  return instances.map(({ port }) => port);
}

/** `call` is such as `GET /v1/cs/configs`. A POST sends its parameters as a form. */
export async function http(server: { serverAddr: string }, call: string, params = {}, init: RequestInit = {}) {
  const [method, path] = call.split(' ');
  const form = new URLSearchParams(params);
  const url = `http://${server.serverAddr}/nacos${path}${method === 'POST' ? '' : `?${form.toString()}`}`;
  const response = await fetch(url, { method, ...(method === 'POST' && { body: form }), ...init });
  // Not `response.text()`, which drops a byte order mark.
  const text = Buffer.from(await response.arrayBuffer()).toString();
  return { status: response.status, headers: response.headers, text, json: () => JSON.parse(text) };
}

export async function login(server: { serverAddr: string }, account = ADMIN): Promise<{ accessToken: string }> {
  return { accessToken: (await http(server, 'POST /v1/auth/users/login', account)).json().accessToken };
}
