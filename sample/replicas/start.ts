// Starts three replicas, kills one, starts it again, and shows who owns the keys at each step.
import { EmbeddedNacos } from 'nacos-nest/embedded';
import { type ChildProcess, fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { KEYS } from './keys.js';

const PATIENCE_MS = 60_000;

const nacos = await EmbeddedNacos.start();
const ports = await freePorts(3);
const env = {
  NACOS_SERVER_ADDR: nacos.serverAddr,
  NACOS_CACHE_DIR: 'false',
  MEMBERS: ports.map((port) => `127.0.0.1:${port}`).join(),
  REPLICA_SECRET: randomUUID(),
};
const running = new Map<number, ChildProcess>();
const [victim = 0] = ports;

try {
  ports.forEach(start);
  await showAgreement('Started three replicas');
  await stop(victim, 'SIGKILL');
  await showAgreement(`Killed 127.0.0.1:${victim}`);
  start(victim);
  await showAgreement(`Started 127.0.0.1:${victim} again`);
} finally {
  await Promise.all([...running.keys()].map((port) => stop(port, 'SIGTERM')));
  await nacos.close();
}

function start(port: number): void {
  const child = fork(new URL('main.js', import.meta.url), { env: { ...env, PORT: String(port) } });
  running.set(port, child);
}

async function stop(port: number, signal: NodeJS.Signals): Promise<void> {
  const child = running.get(port);
  running.delete(port);
  if (child?.kill(signal)) await once(child, 'exit');
}

/** Waits until every running replica has a share, and every key is in just one share. */
async function showAgreement(step: string): Promise<void> {
  console.log(`${step}.`);
  const startedAt = performance.now();
  const alive = ports.filter((port) => running.has(port));
  while (performance.now() - startedAt < PATIENCE_MS) {
    const shares = await Promise.all(alive.map(keysAt));
    const claims = shares.flat();
    if (
      shares.every((keys) => keys.length > 0) &&
      claims.length === KEYS.length &&
      new Set(claims).size === KEYS.length
    ) {
      console.log(
        `  After ${Math.round(performance.now() - startedAt)} ms, each of ${KEYS.length} keys has one owner:`,
      );
      return shares.forEach((keys, index) => console.log(`    127.0.0.1:${alive[index]} owns ${keys.length}`));
    }
    await delay(50);
  }
  throw new Error('The replicas did not come to agree.');
}

function keysAt(port: number): Promise<string[]> {
  return fetch(`http://127.0.0.1:${port}/my-keys`)
    .then((reply) => reply.json() as Promise<string[]>)
    .catch(() => []);
}

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const found = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return found;
}
