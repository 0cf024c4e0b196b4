// Sends steady load. A line of JSON starts it and an empty line ends it. Under Jest, axios is too slow for the rate.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { createInterface } from 'node:readline';
import { firstValueFrom } from 'rxjs';
import { NacosHttpService, NacosModule } from '../../lib/index.js';

/** After a stall it catches up no faster than this, so that a busy machine gets fewer calls and not a flood. */
const MAX_CALLS_A_TICK = 10;
/** Until its code is compiled and its connections are open, one turn of its event loop can take over a second. */
const CALLS_TO_WARM_UP = 600;

@Module({ imports: [NacosModule.forRoot(JSON.parse(process.env.OPTIONS!))] })
class CallerModule {}

const app = await NestFactory.createApplicationContext(CallerModule, { logger: false });
const http = app.get(NacosHttpService);

function startLoad({ perSecond, requests }: { perSecond: number; requests: object[] }) {
  const calls: Promise<unknown>[] = [];
  const failures: string[] = [];
  const servedBy = new Set<number>();
  let ended = 0;
  const startedAt = performance.now();
  const seconds = () => (performance.now() - startedAt) / 1000;
  const send = async (config: { method?: string }) => {
    try {
      const { pid } = (await firstValueFrom(http.request(config))).data;
      if (!servedBy.has(pid)) console.log(`served by ${pid}`);
      servedBy.add(pid);
    } catch (error: any) {
      failures.push(`${config.method}: ${error.message}`);
    }
    if (++ended === CALLS_TO_WARM_UP) console.log('warm');
  };
  const timer = setInterval(() => {
    for (let count = 0; count < MAX_CALLS_A_TICK && calls.length < seconds() * perSecond; count++) {
      calls.push(send(requests[calls.length % requests.length]));
    }
  }, 10);
  return async () => {
    clearInterval(timer);
    const rate = Math.round(calls.length / seconds());
    await Promise.all(calls);
    console.log(`result ${JSON.stringify({ sent: calls.length, rate, failures })}`);
  };
}

let stop = async () => {};
for await (const line of createInterface(process.stdin)) {
  if (line) stop = startLoad(JSON.parse(line));
  else await stop();
}
await app.close();
