import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { cleanup } from '../support/cleanup.js';

/** Linux and Windows have all of 127.0.0.0/8. macOS has only 127.0.0.1. */
export const HAS_MORE_LOOPBACKS = process.platform !== 'darwin';

const TICK_MS = 20;

/** Serves a server's two ports under the same numbers on another loopback address, as a second node would. */
export async function startRelay(ip: string, port: number) {
  const sockets = new Set<Socket>();
  const relay = { serverAddr: `${ip}:${port}`, accepted: 0, silent: false, bytesPerSecond: Infinity };

  async function pump(from: Socket, to: Socket) {
    for await (const chunk of from) {
      const step = Math.min(chunk.length, (relay.bytesPerSecond * TICK_MS) / 1000);
      for (let start = 0; start < chunk.length && !relay.silent && !to.destroyed; start += step) {
        to.write(chunk.subarray(start, start + step));
        if (start + step < chunk.length) await delay(TICK_MS);
      }
    }
  }

  for (const each of [port, port + 1000]) {
    const listener = createServer({ noDelay: true }, (client) => {
      relay.accepted++;
      const upstream = connect({ host: '127.0.0.1', port: each, noDelay: true });
      const end = () => [client, upstream].forEach((socket) => socket.destroy());
      for (const socket of [client, upstream]) sockets.add(socket.on('error', end));
      for (const pumping of [pump(client, upstream), pump(upstream, client)]) pumping.then(end, end);
    });
    await once(listener.listen(each, ip), 'listening');
    cleanup(() => (listener.close(), sockets.forEach((socket) => socket.destroy())));
  }
  return relay;
}
