import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync } from 'node:fs';
import { createServer } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { INNER_PORT, relayIn } from './relay.mjs';

const RNACOS_VERSION = '0.8.5';
const RNACOS_ROOT = join(
  process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'),
  `nacos-nest/rnacos-${RNACOS_VERSION}`,
);

export function givenServer() {
  const address = process.env.NACOS_SERVER_ADDR?.trim();
  if (!address) return undefined;
  const [, host, port = '8848'] = /^(?:http:\/\/)?([\w.-]+)(?::(\d+))?\/?$/i.exec(address) ?? [];
  if (!host) throw new Error('NACOS_SERVER_ADDR must be one HOST:PORT, with no TLS.');
  return { host, port: Number(port) };
}

export function findRnacos() {
  const { RNACOS, PATH = '' } = process.env;
  const folders = [...PATH.split(delimiter), join(RNACOS_ROOT, 'bin')];
  const found = (RNACOS ? [resolve(RNACOS)] : folders.map((folder) => join(folder, 'rnacos'))).find(existsSync);
  if (found) return { path: found, name: found.startsWith(RNACOS_ROOT) ? `r-nacos ${RNACOS_VERSION}` : 'r-nacos' };
  throw new Error(
    `Found no r-nacos${RNACOS ? ` at ${RNACOS}` : ''}. Set RNACOS or NACOS_SERVER_ADDR, or run: ` +
      `cargo install rnacos --version ${RNACOS_VERSION} --locked --root ${RNACOS_ROOT}`,
  );
}

export async function reachGivenServer({ given: { host, port }, withPeers, scratch }) {
  const { NACOS_USERNAME: username, NACOS_PASSWORD: password } = process.env;
  const relay = withPeers ? await relayIn(scratch) : undefined;
  const serverAddr = relay ? `127.0.0.1:${INNER_PORT}` : `${host}:${port}`;
  const state = await readState(serverAddr);
  const kind = state ? `official Nacos ${state.version}, ${state.startup_mode}` : `${host}:${port}`;
  return {
    name: `${kind}, ${username ? 'with' : 'without'} a login${relay ? ', through a relay' : ''}`,
    version: state?.version,
    connection: { serverAddr, username, password },
    stop: () => relay?.close(),
  };
}

/** What an official server of version 2 or 3 says of itself. */
async function readState(serverAddr) {
  for (const path of ['v1/console/server/state', 'v3/admin/core/state']) {
    const reply = await fetch(`http://${serverAddr}/nacos/${path}`);
    const body = await reply.json().catch(() => undefined);
    const state = body?.data ?? body;
    if (state?.startup_mode) return state;
  }
  return undefined;
}

/** Now and then r-nacos panics as it starts, and then accepts writes without keeping them. */
export async function startRnacos(plan) {
  for (let tries = 0; tries < 8; tries++) {
    const server = await tryRnacos(plan);
    if (server) return server;
  }
  throw new Error('Giving up on r-nacos.');
}

async function tryRnacos({ rnacos, scratch }) {
  const cwd = mkdtempSync(join(scratch, 'server-'));
  const port = await freePortPair();
  // By default it listens on all interfaces, reads a .env file, and dials every persistent instance.
  const env = {
    RNACOS_SDK_HOST: '127.0.0.1',
    RNACOS_CONSOLE_HOST: '127.0.0.1',
    RNACOS_HTTP_PORT: port,
    RNACOS_HTTP_CONSOLE_PORT: 0,
    RNACOS_DATA_DIR: join(cwd, 'data'),
    RNACOS_NAMING_PERPETUAL_INSTANCE_PROBE_INTERVAL_SECOND: 0,
    RUST_LOG: 'error',
  };
  const child = spawn(rnacos.path, { cwd, env, stdio: ['ignore', 'ignore', 'pipe'] });
  let complaint = '';
  child.stderr.on('data', (text) => (complaint += text));
  const exited = once(child, 'exit');
  const kill = () => child.kill('SIGKILL');
  process.on('exit', kill);
  const stop = () => {
    process.off('exit', kill);
    kill();
    return exited;
  };
  const serverAddr = `127.0.0.1:${port}`;
  for (let tries = 0; tries < 150 && !complaint; tries++) {
    await sleep(200);
    if ((await keepsWrites(serverAddr)) && !complaint) return { connection: { serverAddr }, stop };
  }
  await stop();
  console.log(`r-nacos failed to start. ${complaint.trim().split('\n')[0]}`);
  return undefined;
}

async function keepsWrites(address) {
  const url = `http://${address}/nacos/v1/cs/configs?dataId=ready&group=DEFAULT_GROUP`;
  await fetch(url, { method: 'POST', body: new URLSearchParams({ content: 'ready' }) }).catch(() => undefined);
  return (await fetch(url).catch(() => undefined))?.ok;
}

async function freePortPair() {
  for (let port = 20_000; port < 21_000; port++) if ((await isFree(port)) && (await isFree(port + 1000))) return port;
  throw new Error('Found no free pair of ports.');
}

function isFree(port) {
  return new Promise((settle) => {
    const server = createServer().once('error', () => settle(false));
    server.listen(port, '127.0.0.1', () => server.close(() => settle(true)));
  });
}
