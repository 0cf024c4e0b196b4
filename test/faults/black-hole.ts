import { once } from 'node:events';
import { connect } from 'node:net';
import { Worker } from 'node:worker_threads';
import { cleanup } from '../support/cleanup.js';

const LISTEN_AND_NEVER_ACCEPT = `
  const server = require('node:net').createServer().listen({ host: '127.0.0.1', port: 0, backlog: 1 }, () => {
    require('node:worker_threads').parentPort.postMessage(server.address().port);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  });`;

/** A port whose queue is full, so that Linux drops each attempt to connect unanswered, as a firewall does. */
export async function startBlackHole(): Promise<number> {
  const worker = new Worker(LISTEN_AND_NEVER_ACCEPT, { eval: true, execArgv: [] });
  cleanup(() => worker.terminate());
  const [port] = await once(worker, 'message');
  const fillers = Array.from({ length: 4 }, () => connect(port, '127.0.0.1').on('error', () => {}));
  cleanup(() => fillers.forEach((socket) => socket.destroy()));
  await once(fillers[0], 'connect');
  return port;
}
