import { expect, it } from '@jest/globals';
import { runCleanups } from './cleanup.js';
import { startChild } from './child.js';
import { reservePort } from './ports.js';

it('reserves no port that another process has reserved, although nothing listens on it', async () => {
  const child = startChild('test/apps/reserving-ports.ts');
  const [theirs] = await child.printed(/\[.*\]/);
  const ports = JSON.parse(theirs);
  for (let count = 0; count < 100; count++) ports.push(await reservePort());
  expect(new Set(ports).size).toBe(200);
});

it('does not soon give a port again that a test has let go', async () => {
  const ports = new Set();
  for (let count = 0; count < 100; count++) {
    ports.add(await reservePort());
    await runCleanups();
  }
  expect(ports.size).toBe(100);
});
