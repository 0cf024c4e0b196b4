import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { Server } from '../../../lib/index.js';
import { addressOf } from '../../../lib/transport/server-list/server.js';
import { cleanup } from '../../support/cleanup.js';
import { FaultProxy, portOf } from '../../support/fault-proxy.js';

export const addressesOf = (servers: readonly Server[]) => servers.map(addressOf).sort();
export const addressesOfNodes = (nodes: FaultProxy[]) => nodes.map((node) => node.serverAddr).sort();

/** Several addresses for one server, which look like a cluster to a client. */
export function nodesOf(nacos: { port: number }, count: number) {
  return Promise.all(Array.from({ length: count }, () => FaultProxy.start(nacos)));
}

export type Reply = string | ((response: ServerResponse) => unknown);

export async function startAddressServer(reply: Reply) {
  const state = { reply, endpoint: '', requests: [] as { url?: string; at: number }[] };
  const server = createServer(({ url }, response) => {
    state.requests.push({ url, at: performance.now() });
    if (typeof state.reply === 'string') response.end(state.reply);
    else state.reply(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanup(() => server.close().closeAllConnections());
  state.endpoint = `127.0.0.1:${portOf(server)}`;
  return state;
}

export const failWith = (status: number) => (response: ServerResponse) => response.writeHead(status).end();
