import { randomUUID } from 'node:crypto';
import type { NacosRequestConfig } from '../../lib/index.js';
import { startNacos } from '../support/app.js';
import { startChild } from '../support/child.js';

const { npm_lifecycle_event: script, INTEROP_GIVEN_SERVER, GIVEN_NACOS_SERVER_ADDR } = process.env;

/** `test:deploys` and `test:interop -- --given-server` use the server of NACOS_SERVER_ADDR. `npm test` never does. */
export const usesGivenServer = (script === 'test:deploys' || !!INTEROP_GIVEN_SERVER) && !!GIVEN_NACOS_SERVER_ADDR;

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

export function startCallerProcess(server: object) {
  const OPTIONS = JSON.stringify({ ...server, naming: { calls: { timeoutMs: 30_000, connectTimeoutMs: 30_000 } } });
  const caller = startChild('test/apps/calls-caller.ts', { env: { OPTIONS } });
  return {
    /** Sends these requests in turn at a steady rate, whether or not the earlier ones have ended. */
    start(perSecond: number, requests: NacosRequestConfig[]) {
      caller.output = '';
      caller.process.stdin.write(`${JSON.stringify({ perSecond, requests })}\n`);
    },
    warmedUp: () => caller.printed(/^warm$/m),
    servedBy: (pid?: number) => caller.printed(new RegExp(`served by ${pid}\n`)),
    async stop(): Promise<{ sent: number; rate: number; failures: string[] }> {
      caller.process.stdin.write('\n');
      return JSON.parse((await caller.printed(/result (.*)\n/))[1]);
    },
  };
}

/** Like `Promise.all`, but a failure leaves nothing running into the test's clean-up. */
export async function together<T>(runs: Promise<T>[]) {
  await Promise.allSettled(runs);
  return Promise.all(runs);
}
