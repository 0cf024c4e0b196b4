import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { mkdirSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { ProblemRegistry } from '../../../lib/common/problems.js';
import {
  chooseBackupName,
  encodeBackup,
  NOT_A_SERVICE,
  parseFailoverFile,
} from '../../../lib/discovery/failover/failover-files.js';
import { toInstance } from '../../../lib/transport/protocol/instance.js';
import { nameProblem } from '../../../lib/transport/protocol/names.js';
import { CacheFolder } from '../../../lib/common/storage/cache-folder.js';
import { decodeRecord, encodeRecord } from '../../../lib/common/storage/saved-record.js';
import { plainName, safeName } from '../../../lib/common/storage/safe-name.js';
import { startChild } from '../../support/child.js';
import { tempDir } from '../../support/cleanup.js';
import { RecordingLog } from '../../support/recording-log.js';
import { eventually } from '../../support/wait.js';

const SEEDED = { seed: 5, numRuns: 400 };
const STOCK = ['services', 'stock'] as const;
const PIECES = ['..', '.', '/', '\\', ':', '*', '?', '"', '<', '|', ' ', '\0', '\n', '%2F', '+', '@', '~', '#', 'C:'];
const WORDS = ['CON', 'nul', 'com1', 'a', 'A', 'meta', '.bak', '.json', '00-00---', 'é', '🌅', 'x'.repeat(130)];
const hostileName = fc.oneof(
  fc.array(fc.constantFrom(...PIECES, ...WORDS), { maxLength: 4 }).map((parts) => parts.join('')),
  fc.string({ unit: 'grapheme' }),
);

function expectLegalEverywhere(name: string) {
  expect(name).toMatch(/^[\w%.+-]{1,240}$/);
  expect(name).not.toMatch(/\.$|^(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)/i);
}

function filesIn(folder: string) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
}

function open(root = tempDir()) {
  const log = new RecordingLog();
  return { root, log, cache: new CacheFolder(root, new ProblemRegistry(log)) };
}

describe('names', () => {
  test('are legal on every file system, and stay apart where letter case is ignored', () => {
    const property = fc.property(hostileName, hostileName, (one, other) => {
      expectLegalEverywhere(safeName(one));
      expectLegalEverywhere(plainName(one));
      for (const text of [other, one.toUpperCase()]) {
        expect(safeName(one).toLowerCase() === safeName(text).toLowerCase()).toBe(one === text);
      }
    });
    fc.assert(property, SEEDED);
  });

  test('of failover backups are legal, and lead back to their service', () => {
    const valid = (kind: 'group' | 'service') => hostileName.filter((name) => !nameProblem(kind, name));
    const instances = [toInstance({ ip: '127.0.0.1', port: 1 })];
    const property = fc.property(valid('group'), valid('service'), (group, service) => {
      const id = `${group}@@${service}`;
      const name = chooseBackupName(id, new Set());
      expectLegalEverywhere(name);
      expect(name).not.toMatch(NOT_A_SERVICE);
      expect(parseFailoverFile(name, encodeBackup({ id, instances }))).toEqual({ id, instances });
    });
    fc.assert(property, SEEDED);
  });

  test('never lead out of the folder', async () => {
    const outer = tempDir();
    const { root, cache, log } = open(join(outer, 'a', 'b', 'cache'));
    const paths = fc.sample(fc.tuple(hostileName, hostileName), { seed: 5, numRuns: 40 });
    for (const path of paths) cache.save(['kind', ...path], path);
    await cache.flush();
    for (const path of paths) expect((await open(root).cache.load(['kind', ...path]))?.value).toEqual(path);
    expect(filesIn(outer).filter((file) => dirname(dirname(file)) !== `${root}${sep}kind`)).toEqual([]);
    expect(log.lines()).toEqual([]);
  });
});

