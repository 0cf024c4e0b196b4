import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { NacosHttpService } from '../../lib/index.js';
import { startApp, startNacos } from '../support/app.js';
import { cleanup, setEnv, tempDir } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { run } from './commands.js';
import { addSource, followReadme, generateApp } from './generated/create-app.js';

const PATIENCE_MS = 120_000;

/** A server on loopback that answers every request with its URL. */
async function startMock() {
  const urls: string[] = [];
  const server = createServer((request, response) => {
    urls.push(request.url!);
    request.resume();
    response.setHeader('Content-Type', 'application/json').end(JSON.stringify({ url: request.url }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanup(() => server.close().closeAllConnections());
  return { urls, port: (server.address() as AddressInfo).port };
}

/** The README fixes the app's name, so a namespace of its own keeps a test apart from others on a given server. */
async function chooseServer(): Promise<Record<string, string>> {
  const given = Object.entries(process.env).filter(([name]) => name.startsWith('GIVEN_NACOS_'));
  const settings = process.env.GIVEN_NACOS_SERVER_ADDR
    ? Object.fromEntries(given.map(([name, value]) => [name.replace('GIVEN_', ''), value]))
    : { NACOS_SERVER_ADDR: (await startNacos()).serverAddr };
  return { ...settings, NACOS_NAMESPACE: `generated-${randomUUID()}` };
}

let dir: string;
let document: string;
let collector: Awaited<ReturnType<typeof startMock>>;
let caller: Awaited<ReturnType<typeof startApp>>;

beforeAll(async () => {
  dir = await generateApp();
  await followReadme(dir);
  document = readFileSync(join(dir, 'config/orders.yaml'), 'utf8');
});

beforeEach(async () => {
  collector = await startMock();
  setEnv({
    ...(await chooseServer()),
    NACOS_CACHE_DIR: tempDir(),
    OBSERVE_ENDPOINT: `http://127.0.0.1:${collector.port}`,
    OBSERVE_APP_KEY: 'key',
    OBSERVE_APP_SECRET: 'secret',
    NODE_OPTIONS: `--require ${JSON.stringify(resolve('test/package/generated/on-loopback.cjs'))}`,
    PORT: '0',
    NO_COLOR: '1',
  });
  caller = await startApp({ requestTimeoutMs: 30_000, naming: { calls: { timeoutMs: 30_000, retries: 0 } } });
  await caller.config.publishConfig('orders.yaml', document);
  cleanup(() => caller.config.removeConfig('orders.yaml'));
});

async function call(method: string, path: string) {
  const reply = caller.app.get(NacosHttpService).request({ method, url: `http://orders/${path}` });
  return (await firstValueFrom(reply)).data;
}

/** Starts the built app, and waits until the caller knows of `count` instances. */
async function startInstance(count = 1) {
  const child = spawn('node', ['dist/main'], { cwd: dir, env: { ...process.env, NODE_ENV: undefined } });
  const instance = { child, exited: once(child, 'close'), output: '' };
  cleanup(() => (child.kill('SIGKILL'), instance.exited));
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (instance.output += text));
  await eventually(async () => {
    const addresses = (await caller.naming.getAllInstances('orders')).map(({ ip }) => ip);
    if (addresses.length !== count) throw new Error(`The app is not listed. It printed:\n${instance.output}`);
    expect(new Set(addresses)).toEqual(new Set(['127.0.0.1']));
  }, PATIENCE_MS);
  return instance;
}

/** Sends calls at a steady rate, whether or not the earlier ones have ended. Some outlast the instance's place in Nacos. */
function startLoad() {
  const durationsMs = [0, 0, 20, 0, 200, 0, 0, 3000];
  const calls: Promise<unknown>[] = [];
  const servedBy = new Set<number>();
  const failures: string[] = [];
  const timer = setInterval(() => {
    const reply = call('POST', `work/${durationsMs[calls.length % durationsMs.length]}`);
    calls.push(reply.then(({ pid }) => servedBy.add(pid)).catch((error) => failures.push(error.message)));
  }, 10);
  const stop = async () => {
    clearInterval(timer);
    await Promise.all(calls);
    return { sent: calls.length, failures };
  };
  cleanup(stop);
  return { servedBy, stop };
}

describe("the app of the newest `nest new`, after the README's steps", () => {
  it('reads config, takes an edit, and is called by name, behind its instrument', async () => {
    await run(dir, 'npm', 'run', 'build');
    const instance = await startInstance();
    expect(await call('GET', 'limits')).toEqual({ maxItems: 5 });

    await caller.config.publishConfig('orders.yaml', document.replace(': 5', ': 9'));
    await eventually(async () => expect(await call('GET', 'limits')).toEqual({ maxItems: 9 }));
    await eventually(() => collector.urls.length, PATIENCE_MS);
    expect(instance.output).not.toMatch(/WARN|ERROR/);
  });

  it('passes its own unit and e2e tests', async () => {
    for (const script of ['test', 'test:e2e'])
      expect(await run(dir, 'npm', 'run', script)).toMatch(/Tests:? +1 passed/);
  });

  describe('with handlers that use a pool, which onModuleDestroy closes', () => {
    beforeAll(async () => {
      addSource(dir, 'src/work.controller.ts', readFileSync('test/package/generated/work.controller.ts', 'utf8'));
      await run(dir, 'npm', 'run', 'build');
    });

    it("calls a service with the README's client", async () => {
      await caller.naming.registerInstance('stock', { ip: '127.0.0.1', port: (await startMock()).port });
      await startInstance();
      expect(await call('GET', 'tea')).toEqual({ url: '/items/tea' });
    });

    it('loses no call in a rolling deploy, with no retries', async () => {
      const old = [await startInstance(1), await startInstance(2)];
      const load = startLoad();
      for (const instance of old) {
        const fresh = await startInstance(3);
        await eventually(() => [instance, fresh].every(({ child }) => load.servedBy.has(child.pid!)), PATIENCE_MS);
        // Lets slow calls pile up on it.
        await delay(1000);
        instance.child.kill('SIGTERM');
        await instance.exited;
        expect(instance.output).toContain('The pool is closed');
        expect(instance.output).not.toMatch(/WARN|ERROR/);
      }
      const { sent, failures } = await load.stop();
      process.stdout.write(`The rolling deploy: ${sent} calls, ${failures.length} failed\n`);
      expect(failures).toEqual([]);
    });
  });
});
