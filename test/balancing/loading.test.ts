import { expect, it } from '@jest/globals';
import { startChild } from '../support/child.js';
import { startBackend, startCaller } from './helpers.js';

it('loads axios and grpc-js only when they are used, and lets the process exit with a connection kept', async () => {
  const { nacos, list } = await startCaller();
  await list((await startBackend()).port);
  const child = startChild('test/apps/calls-loading.ts', { args: [nacos.serverAddr] });
  expect(await child.exited).toEqual({ code: 0, signal: null });
  expect(child.output).toBe('[]\n["@grpc/grpc-js","@nestjs/axios","axios"]\n');
});
