import { randomUUID } from 'node:crypto';
import { firstValueFrom } from 'rxjs';
import type { NacosHttpService, NacosRequestConfig } from '../../lib/index.js';
import { startNacos } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';

/** `npm run test:deploys` uses the server of NACOS_SERVER_ADDR, if that is set. `npm test` never does. */
export const usesGivenServer =
  process.env.npm_lifecycle_event === 'test:deploys' && !!process.env.GIVEN_NACOS_SERVER_ADDR;

export async function chooseServer() {
  // A dozen processes boot at once.
  return { ...(await connectionOptions()), requestTimeoutMs: 30_000 };
}

async function connectionOptions() {
  if (!usesGivenServer) return { serverAddr: (await startNacos({ pushDelayMs: 100 })).serverAddr };
  const given = (name: string) => process.env[`GIVEN_NACOS_${name}`];
  return {
    serverAddr: given('SERVER_ADDR'),
    namespace: given('NAMESPACE'),
    username: given('USERNAME'),
    password: given('PASSWORD'),
  };
}

export function uniqueService() {
  return `stock-${randomUUID().slice(0, 8)}`;
}

/** Calls at a steady rate, whether or not the earlier calls have ended. */
export function startLoad(http: NacosHttpService, perSecond: number, callOf: (index: number) => NacosRequestConfig) {
  const load = { sent: 0, failures: [] as string[], servedBy: new Set<number>(), stop };
  const calls: Promise<unknown>[] = [];
  const startedAt = performance.now();
  const timer = setInterval(() => {
    while (load.sent < ((performance.now() - startedAt) * perSecond) / 1000) {
      const config = callOf(load.sent++);
      const call = firstValueFrom(http.request({ timeout: 30_000, ...config })).then(
        ({ data }) => load.servedBy.add(data.pid),
        (error) => load.failures.push(`${config.method}: ${error.message}`),
      );
      calls.push(call);
    }
  }, 10);
  async function stop() {
    clearInterval(timer);
    await Promise.all(calls);
  }
  cleanup(() => clearInterval(timer));
  return load;
}
