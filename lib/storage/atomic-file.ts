import { randomBytes } from 'node:crypto';
import { mkdir, open, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';

const TEMPORARY_NAME = /^\.[0-9a-f]{16}\.tmp$/;
const ABANDONED_AFTER_MS = 60 * 60 * 1000;

function isTemporaryFile(name: string): boolean {
  return TEMPORARY_NAME.test(name);
}

/**
 * A reader, or the next start after a crash, finds the old content or the new, never a part. Owner-only by default.
 * A function gives the content once the file is open, so that its work does not add to the caller's.
 */
export async function writeAtomically(path: string, content: string | (() => string), mode = 0o600): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: mode & 0o044 ? 0o755 : 0o700 });
  const temporary = join(dirname(path), `.${randomBytes(8).toString('hex')}.tmp`);
  try {
    const file = await open(temporary, 'wx', mode);
    try {
      await file.writeFile(typeof content === 'string' ? content : content());
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

/** Removes what killed processes left behind. Recent files may be another process's write in progress. */
export async function removeAbandonedFiles(folder: string): Promise<void> {
  for (const name of (await readdir(folder)).filter(isTemporaryFile)) {
    const path = join(folder, name);
    if (Date.now() - (await stat(path)).mtimeMs > ABANDONED_AFTER_MS) await rm(path, { force: true });
  }
}
