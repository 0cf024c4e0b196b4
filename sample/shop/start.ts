// Starts Nacos (unless NACOS_SERVER_ADDR names one), three `stock` processes and `orders`, and says what to try.
import { NestFactory } from '@nestjs/core';
import { ConfigManager, NacosModule, NamingService } from 'nacos-nest';
import { EmbeddedNacos } from 'nacos-nest/embedded';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { firstValueFrom, skipWhile } from 'rxjs';

const DOCUMENTS = ['common.yaml', 'orders.yaml', 'stock.yaml'];
const configDir = resolve(process.argv[2] ?? 'sample/shop/config');

const embedded = process.env.NACOS_SERVER_ADDR ? undefined : await EmbeddedNacos.start({ dir: configDir });
const serverAddr = embedded?.serverAddr ?? process.env.NACOS_SERVER_ADDR;
const admin = await NestFactory.createApplicationContext(NacosModule.forRoot({ serverAddr, cacheDir: false }), {
  logger: ['warn', 'error'],
});
await publishMissingDocuments(admin.get(ConfigManager));

const cacheDir = await mkdtemp(join(tmpdir(), 'nacos-nest-sample-'));
const env = { PORT: await portIfFree(3000), ...process.env, NACOS_SERVER_ADDR: serverAddr, NACOS_CACHE_DIR: cacheDir };
const orders = fork(new URL('orders/main.js', import.meta.url), { env });
const stocks = ['', '', 'canary'].map((LANE, n) =>
  fork(new URL('stock/main.js', import.meta.url), { env: { ...env, LANE, CLIENT_IP: `127.0.0.${n + 1}` } }),
);
const allEnded = Promise.all([orders, ...stocks].map((child) => once(child, 'exit')));
const stopping = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM'), once(orders, 'exit')]);

if (await Promise.race([sayWhatToTry(), stopping.then(() => false)])) await stopping;
process.exitCode = orders.exitCode ?? 0;
for (const child of [orders, ...stocks]) child.kill('SIGTERM');
await allEnded;
await admin.close();
await embedded?.close();
await rm(cacheDir, { recursive: true });

async function publishMissingDocuments(config: ConfigManager): Promise<void> {
  for (const dataId of DOCUMENTS) {
    if ((await config.getConfig(dataId)) !== undefined) continue;
    await config.publishConfig(dataId, await readFile(join(configDir, dataId), 'utf8'));
    // A real server needs a moment before reads give what was published.
    await firstValueFrom(config.watchConfig(dataId).pipe(skipWhile((content) => content === undefined)));
  }
}

async function portIfFree(port: number): Promise<string> {
  const probe = createServer().listen(port, '127.0.0.1');
  const isFree = await once(probe, 'listening').then(Boolean, () => false);
  probe.close();
  return String(isFree ? port : 0);
}

async function sayWhatToTry(): Promise<boolean> {
  const instancesOf = (service: string, count: number): Promise<readonly { port: number }[]> =>
    firstValueFrom(
      admin
        .get(NamingService)
        .watch(service)
        .pipe(skipWhile((list) => list.length < count)),
    );
  const [[{ port } = { port: 0 }]] = await Promise.all([instancesOf('orders', 1), instancesOf('stock', stocks.length)]);
  const document = embedded ? join(configDir, 'orders.yaml') : 'orders.yaml in the Nacos console';
  const consoleStep = embedded
    ? `\n  8. Open the console at ${embedded.consoleUrl}\n     Edit a document there, or take a stock instance offline.`
    : '';
  console.log(`
The shop runs on Nacos at ${serverAddr}. Try:

  1. curl http://127.0.0.1:${port}/orders/apple
     Repeat it: stockProcess shows that two stock instances share the calls.
  2. curl -H 'x-lane: canary' http://127.0.0.1:${port}/orders/apple
     Only a request with this header reaches the third instance, the canary.
  3. Change the greeting in ${document}, and call again.
  4. Set unit-price to "free" there. The edit is rejected, and the last price stays.
  5. kill ${stocks[0]?.pid}
     One stock instance drains and leaves, and no call fails.
  6. curl http://127.0.0.1:${port}/status
     It shows the rejected edit. There are also /health and /metrics.
  7. npx --no nacos-nest config rollout stock.yaml sample/shop/bad-stock.yaml -s ${serverAddr}
     That file says "apple: plenty". One stock instance rejects it, and the other two never get it.${consoleStep}

Ctrl-C stops everything.`);
  return true;
}
