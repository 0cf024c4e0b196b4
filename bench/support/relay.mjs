// Carries the two ports of a given server into the namespace through Unix sockets, so that it needs no interface.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';

const PORT_OFFSETS = [0, 1000];
export const INNER_PORT = 8848;

async function relay(pairs) {
  const servers = pairs.map(([from, to]) =>
    createServer({ noDelay: true }, (socket) => {
      pipeline(socket, connect({ ...to, noDelay: true }), socket, () => undefined);
    }).listen(from),
  );
  await Promise.all(servers.map((server) => once(server, 'listening')));
  return { close: () => servers.forEach((server) => server.close()) };
}

const socketIn = (scratch, offset) => ({ path: join(scratch, `relay-${offset}.sock`) });

export function relayOut({ host, port }, scratch) {
  return relay(PORT_OFFSETS.map((offset) => [socketIn(scratch, offset), { host, port: port + offset }]));
}

export function relayIn(scratch) {
  return relay(
    PORT_OFFSETS.map((offset) => [{ host: '127.0.0.1', port: INNER_PORT + offset }, socketIn(scratch, offset)]),
  );
}
