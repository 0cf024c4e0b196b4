import { setTimeout as sleep } from 'node:timers/promises';
import { load } from 'js-yaml';
import { SaxesParser } from 'saxes';
import { createApp, library } from '../clients/nacos-nest.mjs';
import { setup } from '../support/setup.mjs';
import { cpuMs } from '../support/usage.mjs';

/** The copy is encoded after the subscribers have run. */
const SAVE_MS = 100;

const BARE_PARSERS = {
  yaml: load,
  properties: (text) => Object.fromEntries(text.split('\n').map((line) => line.split('='))),
  json: JSON.parse,
  xml: (text) => new SaxesParser().write(text).close(),
};

const config = (await createApp([setup.dataId])).get(library.ConfigManager);
config.changes$.subscribe(([{ newValue }]) => process.send({ version: Number(newValue) }));

let longestMs;
let usedMs;
let timer;

export async function startMeasuring() {
  await sleep(SAVE_MS);
  longestMs = usedMs = 0;
  let last = [performance.now(), cpuMs()];
  timer = setInterval(() => {
    const now = [performance.now(), cpuMs()];
    const [wall, cpu] = now.map((ms, index) => ms - last[index]);
    // The clock also counts other processes, and the CPU time also counts other threads.
    longestMs = Math.max(longestMs, Math.min(wall, cpu));
    // A turn in which only this timer ran is no part of the edit.
    if (cpu > 0.2) usedMs += cpu;
    last = now;
  }, 1);
}

export async function stopMeasuring() {
  await sleep(SAVE_MS);
  clearInterval(timer);
  return [longestMs, usedMs];
}

export async function timeBareParser(format) {
  const text = await config.getConfig(setup.dataId);
  const times = [1, 2].map(() => {
    const startedAt = cpuMs();
    BARE_PARSERS[format](text);
    return cpuMs() - startedAt;
  });
  return Math.min(...times);
}
