import { expect, it } from '@jest/globals';
import { reservePort } from './ports.js';

it('reserves no port twice, although nothing listens on any', async () => {
  const ports = [];
  for (let count = 0; count < 150; count++) ports.push(await reservePort());
  expect(new Set(ports).size).toBe(ports.length);
});
