import { setTimeout as sleep } from 'node:timers/promises';
import { library } from '../clients/nacos-nest.mjs';
import { setup } from '../support/setup.mjs';
import { cpuMs } from '../support/usage.mjs';

const { openNaming } = await import(`../clients/${setup.client}.mjs`);
const naming = await openNaming();
const balancer = await naming.app?.get(library.NamingService).balancer(setup.service);
let listed = [];
await naming.watch(setup.service, (instances) => {
  listed = instances;
  // The first pick after a change builds the balancer's table.
  balancer?.pick();
});

let longestMs = 0;
let ticker;

/** The lesser of wall and CPU time, so that neither a busy machine nor a helper thread counts as a block. */
export function begin() {
  let [wall, cpu] = [performance.now(), cpuMs()];
  longestMs = 0;
  ticker = setInterval(() => {
    longestMs = Math.max(longestMs, Math.min(performance.now() - wall, cpuMs() - cpu));
    [wall, cpu] = [performance.now(), cpuMs()];
  }, 2);
}

/** Waits for a list of this length, and for the work that follows it, such as saving it. */
export async function end(length) {
  while (listed.length !== length) await sleep(10);
  await sleep(100);
  clearInterval(ticker);
  return longestMs;
}

/** Of the list as Nacos 2 writes it. */
export function parseMs() {
  const hosts = listed.map((instance) => ({
    instanceId: `${instance.ip}#${instance.port}#DEFAULT#DEFAULT_GROUP@@${setup.service}`,
    serviceName: `DEFAULT_GROUP@@${setup.service}`,
    ...instance,
    instanceHeartBeatInterval: 5000,
    instanceHeartBeatTimeOut: 15_000,
    ipDeleteTimeout: 30_000,
  }));
  const bytes = Buffer.from(JSON.stringify({ hosts }));
  const [wall, cpu] = [performance.now(), cpuMs()];
  if (JSON.parse(bytes.toString()).hosts.length !== listed.length) throw new Error('The list is wrong.');
  return Math.min(performance.now() - wall, cpuMs() - cpu);
}
