import { setTimeout as sleep } from 'node:timers/promises';

/** After a start, V8 cleans up and hands memory back in up to three steps, 100 s apart. */
const SETTLE_MS = 330_000;
/** One period of our polling job, the slowest of any client's loops. */
const WINDOW_MS = 180_000;

const usagesOf = (probes) => Promise.all(probes.map((probe) => probe.call('usage')));

/** Lets idle processes rest while the other rows run, and then measures them all in the same minutes. */
export class Rest {
  #settled;
  #end;
  #ended = new Promise((resolve) => (this.#end = resolve));

  /** `measureIdle` gives a map from each probe to its ms of CPU a minute and its resident MB. */
  join() {
    let begin;
    const hasBegun = new Promise((resolve) => (begin = resolve));
    const measureIdle = async (probes) => {
      this.#settled = sleep(SETTLE_MS);
      begin();
      await this.#ended;
      await this.#settled;
      const before = await usagesOf(probes);
      await sleep(WINDOW_MS);
      const figures = (await usagesOf(probes)).map(({ cpuMs, atMs, rss }, n) => ({
        cpuAMinute: (60_000 * (cpuMs - before[n].cpuMs)) / (atMs - before[n].atMs),
        megabytes: rss / 1e6,
      }));
      return new Map(probes.map((probe, n) => [probe, figures[n]]));
    };
    return { hasBegun, measureIdle };
  }

  /** No other row runs from now on. */
  end() {
    this.#end();
  }
}
