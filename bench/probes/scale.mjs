import { createApp, library } from '../clients/nacos-nest.mjs';
import { retainedBytes } from '../support/usage.mjs';

const app = await createApp();

/** Each resolves with something that holds on to what it has loaded. */
const JOBS = {
  documents: ({ prefix, count }) =>
    new Promise((resolve) => {
      const config = app.get(library.ConfigManager);
      let awaited = count;
      const onContent = (content) => content && --awaited === 0 && resolve(config);
      for (let n = 0; n < count; n++) config.watchConfig(prefix + n).subscribe(onContent);
    }),

  async instances(service) {
    const balancer = await app.get(library.NamingService).balancer(service);
    balancer.pick();
    return balancer;
  },

  async yaml(dataId) {
    const importing = await createApp([dataId]);
    importing.get(library.ConfigManager).getOrThrow('section0.key0');
    return importing;
  },
};

const kept = [];
let bytesBefore;

/** Milliseconds. A tiny job goes first, so that loading code and connecting do not count. */
export async function time(job, tiny, input) {
  kept.push(await JOBS[job](tiny));
  bytesBefore = await retainedBytes();
  const startedAt = performance.now();
  kept.push(await JOBS[job](input));
  return performance.now() - startedAt;
}

export async function megabytesKept() {
  return ((await retainedBytes()) - bytesBefore) / 1e6;
}
