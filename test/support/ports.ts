import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { cleanup } from './cleanup.js';

// With their gRPC ports, these lie below all that the system or an embedded server picks by itself.
const FIRST_PORT = 10_100;
const PORT_COUNT = 900;

// A test file goes round all ports, since `fetch` may still hold a connection to one that the last test had. The step
// shares no factor with the count, and is large, so that no test can rely on the order of its ports.
const STEP = 557;
let offset = randomInt(PORT_COUNT);

/**
 * A loopback port, and the one 1000 above it, that no other test uses until this one ends, even while nothing listens
 * on them. The lock is a UDP socket with the same number: all processes see it, and it goes with its process.
 */
export async function reservePort() {
  for (let tries = 0; tries < PORT_COUNT; tries++) {
    offset = (offset + STEP) % PORT_COUNT;
    const port = FIRST_PORT + offset;
    const lock = createSocket('udp4').unref();
    const isLocked = await once(lock.bind(port, '127.0.0.1'), 'listening').catch(() => false);
    if (isLocked && (await isFree(port)) && (await isFree(port + 1000))) {
      cleanup(() => once(lock.close(), 'close'));
      return port;
    }
    lock.close();
  }
  throw new Error(`No port from ${FIRST_PORT} to ${FIRST_PORT + PORT_COUNT - 1} is free.`);
}

/** A program other than the tests may have the port. */
async function isFree(port: number) {
  const probe = createServer().listen(port, '127.0.0.1');
  const listens = await once(probe, 'listening').catch(() => false);
  await new Promise((done) => probe.close(done));
  return Boolean(listens);
}
