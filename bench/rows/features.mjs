import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encrypted } from '../support/secrets.mjs';
import { median, OURS } from '../support/statistics.mjs';

const FEATURES = [
  '@OnConfigChange',
  "The same with transport: 'http'",
  'NacosClient, with no Nest',
  'config.files',
  'ENC values',
  'A Zod schema',
  'A class',
  'registerAs',
  'refreshable',
];
const SIZES = { small: { items: 10, edits: 20 }, large: { items: 2000, edits: 3 } };
const SAMPLES = 3;
const GIVE_UP_MS = 20_000;

/** One item in ten has a secret, if there are any. */
function catalogOf(items, hasSecrets) {
  const itemOf = (n) =>
    `    - sku: A-${n}\n      price: ${n + 0.5}\n      stock: ${n % 40}\n      listed: ${n % 3 > 0}\n` +
    `      code: ${hasSecrets && n % 10 === 0 ? encrypted(`code-${n}`) : `code-${n}`}\n`;
  return `shop:\n  items:\n${Array.from({ length: items }, (_, n) => itemOf(n)).join('')}`;
}

export const method =
  'Each feature covers a YAML list of items, and one more value in a second document, which is edited. 3 samples, ' +
  "after one to warm up. The floor is the same by hand: `watchConfig` or `fs.watch`, js-yaml, and the feature's own" +
  ' library on all values. It has no placeholders, relaxed names or list of changes.';

export async function run({ start, publisher, report, scratch }) {
  let limit = 0;

  /** Milliseconds of CPU for a start and for an edit, of the feature and then of the same written by hand. */
  async function measure(feature, { items, edits }) {
    const isLocal = feature === 'config.files';
    const save = async (name, content, verb) => {
      if (!isLocal) return publisher[verb](name, content);
      writeFileSync(join(scratch, name), content);
      return join(scratch, name);
    };
    const prefix = `feature-${FEATURES.indexOf(feature)}-${items}`;
    const saveLimit = (verb) => save(`${prefix}-limit.yaml`, `shop:\n  limit: ${limit}\n`, verb);
    const catalog = await save(`${prefix}.yaml`, catalogOf(items, feature === 'ENC values'), 'publish');
    const sources = [catalog, await saveLimit('publish')];

    async function timeEdits(probe, count) {
      const before = await probe.call('usedMs');
      for (let n = 0; n < count; n++) {
        const value = ++limit;
        const hearing = probe.next(GIVE_UP_MS, (heard) => heard.limit === value);
        const [heard] = await Promise.all([hearing, saveLimit('write')]);
        if (!heard) throw new Error(`${feature} did not hear of an edit.`);
      }
      return ((await probe.call('usedMs')) - before) / count;
    }

    const figures = { starts: [], edits: [] };
    const probe = await start('features', OURS, { feature, sources });
    for (const side of ['ours', 'byHand']) {
      const samples = { starts: [], edits: [] };
      // The first of each only warms up. A file is looked at twice a second, so it gets few edits.
      for (let n = 0; n <= SAMPLES; n++) samples.starts.push(await probe.call('restart', side));
      for (let n = 0; n <= SAMPLES; n++) samples.edits.push(await timeEdits(probe, isLocal ? 1 : edits));
      for (const what of ['starts', 'edits']) figures[what].push(median(samples[what].slice(1)));
    }
    await probe.stop();
    return figures;
  }

  const [starts, edits] = [{}, {}];
  for (const feature of FEATURES) {
    const [small, large] = [await measure(feature, SIZES.small), await measure(feature, SIZES.large)];
    starts[feature] = [...small.starts, ...large.starts];
    edits[feature] = [...small.edits, ...large.edits];
  }
  const columns = ['50 values', 'by hand', '10,000 values', 'by hand'];
  report.table('features: ms of CPU to start an app, in a warm process', columns, starts);
  report.table('features: ms of CPU for an edit of one line', columns, edits);
  for (const [feature, [small, smallByHand, large, largeByHand]] of Object.entries(edits)) {
    report.judge(`${feature}: an edit among 50 values, over by hand`, small / smallByHand, { atMost: 3 });
    report.judge(`${feature}: an edit among 10,000 values, over by hand`, large / largeByHand, { atMost: 3 });
  }
  for (const [feature, [small, smallByHand, large, largeByHand]] of Object.entries(starts)) {
    const ratio = Math.max(small / smallByHand, large / largeByHand);
    report.judge(`${feature}: a start over by hand, at the worse size`, ratio, { atMost: 1.5 });
  }
}
