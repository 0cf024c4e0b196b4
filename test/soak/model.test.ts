import { expect, test } from '@jest/globals';
import { World } from './world.js';

test('once random faults stop, apps and server agree, and nothing removed has come back', async () => {
  const world = await World.start({ recoveryMs: 20_000 });
  for (const seed of [1, 2, 3]) expect({ seed, wrong: await world.play(seed) }).toEqual({ seed, wrong: [] });
  expect(world.totals.faults).toBeGreaterThan(20);
}, 180_000);
