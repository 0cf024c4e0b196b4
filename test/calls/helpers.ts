import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { type NacosModuleOptions, NacosHttpService, type NewInstance } from '../../lib/index.js';
import { startApp, startNacos } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { portOf } from '../support/fault-proxy.js';
import { reservePort } from '../support/ports.js';

export type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;

/** A caller, and a way to list instances for it. Call `list` before the caller's first lookup. */
export async function startCaller(options: NacosModuleOptions = {}) {
  const nacos = await startNacos();
  const { naming: owner } = await startApp({ serverAddr: nacos.serverAddr });
  const caller = await startApp({ serverAddr: nacos.serverAddr, ...options });
  const list = (port: number, more: Partial<NewInstance> = {}, service = 'stock') =>
    owner.registerInstance(service, { ip: '127.0.0.1', port, ...more });
  const unlist = (port: number) => owner.deregisterInstance('stock', { ip: '127.0.0.1', port });
  return { ...caller, nacos, list, unlist, http: caller.app.get(NacosHttpService) };
}

/** Without a handler, it answers with what it was sent. */
export async function startBackend(handler?: Handler, tls?: https.ServerOptions) {
  const seen = { requests: 0, connections: 0 };
  const listener = async (request: IncomingMessage, response: ServerResponse) => {
    seen.requests++;
    if (handler) return handler(request, response);
    const { method, url, headers } = request;
    response.setHeader('Content-Type', 'application/json');
    response.end(JSON.stringify({ port: portOf(server), method, url, headers, body: await text(request) }));
  };
  const server = tls ? https.createServer(tls) : http.createServer();
  server.on('request', (request, response) => void listener(request, response));
  server.on('connection', () => seen.connections++);
  await once(server.listen(await reservePort(), '127.0.0.1'), 'listening');
  cleanup(() => (server.closeAllConnections(), server.close()));
  return { server, port: portOf(server), seen };
}

/** A caller, and one instance of `stock`. */
export async function callerWith(...given: Parameters<typeof startBackend>) {
  const caller = await startCaller();
  const backend = await startBackend(...given);
  await caller.list(backend.port);
  return { ...caller, ...backend };
}

/** Sends one byte every 20 ms, and falls silent after `count` of them. */
export function trickling(count: number): Handler {
  return (_, response) => {
    let left = count;
    const timer = setInterval(() => left-- > 0 && response.write('.'), 20);
    response.on('close', () => clearInterval(timer)).flushHeaders();
  };
}
