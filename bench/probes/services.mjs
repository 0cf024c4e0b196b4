import { library } from '../clients/nacos-nest.mjs';
import { forEachOf } from '../support/concurrently.mjs';
import { instancesOf } from '../support/instances.mjs';
import { setup } from '../support/setup.mjs';
import { nanosecondsEach } from '../support/timing.mjs';
import { cpuMs } from '../support/usage.mjs';

const { openNaming } = await import(`../clients/${setup.client}.mjs`);
const naming = await openNaming();
const [INSTANCE] = instancesOf(1);

/** One at a time would take minutes, because each call of the Rust binding waits 40 ms. */
const CALLS_AT_ONCE = 50;

/** For the services `${prefix}0` and so on. */
function forEachService(prefix, count, work) {
  return forEachOf(
    Array.from({ length: count }, (_, n) => prefix + n),
    work,
    CALLS_AT_ONCE,
  );
}

const JOBS = {
  register: (prefix, count) => forEachService(prefix, count, (name) => naming.register(name, { ...INSTANCE })),
  deregister: (prefix, count) => forEachService(prefix, count, (name) => naming.deregister(name, { ...INSTANCE })),
  registerMany: (prefix, count) => naming.registerMany(prefix, instancesOf(count)),
  deregisterMany: (prefix, count) =>
    naming.deregisterMany(
      prefix,
      instancesOf(count).map(({ ip, port }) => ({ ip, port })),
    ),
  watch: (prefix, count) =>
    forEachService(prefix, count, (name) => new Promise((done) => naming.watch(name, (list) => list.length && done()))),
  watchServices: (prefix, count) =>
    new Promise((done, error) => {
      const names$ = naming.app.get(library.NamingService).watchServices(`${prefix}*`);
      names$.subscribe({ next: (names) => names.length === count && done(), error });
    }),
};

/** Milliseconds of CPU, or `NaN` if the client has no such call. */
export async function time(job, prefix, count) {
  if (!naming[job] && !naming.app) return NaN;
  const before = cpuMs();
  await JOBS[job](prefix, count);
  return cpuMs() - before;
}

/** Nanoseconds of CPU. */
export function timeSummary() {
  const status = naming.app.get(library.NacosStatus);
  return nanosecondsEach((count) => {
    let servers = 0;
    for (let n = 0; n < count; n++) servers += status.summary().servers.length;
    return servers;
  });
}
