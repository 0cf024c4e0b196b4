import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const cleanups: (() => unknown)[] = [];

/** Runs after the test, last in first out. */
export function cleanup(step: () => unknown) {
  cleanups.push(step);
}

/** Keeps what `beforeAll` has started for all the tests. Gives the function for `afterAll`. */
export function deferCleanups() {
  const steps = cleanups.splice(0);
  return () => runSteps(steps);
}

export function runCleanups() {
  return runSteps(cleanups);
}

async function runSteps(steps: typeof cleanups) {
  const errors = [];
  for (let step = steps.pop(); step; step = steps.pop()) {
    try {
      await step();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
}

export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), 'nacos-nest-'));
  cleanup(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

export function setEnv(variables: Record<string, string>) {
  for (const [name, value] of Object.entries(variables)) {
    const before = process.env[name];
    process.env[name] = value;
    cleanup(() => (before === undefined ? delete process.env[name] : (process.env[name] = before)));
  }
}
