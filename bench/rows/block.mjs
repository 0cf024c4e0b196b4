import { FORMATS, routesIn } from '../support/formats.mjs';
import { medians, OURS } from '../support/statistics.mjs';

const EDITS = 3;
const GIVE_UP_MS = 60_000;
const TARGET_MS = { yaml: 284, properties: 212, json: 201, xml: 142 };

export const method =
  '3 edits of each document, in an app with a subscriber of `changes$`. A block is the time between two turns of ' +
  'the event loop, from the push until the copy is saved. The bare parsers are js-yaml, a split at each `=`, ' +
  '`JSON.parse` and saxes, and each is one block.';

export async function run({ start, publisher, report }) {
  async function measure(format, bytes) {
    const name = `block-${bytes}.${format}`;
    const probe = await start('block', OURS, { dataId: await publisher.publish(name, routesIn(format, bytes, 0)) });
    const samples = [];
    for (let version = 1; version <= EDITS; version++) {
      await probe.call('startMeasuring');
      const hearing = probe.next(GIVE_UP_MS, (heard) => heard.version === version);
      const [heard] = await Promise.all([hearing, publisher.write(name, routesIn(format, bytes, version))]);
      if (!heard) throw new Error('The app did not hear of an edit.');
      samples.push(await probe.call('stopMeasuring'));
    }
    const floorMs = await probe.call('timeBareParser', format);
    await probe.stop();
    return [...medians({ samples }).samples, floorMs];
  }

  const figures = {};
  for (const format of FORMATS) {
    figures[`${format}, 50 kB`] = await measure(format, 50_000);
    figures[`${format}, 5 MB`] = await measure(format, 5_000_000);
  }
  report.table('block: an edit of a whole document, ms', ['longest block', 'all CPU', 'bare parser'], figures);
  for (const [format, atMost] of Object.entries(TARGET_MS)) {
    report.judge(`longest block for 5 MB of ${format}, ms`, figures[`${format}, 5 MB`][0], { atMost });
    const ratios = ['50 kB', '5 MB']
      .map((size) => figures[`${format}, ${size}`])
      .map(([block, , bare]) => block / bare);
    report.judge(`longest block for ${format} over the bare parser, at the worse size`, Math.max(...ratios), {
      atMost: 1.5,
    });
  }
}
