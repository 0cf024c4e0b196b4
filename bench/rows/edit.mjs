import { interleave, medians, OURS } from '../support/statistics.mjs';
import { yamlOf } from '../support/yaml.mjs';

const ALONE = 'with no other layer';
const BESIDE = 'beside a 1 MB layer';
const EDITS_IN_SAMPLE = 50;
const GIVE_UP_MS = 10_000;

/** One line for each of the probe's handlers. */
const smallLayer = (first) =>
  `shop:\n${Array.from({ length: 50 }, (_, n) => `  limit${n}: ${n === 0 ? first : n}\n`).join('')}`;

export const method =
  "9 samples of 50 edits, with a Zod schema and 50 handlers. The figure is the app's CPU time, from the push to its" +
  ' handler.';

export async function run({ start, publisher, report }) {
  const large = await publisher.publish('edit-large.yaml', yamlOf(1_000_000));
  const cases = {
    [ALONE]: { name: 'edit-alone.yaml', below: [] },
    [BESIDE]: { name: 'edit-beside.yaml', below: [large] },
  };
  for (const each of Object.values(cases)) {
    const dataIds = [...each.below, await publisher.publish(each.name, smallLayer(0))];
    each.probe = await start('edit', OURS, { dataIds });
  }

  let edits = 0;
  /** The app's CPU time for one edit, from the push to its handler. */
  async function sample(title) {
    const { name, probe } = cases[title];
    const before = await probe.call('usedMs');
    for (let n = 0; n < EDITS_IN_SAMPLE; n++) {
      const value = ++edits;
      const hearing = probe.next(GIVE_UP_MS, (heard) => heard.value === value);
      const [heard] = await Promise.all([hearing, publisher.write(name, smallLayer(value))]);
      if (!heard) throw new Error('The handler did not hear of an edit.');
    }
    return [((await probe.call('usedMs')) - before) / EDITS_IN_SAMPLE];
  }

  await interleave([ALONE, BESIDE], 2, sample);
  const figures = medians(await interleave([ALONE, BESIDE], 9, sample));
  report.table('edit: one line, with a schema and 50 handlers', ['CPU ms'], figures);
  report.judge('beside 1 MB over alone', figures[BESIDE][0] / figures[ALONE][0], { atMost: 2 });
}
