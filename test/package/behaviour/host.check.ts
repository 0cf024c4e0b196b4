import { describe, expect, it } from '@jest/globals';
import { startChild } from '../../support/child.js';
import { describeHost } from './describe-host.js';

const expected = JSON.parse(process.env.EXPECTED_HOST!);
const names = Object.keys(expected.versions);

describe('the releases and the instrument that this run names', () => {
  it('are those of its tests', async () => {
    expect(await describeHost(names)).toEqual(expected);
  });

  it('are those of its child processes', async () => {
    const child = startChild('test/package/behaviour/print-host.ts', { args: names });
    const [line] = await child.printed(/^{.*}$/m);
    expect(JSON.parse(line)).toEqual(expected);
  });
});
