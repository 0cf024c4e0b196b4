import { describe, expect, it, jest } from '@jest/globals';
import { rmSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PolledFile, PolledFolder } from '../../../lib/common/storage/polled-file.js';
import { cleanup, tempDir } from '../../support/cleanup.js';
import { eventually } from '../../support/wait.js';

const { signal } = new AbortController();
const readText = (path: string) => readFile(path, 'utf8');

async function loaded(read = readText, times = { filledMs: 20, emptyMs: 3_600_000 }) {
  const path = join(tempDir(), 'file');
  writeFileSync(path, 'one');
  const file = new PolledFile(path, read, times);
  await file.load();
  return { path, file };
}

describe('a polled file', () => {
  it('is not read at the look that finds it changed, and is new only once', async () => {
    const clock = jest.spyOn(performance, 'now').mockReturnValue(0);
    cleanup(() => clock.mockRestore());
    const { path, file } = await loaded();
    writeFileSync(path, 'second');
    expect([await file.poll(), file.content]).toEqual([false, 'one']);
    clock.mockReturnValue(20);
    expect(await file.poll()).toBe(true);
    expect([await file.poll(), file.content]).toEqual([false, 'second']);
  });

  it.each([
    ['emptied', (path: string) => writeFileSync(path, '')],
    ['moved away', (path: string) => rmSync(path)],
  ])('keeps its content for longer when it is %s', async (_, change) => {
    const { path, file } = await loaded();
    change(path);
    await expect(file.read(signal)).rejects.toThrow('still being written');
    expect(file.content).toBe('one');
  });

  it('drops a read during which another save began', async () => {
    const { path, file } = await loaded(async (from) => {
      const text = await readText(from);
      if (text === 'half') writeFileSync(from, 'half and half');
      return text;
    });
    writeFileSync(path, 'half');
    expect(await file.read(signal)).toBe('half and half');
  });

  it('is read again after a system error, with no change', async () => {
    let isLocked = true;
    const busy = Object.assign(new Error('busy'), { syscall: 'open' });
    const { file } = await loaded((from) => (isLocked ? Promise.reject(busy) : readText(from)));
    expect(() => file.content).toThrow('busy');
    isLocked = false;
    await eventually(() => file.poll());
    expect(file.content).toBe('one');
  });

  it('stays in its folder until it is known to be gone', async () => {
    const { path } = await loaded();
    const folder = new PolledFolder(readText);
    expect(await folder.follow([path])[0].read(signal)).toBe('one');
    rmSync(path);
    expect(await folder.follow([])[0].read(signal)).toBeUndefined();
    expect(folder.follow([])).toEqual([]);
  });
});
