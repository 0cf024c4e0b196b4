import { afterEach, beforeEach, expect } from '@jest/globals';
import 'reflect-metadata';
import { runCleanups, tempDir } from './cleanup.js';

// A developer's own settings must not send a test to their server. Only suites meant for one read these copies.
for (const name of Object.keys(process.env).filter((key) => /^(NACOS|ALIBABA_ALIWARE)_/.test(key))) {
  process.env[`GIVEN_${name}`] = process.env[name];
  delete process.env[name];
}

// Jest takes `[]` as equal to `[undefined]`, so a wait for a watcher's `undefined` would end before that has come.
expect.addEqualityTesters([
  (received, expected) =>
    Array.isArray(received) && Array.isArray(expected) && received.length < expected.length ? false : undefined,
]);

beforeEach(() => {
  process.env.JM_SNAPSHOT_PATH = tempDir();
});
afterEach(runCleanups);