describe('a record', () => {
  const record = { savedAt: new Date(0), value: { content: 'port: 54321\r\n早安 🌅' } };
  const bytes = Buffer.from(encodeRecord(record));

  test('is refused wherever it is cut, and whichever bit is flipped', () => {
    // The final line end carries nothing.
    for (let index = 0; index < bytes.length - 1; index++) {
      expect(() => decodeRecord(bytes.subarray(0, index).toString())).toThrow('damaged');
      for (let bit = 0; bit < 8; bit++) {
        const flipped = Buffer.from(bytes);
        flipped[index] ^= 1 << bit;
        expect(() => decodeRecord(flipped.toString())).toThrow(/damaged|later release/);
      }
    }
  });

  test('survives a change of line ends, and is refused by name if it is of a later format', () => {
    expect(decodeRecord(bytes.toString().replaceAll('\n', '\r\n'))).toEqual(record);
    expect(() => decodeRecord(bytes.toString().replace('"format":1', '"format":2'))).toThrow('a later release');
  });
});

describe('the folder', () => {
  test('ends with the last of any run of saves and removals, and loads that at once', async () => {
    const { root, cache } = open();
    const steps = fc.array(fc.record({ value: fc.option(fc.nat()), waits: fc.boolean() }), {
      minLength: 1,
      maxLength: 6,
    });
    const property = fc.asyncProperty(steps, async (run) => {
      for (const { value, waits } of run) {
        if (value === null) cache.remove(STOCK);
        else cache.save(STOCK, value);
        expect((await cache.load(STOCK))?.value ?? null).toBe(value);
        if (waits) await new Promise(setImmediate);
      }
      await cache.flush();
      expect((await open(root).cache.load(STOCK))?.value ?? null).toBe(run.at(-1)!.value);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 25 });
  });

  test('warns once of writes that fail between others that work, and makes them up later', async () => {
    const { root, cache, log } = open();
    writeFileSync(join(root, 'services'), 'a file where the folder belongs');
    for (const value of [1, 2, 3]) {
      cache.save(STOCK, value);
      cache.save(['servers', 'list'], value);
      await cache.flush();
    }
    expect(log.lines()).toEqual([expect.stringContaining('Cannot write to the cache folder')]);
    expect((await cache.load(STOCK))?.value).toBe(3);

    rmSync(join(root, 'services'));
    cache.retryFailedWrites();
    await cache.flush();
    expect((await open(root).cache.load(STOCK))?.value).toBe(3);
  });

  test("removes the old temporary files of killed processes, and not another's write in progress", async () => {
    const { root, cache } = open();
    mkdirSync(join(root, 'services'));
    const [old, recent] = ['0', '1'].map((digit) => join(root, 'services', `.${digit.repeat(16)}.tmp`));
    for (const file of [old, recent]) writeFileSync(file, 'half');
    utimesSync(old, 1000, 1000);
    cache.save(STOCK, 1);
    await cache.flush();
    expect(filesIn(root).filter((file) => file.endsWith('.tmp'))).toEqual([recent]);
  });

  test('always holds a whole record while four processes write it and are killed one by one', async () => {
    const { root, cache, log } = open();
    const writers = Array.from({ length: 4 }, () => startChild('test/apps/fault-writer.ts', { args: [root] }));
    await Promise.all(writers.map((writer) => writer.printed(/writing/)));
    const read = async () => {
      const value = (await cache.load<string>(STOCK))?.value;
      expect(value === value?.[0].repeat(200_000) && value !== undefined).toBe(true);
      return value;
    };
    for (const writer of writers) {
      for (let [changes, last] = [0, await read()]; changes < 10;) {
        const value = await read();
        if (value !== last) [changes, last] = [changes + 1, value];
      }
      await eventually(() => readdirSync(join(root, 'services')).some((name) => name.endsWith('.tmp')));
      writer.process.kill('SIGKILL');
      await writer.exited;
      await read();
    }
    expect(log.lines()).toEqual([]);
    expect(writers.map(({ output }) => output)).toEqual(Array(4).fill('writing\n'));
    expect(filesIn(root).filter((file) => file.endsWith('.jsonl'))).toHaveLength(1);
  });
});
